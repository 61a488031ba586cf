// Shares out work between the caller and a pool of helpers.
//
// There is no barrier. The caller can do every task itself, and waits only for a task that a helper has begun.
// A helper that finds itself or the caller sharing a core stands aside for a while.
#pragma once

#include <time.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "work_queue.h"

class ThreadPool {
 public:
  static ThreadPool& shared() {
    static ThreadPool* pool = new ThreadPool;  // never destroyed: its helpers last as long as the process
    return *pool;
  }

  int64_t threads() const {
    return active_threads;
  }

  void resize(int64_t threads) {
    std::lock_guard lock(mutex);
    for (active_threads = threads; started_threads < threads; started_threads++) {
      std::thread(&ThreadPool::worker_loop, this, started_threads).detach();
    }
  }

  // Calls `work(0)`, and `work(number)` on each helper that comes in time.
  template <class Work>
  void run(const Work& work) {
    if (in_use.exchange(true)) {
      return work(0);  // by another model's engine
    }
    function =
        [](const void* work, int64_t thread) {
          (*(const Work*)work)(thread);
        },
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

  // Returns once the backlog is done.
  void synchronize() {
    for (int64_t last_work = now_us(); !queue.is_empty();) {
      queue.try_run_task(0) ? void(last_work = now_us()) : wait_for_worker(last_work);
    }
  }

  void wake() {
    if (sleepers) {
      mutex.lock(), mutex.unlock(), wakeup.notify_all();
    }
  }

 private:
  static constexpr uint64_t OPEN = 1 << 16,
                            ROUND = OPEN << 1;  // `gate` counts rounds, and below OPEN the helpers inside
  // Microseconds.
  static constexpr int64_t SPIN_US = 1000, WINDOW_US = 8000, MIN_BACKOFF_US = 1000, MAX_BACKOFF_US = 256000;

  static int64_t now_us(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * int64_t{1000000} + time.tv_nsec / 1000;
  }

  static void sleep_us(int64_t time) {
    std::this_thread::sleep_for(std::chrono::microseconds(time));
  }

  static void cpu_relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  // A helper that takes long has lost its core. Leaving ours lets the system move it here.
  static void wait_for_worker(int64_t since) {
    now_us() - since < 500 ? cpu_relax() : sleep_us(20);
  }

  // Adds up the time in which a thread wanted its core and did not have it.
  struct PreemptionMonitor {
    int64_t began = 0, cpu_began = 0, elapsed = 0, lost = 0;

    void begin() {
      began = now_us(), cpu_began = now_us(CLOCK_THREAD_CPUTIME_ID);
    }

    // True if this stretch ends a window of which too much was lost.
    bool end() {
      const int64_t interval = now_us() - began;
      elapsed += interval, lost += interval - (now_us(CLOCK_THREAD_CPUTIME_ID) - cpu_began);
      if (elapsed < WINDOW_US) {
        return false;
      }
      return 4 * std::exchange(lost, 0) > std::exchange(elapsed, 0);
    }
  };

  void worker_loop(int64_t thread) {
    uint64_t round = 0;
    int64_t backoff_us = MIN_BACKOFF_US, last_work = now_us(), last_backoff = 0;
    PreemptionMonitor monitor;
    for (monitor.begin();; cpu_relax()) {
      uint64_t state = round_state;
      if (state & OPEN && state / ROUND != round && thread < active_threads &&
          round_state.compare_exchange_weak(state, state + 1)) {
        function(argument, thread);
        round_state--, round = state / ROUND, last_work = now_us();
      } else if (thread < active_threads && queue.try_run_task(thread)) {
        last_work = now_us();
      }
      const int64_t time = now_us();
      const bool idle = time - last_work > SPIN_US;
      if (time - monitor.began < WINDOW_US && !idle) {
        continue;
      }
      if (const bool signalled = caller_preempted.exchange(false); monitor.end() || signalled) {
        // A loss soon after a rest is no passing one.
        backoff_us = time - last_backoff < 5 * WINDOW_US ? std::min(4 * backoff_us, MAX_BACKOFF_US)
                                                         : std::max(backoff_us / 16, MIN_BACKOFF_US);
        sleep_us(backoff_us), last_work = last_backoff = now_us(), caller_preempted = false;
      } else if (idle) {
        std::unique_lock lock(mutex);
        const uint64_t seen = round_state / ROUND;
        sleepers++,
            wakeup.wait(lock,
                        [&] {
                          return (round_state / ROUND != seen || !queue.is_empty()) && thread < active_threads;
                        }),
            sleepers--;
        last_work = now_us();
      }
      monitor.begin();
    }
  }

  alignas(64) std::atomic<uint64_t> round_state = 0;
  void (*function)(const void*, int64_t) = nullptr;
  const void* argument = nullptr;
  alignas(64) std::atomic<bool> in_use = false, caller_preempted = false;
  PreemptionMonitor caller_monitor;
  alignas(64) std::atomic<int64_t> active_threads = 1, sleepers = 0;
  int64_t started_threads = 1;
  WorkQueue& queue = WorkQueue::shared();
  std::mutex mutex;
  std::condition_variable wakeup;
};

inline int64_t thread_count() {
  return ThreadPool::shared().threads();
}

// Each thread calls its own copy of `work` for a run of tasks, and then helps with the other threads' runs.
// Equal shares would leave a fast core waiting for one that is slower, or busy with something else.
// While the backlog is taking the caller's work, this only adds to it. So `work` must hold by value all that it uses.
__attribute__((noinline)) inline void parallel_for(int64_t tasks, WorkQueue::Work work) {
  if (WorkQueue::is_deferring) {
    return WorkQueue::shared().submit(tasks, thread_count(), std::move(work)), ThreadPool::shared().wake();
  }
  struct alignas(64) TaskRange {
    std::atomic<int64_t> next;
    int64_t end;
  };
  const int64_t threads = std::min(tasks, thread_count());
  std::vector<TaskRange> ranges(threads);
  for (int64_t i = 0; i < threads; i++) {
    const Range part(tasks, i, threads);
    ranges[i].next = part.first, ranges[i].end = part.end;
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
  threads > 1 ? ThreadPool::shared().run(run_tasks) : run_tasks(0);
}

// For one thread, in order with what is shared out.
template <class Work>
void run_serial(const Work& work) {
  WorkQueue::is_deferring ? parallel_for(1,
                                         [work](int64_t) {
                                           work();
                                         })
                          : work();
}
