// An asynchronous FIFO queue of kernel launches, comparable to a CUDA stream.
//
// While a thread sets `is_deferring`, `parallel_for` submits its work here as a job and returns at once. The thread
// pool's workers run the jobs when they would otherwise be idle. The tasks of one job run in parallel, and a job starts
// only after all earlier jobs have finished.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <vector>

#include "platform.h"
#include "simd.h"

// The half-open range of part `index`, when [0, total) is split into `count` parts of nearly equal size.
struct Range {
  int64_t first;
  int64_t end;

  Range(int64_t total, int64_t index, int64_t count) : first(index * total / count), end((index + 1) * total / count) {
  }

  int64_t size() const {
    return end - first;
  }
};

class WorkQueue {
 public:
  using Work = std::function<void(int64_t)>;

  // True while the kernels that this thread calls are queued instead of run.
  static inline thread_local bool is_deferring = false;

  static WorkQueue& shared() {
    // It is never destroyed, because the detached workers use it until the process exits.
    static WorkQueue* queue = new WorkQueue;
    return *queue;
  }

  bool is_empty() const {
    return finished == submitted;
  }

  // Appends a job that calls `work(task)` for each task in [0, tasks).
  void submit(int64_t tasks, int64_t threads, Work work) {
    if (!tasks) {
      return;
    }
    mutex.lock();
    Job& job = jobs.emplace_back(Job{std::move(work), {}, tasks, ++submitted});
    for (int64_t i = 0; i < threads; i++) {
      job.ranges.emplace_back(tasks, i, threads);
    }
    if (jobs.size() == 1) {
      unclaimed = tasks;
    }
    mutex.unlock();
  }

  // Runs one task of the oldest job, or returns false if none can start now. A thread first takes tasks from the front
  // of its own range, and then steals from the back of the other threads' ranges.
  bool try_run_task(size_t thread) {
    if (!unclaimed || !mutex.try_lock()) {
      return false;
    }
    if (!unclaimed) {
      mutex.unlock();
      return false;
    }
    Job& job = jobs.front();
    size_t range = thread %= job.ranges.size();
    while (!job.ranges[range].size()) {
      range = (range + 1) % job.ranges.size();
    }
    const int64_t task = range == thread ? job.ranges[range].first++ : --job.ranges[range].end;
    unclaimed--;
    mutex.unlock();

    // As in `parallel_for`, each thread calls its own copy of the function, which may cache state between tasks.
    thread_local Job local;
    if (local.id != job.id) {
      local.work = job.work;
      local.id = job.id;
    }
    in_deferred_task = true;
    local.work(task);
    in_deferred_task = false;

    // Spin, because the lock is only held briefly and a sleep would take longer than a task.
    while (!mutex.try_lock()) {
    }
    if (!--job.unfinished) {
      jobs.pop_front();
      unclaimed = jobs.empty() ? 0 : jobs.front().unfinished;
      finished++;
    }
    mutex.unlock();
    return true;
  }

 private:
  struct Job {
    Work work;
    std::vector<Range> ranges;  // The unclaimed tasks, one range for each thread.
    int64_t unfinished = 0;
    int64_t id = 0;
  };

  // Each counter has its own cache line, because idle workers poll them.
  alignas(64) std::atomic<int64_t> unclaimed = 0;  // Tasks of the oldest job that no thread has started.
  alignas(64) std::atomic<int64_t> submitted = 0;  // Jobs.
  alignas(64) std::atomic<int64_t> finished = 0;   // Jobs.
  Mutex mutex;
  std::deque<Job> jobs;
};
