// Work that is put off, to be done in order by helpers that would otherwise wait for their caller.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "simd.h"

// The part `index` of `count` that are as equal as they can be.
struct Range {
  int64_t first, end;
  Range(int64_t total, int64_t index, int64_t count) : first(index * total / count), end((index + 1) * total / count) {
  }
  int64_t size() const {
    return end - first;
  }
};

class WorkQueue {
 public:
  using Work = std::function<void(int64_t)>;

  static inline thread_local bool is_deferring = false;  // the kernels that this thread calls

  static WorkQueue& shared() {
    static WorkQueue* queue = new WorkQueue;  // never destroyed, as the helpers are not
    return *queue;
  }

  bool is_empty() const {
    return finished == submitted;
  }

  // No task of it begins before all earlier ones have ended.
  void submit(int64_t tasks, int64_t threads, Work work) {
    if (!tasks) {
      return;
    }
    std::lock_guard lock(mutex);
    Job& job = jobs.emplace_back(Job{std::move(work), {}, tasks, ++submitted});
    for (int64_t i = 0; i < threads; i++) {
      job.ranges.emplace_back(tasks, i, threads);
    }
    if (jobs.size() == 1) {
      unclaimed = tasks;
    }
  }

  // False if no task can begin now. A thread has a run of its own, and then takes from the far end of the others'.
  bool try_run_task(size_t thread) {
    if (!unclaimed) {
      return false;
    }
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock || !unclaimed) {
      return false;
    }
    Job& job = jobs.front();
    size_t range = thread %= job.ranges.size();
    while (!job.ranges[range].size()) {
      range = (range + 1) % job.ranges.size();
    }
    const int64_t task = range == thread ? job.ranges[range].first++ : --job.ranges[range].end;
    unclaimed--;
    lock.unlock();

    thread_local Job local;  // as in `share_out`, each thread calls its own
    if (local.id != job.id) {
      local.work = job.work, local.id = job.id;
    }
    in_deferred_task = true, local.work(task), in_deferred_task = false;

    while (!lock.try_lock()) {
    }  // it is held for an instant, and a sleep would outlast a task
    if (!--job.unfinished) {
      jobs.pop_front(), unclaimed = jobs.empty() ? 0 : jobs.front().unfinished, finished++;
    }
    return true;
  }

 private:
  struct Job {
    Work work;
    std::vector<Range> ranges;
    int64_t unfinished = 0, id = 0;
  };

  alignas(64) std::atomic<int64_t> unclaimed = 0, submitted = 0, finished = 0;  // tasks of the first stage; stages
  std::mutex mutex;
  std::deque<Job> jobs;
};
