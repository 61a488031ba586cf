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

#include "backlog.h"

class Pool {
 public:
  static Pool& shared() {
    static Pool* pool = new Pool;  // never destroyed: its helpers last as long as the process
    return *pool;
  }

  int64_t threads() const { return wanted; }

  void resize(int64_t threads) {
    std::lock_guard lock(mutex);
    for (wanted = threads; started < threads; started++) std::thread(&Pool::help, this, started).detach();
  }

  // Calls `work(0)`, and `work(number)` on each helper that comes in time.
  template <class Work>
  void run(const Work& work) {
    if (taken.exchange(true)) return work(0);  // by another model's engine
    call = [](const void* work, int64_t number) { (*(const Work*)work)(number); }, argument = &work;
    caller.begin();
    gate += ROUND + OPEN;
    wake();
    work(0);
    gate -= OPEN;
    if (caller.end()) crowded = true;
    for (const int64_t began = now(); gate % OPEN;) await_helper(began);
    taken = false;
  }

  // Returns once the backlog is done.
  void catch_up() {
    for (int64_t worked = now(); !backlog.is_empty();) backlog.do_task(0) ? void(worked = now()) : await_helper(worked);
  }

  void wake() {
    if (sleepers) mutex.lock(), mutex.unlock(), alarm.notify_all();
  }

 private:
  static constexpr uint64_t OPEN = 1 << 16, ROUND = OPEN << 1;  // `gate` counts rounds, and below OPEN the helpers inside
  // Microseconds.
  static constexpr int64_t SPIN = 1000, WINDOW = 8000, SHORTEST_REST = 1000, LONGEST_REST = 256000;

  static int64_t now(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * int64_t{1000000} + time.tv_nsec / 1000;
  }

  static void rest(int64_t time) { std::this_thread::sleep_for(std::chrono::microseconds(time)); }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  // A helper that takes long has lost its core. Leaving ours lets the system move it here.
  static void await_helper(int64_t since) { now() - since < 500 ? relax() : rest(20); }

  // Adds up the time in which a thread wanted its core and did not have it.
  struct Losses {
    int64_t began = 0, used = 0, wanted = 0, lost = 0;

    void begin() { began = now(), used = now(CLOCK_THREAD_CPUTIME_ID); }

    // True if this stretch ends a window of which too much was lost.
    bool end() {
      const int64_t stretch = now() - began;
      wanted += stretch, lost += stretch - (now(CLOCK_THREAD_CPUTIME_ID) - used);
      if (wanted < WINDOW) return false;
      return 4 * std::exchange(lost, 0) > std::exchange(wanted, 0);
    }
  };

  void help(int64_t number) {
    uint64_t round = 0;
    int64_t next_rest = SHORTEST_REST, worked = now(), rested = 0;
    Losses own;
    for (own.begin();; relax()) {
      uint64_t state = gate;
      if (state & OPEN && state / ROUND != round && number < wanted && gate.compare_exchange_weak(state, state + 1)) {
        call(argument, number);
        gate--, round = state / ROUND, worked = now();
      } else if (number < wanted && backlog.do_task(number)) {
        worked = now();
      }
      const int64_t time = now();
      const bool idle = time - worked > SPIN;
      if (time - own.began < WINDOW && !idle) continue;
      if (const bool told = crowded.exchange(false); own.end() || told) {
        // A loss soon after a rest is no passing one.
        next_rest = time - rested < 5 * WINDOW ? std::min(4 * next_rest, LONGEST_REST) : std::max(next_rest / 16, SHORTEST_REST);
        rest(next_rest), worked = rested = now(), crowded = false;
      } else if (idle) {
        std::unique_lock lock(mutex);
        const uint64_t seen = gate / ROUND;
        sleepers++, alarm.wait(lock, [&] { return (gate / ROUND != seen || !backlog.is_empty()) && number < wanted; }), sleepers--;
        worked = now();
      }
      own.begin();
    }
  }

  alignas(64) std::atomic<uint64_t> gate = 0;
  void (*call)(const void*, int64_t) = nullptr;
  const void* argument = nullptr;
  alignas(64) std::atomic<bool> taken = false, crowded = false;
  Losses caller;
  alignas(64) std::atomic<int64_t> wanted = 1, sleepers = 0;
  int64_t started = 1;
  Backlog& backlog = Backlog::shared();
  std::mutex mutex;
  std::condition_variable alarm;
};

inline int64_t thread_count() { return Pool::shared().threads(); }

// Each thread calls its own copy of `work` for a run of tasks, and then helps with the other threads' runs.
// Equal shares would leave a fast core waiting for one that is slower, or busy with something else.
// While the backlog is taking the caller's work, this only adds to it. So `work` must hold by value all that it uses.
__attribute__((noinline)) inline void share_out(int64_t tasks, Backlog::Work work) {
  if (Backlog::is_taking) return Backlog::shared().add(tasks, thread_count(), std::move(work)), Pool::shared().wake();
  struct alignas(64) Run {
    std::atomic<int64_t> next;
    int64_t end;
  };
  const int64_t threads = std::min(tasks, thread_count());
  std::vector<Run> runs(threads);
  for (int64_t i = 0; i < threads; i++) {
    const Part part(tasks, i, threads);
    runs[i].next = part.first, runs[i].end = part.end;
  }
  const auto take_part = [&](int64_t own) {
    Backlog::Work copy = work;
    for (int64_t i = 0; i < threads && own < threads; i++) {
      Run& run = runs[(own + i) % threads];
      for (int64_t task; (task = run.next++) < run.end;) copy(task);
    }
  };
  threads > 1 ? Pool::shared().run(take_part) : take_part(0);
}

// For one thread, in order with what is shared out.
template <class Work>
void in_turn(const Work& work) {
  Backlog::is_taking ? share_out(1, [work](int64_t) { work(); }) : work();
}
