// Shares out work between torch's threads.
#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <vector>

inline int64_t thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

// Each thread calls its own copy of `work` for a run of tasks, and then helps with the other threads' runs.
// Equal shares would leave a fast core waiting for one that is slower, or busy with something else.
template <class Work>
void share_out(int64_t tasks, const Work& work) {
  struct alignas(64) Run {
    std::atomic<int64_t> next;
    int64_t end;
  };
  const int64_t threads = std::min(tasks, thread_count());
  std::vector<Run> runs(threads);
  for (int64_t i = 0; i < threads; i++) runs[i].next = i * tasks / threads, runs[i].end = (i + 1) * tasks / threads;
  at::parallel_for(0, threads, 1, [&](int64_t own, int64_t) {
    Work copy = work;
    for (int64_t i = 0; i < threads; i++) {
      Run& run = runs[(own + i) % threads];
      for (int64_t task; (task = run.next++) < run.end;) copy(task);
    }
  });
}
