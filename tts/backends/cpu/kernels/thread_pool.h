// `parallel_for`, on a work-stealing pool of worker threads that the calling thread joins as thread 0.
//
// Unlike OpenMP, it has no barrier. The caller can run every task itself, and waits only for tasks that a worker has
// already started. A worker backs off for a while if it or the caller is being preempted, so the kernels stay fast on a
// machine whose cores are shared with other programs.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "work_queue.h"

class ThreadPool {
 public:
  // The first call is not thread-safe. `shiftvoice_register` makes it, before any kernel can run.
  static ThreadPool& shared() {
    // It is never destroyed, because its detached workers run until the process exits.
    static ThreadPool* pool = new ThreadPool;
    return *pool;
  }

  int64_t threads() const {
    return active_threads;
  }

  // Sets the number of threads, including the caller. Workers are started as needed, and surplus ones sleep.
  void resize(int64_t threads) {
    const auto run_worker = [](void* thread) -> void* {
      shared().worker_loop((intptr_t)thread);
    };
    mutex.lock();
    while (started_threads < threads && start_thread(run_worker, (void*)started_threads)) {
      started_threads++;
    }
    active_threads = std::min(threads, started_threads);
    mutex.unlock();
  }

  // Runs one round: calls `work(0)`, and `work(thread)` on each worker that joins before that call returns.
  template <class Work>
  void run(const Work& work) {
    if (in_use.exchange(true)) {
      return work(0);  // Another model's engine is using the workers.
    }
    function = [](const void* work, int64_t thread) {
      (*(const Work*)work)(thread);
    };
    argument = &work;
    caller_monitor.begin();
    round_state += ROUND + OPEN;
    wake();
    work(0);
    round_state -= OPEN;
    if (caller_monitor.end()) {
      caller_preempted = true;
    }
    for (const int64_t began = now_us(); round_state % OPEN;) {
      wait_for_worker(began);
    }
    in_use = false;
  }

  // Blocks until all deferred kernels have finished. The caller helps to run them.
  void synchronize() {
    for (int64_t last_work = now_us(); !queue.is_empty();) {
      if (queue.try_run_task(0)) {
        last_work = now_us();
      } else {
        wait_for_worker(last_work);
      }
    }
  }

  void wake() {
    if (sleepers) {
      // Taking the lock ensures that a worker is not between checking its condition and starting to wait.
      mutex.lock();
      mutex.unlock();
      mutex.notify_all();
    }
  }

 private:
  // The fields of `round_state`. The bits below OPEN count the workers that are inside the current round. OPEN is set
  // while workers may join it. The bits from ROUND up count the rounds.
  static constexpr uint64_t OPEN = 1 << 16;
  static constexpr uint64_t ROUND = OPEN << 1;

  static constexpr int64_t SPIN_US = 1000;    // How long an idle worker polls before it sleeps.
  static constexpr int64_t WINDOW_US = 8000;  // The period over which preemption is measured.
  static constexpr int64_t MIN_BACKOFF_US = 1000;
  static constexpr int64_t MAX_BACKOFF_US = 256000;

  // Spins at first, and then sleeps. A worker that takes this long has been preempted, and sleeping lets the operating
  // system move it to our core.
  static void wait_for_worker(int64_t since) {
    if (now_us() - since < 500) {
      cpu_relax();
    } else {
      sleep_us(20);
    }
  }

  // Measures how long a runnable thread was off its core: the wall-clock time minus the thread's CPU time.
  struct PreemptionMonitor {
    int64_t began = 0;
    int64_t cpu_began = 0;
    int64_t elapsed = 0;
    int64_t lost = 0;

    void begin() {
      began = now_us();
      cpu_began = thread_cpu_us();
    }

    // Returns true if this interval completes a window in which the thread lost more than a quarter of its time.
    bool end() {
      const int64_t interval = now_us() - began;
      elapsed += interval;
      lost += interval - (thread_cpu_us() - cpu_began);
      if (elapsed < WINDOW_US) {
        return false;
      }
      return 4 * std::exchange(lost, 0) > std::exchange(elapsed, 0);
    }
  };

