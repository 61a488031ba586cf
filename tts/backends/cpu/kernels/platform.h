// Clocks, threads and locks, on POSIX functions. On Windows, MinGW provides them.
//
// The kernels are linked without a C++ runtime library, because the compiler would need over a minute to build one.
// They may therefore use only the parts of the standard library that are entirely in its headers, and no exceptions or
// RTTI. That rules out std::thread, std::mutex and std::shared_ptr. runtime.cpp defines the few functions that remain.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <time.h>

#include <cstdint>

inline int64_t now_us(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * int64_t{1000000} + time.tv_nsec / 1000;
}

// Returns the time that this thread has run. Windows counts it in steps of 16 ms, which is too coarse to detect
// preemption. There, a thread appears to run all the time.
inline int64_t thread_cpu_us() {
#if defined(_WIN32)
  return now_us();
#else
  return now_us(CLOCK_THREAD_CPUTIME_ID);
#endif
}

inline void sleep_us(int64_t duration) {
#if defined(_WIN32)
  if (duration < 1000) {  // The shortest sleep takes up to 16 ms.
    sched_yield();
    return;
  }
#endif
  const timespec time{time_t(duration / 1000000), long(duration % 1000000 * 1000)};
  nanosleep(&time, nullptr);
}

// Tells the processor that this thread is in a spin loop.
inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Calls `function(argument)` on a new, detached thread. Returns false if the system refuses to create one.
inline bool start_thread(void* (*function)(void*), void* argument) {
  pthread_t thread;
  return !pthread_create(&thread, nullptr, function, argument) && !pthread_detach(thread);
}

// A mutex together with a condition variable.
class Mutex {
 public:
  void lock() {
    pthread_mutex_lock(&mutex);
  }

  bool try_lock() {
    return !pthread_mutex_trylock(&mutex);
  }

  void unlock() {
    pthread_mutex_unlock(&mutex);
  }

  // Releases the lock, which the caller must hold, until `notify_all` is called or a spurious wake-up occurs.
  void wait() {
    pthread_cond_wait(&condition, &mutex);
  }

  void notify_all() {
    pthread_cond_broadcast(&condition);
  }

 private:
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
};
