// Work that is put off, to be done in order by helpers that would otherwise wait for their caller.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "vector.h"

// The part `index` of `count` that are as equal as they can be.
struct Part {
  int64_t first, end;
  Part(int64_t total, int64_t index, int64_t count) : first(index * total / count), end((index + 1) * total / count) {}
  int64_t size() const { return end - first; }
};

class Backlog {
 public:
  using Work = std::function<void(int64_t)>;

  static inline thread_local bool is_taking = false;  // the kernels that this thread calls

  static Backlog& shared() {
    static Backlog* backlog = new Backlog;  // never destroyed, as the helpers are not
    return *backlog;
  }

  bool is_empty() const { return finished == added; }

  // No task of it begins before all earlier ones have ended.
  void add(int64_t tasks, int64_t threads, Work work) {
    if (!tasks) return;
    std::lock_guard lock(mutex);
    Stage& stage = stages.emplace_back(Stage{std::move(work), {}, tasks, ++added});
    for (int64_t i = 0; i < threads; i++) stage.runs.emplace_back(tasks, i, threads);
    if (stages.size() == 1) unclaimed = tasks;
  }

  // False if no task can begin now. A thread has a run of its own, and then takes from the far end of the others'.
  bool do_task(size_t own) {
    if (!unclaimed) return false;
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock || !unclaimed) return false;
    Stage& stage = stages.front();
    size_t run = own %= stage.runs.size();
    while (!stage.runs[run].size()) run = (run + 1) % stage.runs.size();
    const int64_t task = run == own ? stage.runs[run].first++ : --stage.runs[run].end;
    unclaimed--;
    lock.unlock();

    thread_local Stage copy;  // as in `share_out`, each thread calls its own
    if (copy.number != stage.number) copy.work = stage.work, copy.number = stage.number;
    in_backlog = true, copy.work(task), in_backlog = false;

    while (!lock.try_lock()) {}  // it is held for an instant, and a sleep would outlast a task
    if (!--stage.unfinished) stages.pop_front(), unclaimed = stages.empty() ? 0 : stages.front().unfinished, finished++;
    return true;
  }

 private:
  struct Stage {
    Work work;
    std::vector<Part> runs;
    int64_t unfinished = 0, number = 0;
  };

  alignas(64) std::atomic<int64_t> unclaimed = 0, added = 0, finished = 0;  // tasks of the first stage; stages
  std::mutex mutex;
  std::deque<Stage> stages;
};