  // A worker joins each new round, and otherwise runs deferred tasks. Once in each window, it checks for preemption.
  [[noreturn]] void worker_loop(int64_t thread) {
    uint64_t round = 0;
    int64_t backoff_us = MIN_BACKOFF_US;
    int64_t last_work = now_us();
    int64_t last_backoff = 0;
    PreemptionMonitor monitor;
    for (monitor.begin();; cpu_relax()) {
      uint64_t state = round_state;
      if (state & OPEN && state / ROUND != round && thread < active_threads &&
          round_state.compare_exchange_weak(state, state + 1)) {
        function(argument, thread);
        round_state--;
        round = state / ROUND;
        last_work = now_us();
      } else if (thread < active_threads && queue.try_run_task(thread)) {
        last_work = now_us();
      }
      const int64_t time = now_us();
      const bool idle = time - last_work > SPIN_US;
      if (time - monitor.began < WINDOW_US && !idle) {
        continue;
      }
      const bool signalled = caller_preempted.exchange(false);
      if (monitor.end() || signalled) {
        // Back off exponentially if the preemption comes soon after the last backoff, since it is then likely to last.
        backoff_us = time - last_backoff < 5 * WINDOW_US ? std::min(4 * backoff_us, MAX_BACKOFF_US)
                                                         : std::max(backoff_us / 16, MIN_BACKOFF_US);
        sleep_us(backoff_us);
        last_work = last_backoff = now_us();
        caller_preempted = false;
      } else if (idle) {
        mutex.lock();
        const uint64_t seen = round_state / ROUND;
        sleepers++;
        while ((round_state / ROUND == seen && queue.is_empty()) || thread >= active_threads) {
          mutex.wait();
        }
        sleepers--;
        mutex.unlock();
        last_work = now_us();
      }
      monitor.begin();
    }
  }

  alignas(64) std::atomic<uint64_t> round_state = 0;
  void (*function)(const void*, int64_t) = nullptr;
  const void* argument = nullptr;
  alignas(64) std::atomic<bool> in_use = false;
  alignas(64) std::atomic<bool> caller_preempted = false;
  PreemptionMonitor caller_monitor;
  alignas(64) std::atomic<int64_t> active_threads = 1;
  alignas(64) std::atomic<int64_t> sleepers = 0;
  int64_t started_threads = 1;
  WorkQueue& queue = WorkQueue::shared();
  Mutex mutex;
};

inline int64_t thread_count() {
  return ThreadPool::shared().threads();
}

// Calls `work(task)` for each task in [0, tasks).
//
// Each thread calls its own copy of `work` for a contiguous range of tasks, and then steals from the other ranges. With
// a static partition, a fast core would wait for one that is slower or busy with another program.
//
// While the caller is deferring, this only submits a job to the work queue. So `work` must capture everything by value.
__attribute__((noinline)) inline void parallel_for(int64_t tasks, WorkQueue::Work work) {
  if (WorkQueue::is_deferring) {
    WorkQueue::shared().submit(tasks, thread_count(), std::move(work));
    ThreadPool::shared().wake();
    return;
  }

  struct alignas(64) TaskRange {
    std::atomic<int64_t> next;
    int64_t end;
  };

  const int64_t threads = std::min(tasks, thread_count());
  std::vector<TaskRange> ranges(threads);
  for (int64_t i = 0; i < threads; i++) {
    const Range part(tasks, i, threads);
    ranges[i].next = part.first;
    ranges[i].end = part.end;
  }
  const auto run_tasks = [&](int64_t thread) {
    WorkQueue::Work local = work;
    for (int64_t i = 0; i < threads && thread < threads; i++) {
      TaskRange& range = ranges[(thread + i) % threads];
      for (int64_t task; (task = range.next++) < range.end;) {
        local(task);
      }
    }
  };
  if (threads > 1) {
    ThreadPool::shared().run(run_tasks);
  } else {
    run_tasks(0);
  }
}

// Calls `work()` on one thread, in order with the `parallel_for` calls around it, which may be deferred.
template <class Work>
void run_serial(const Work& work) {
  if (WorkQueue::is_deferring) {
    parallel_for(1, [work](int64_t) {
      work();
    });
  } else {
    work();
  }
}
