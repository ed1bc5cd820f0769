// Worker threads that several frames share.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "kernels/runtime/parallel.h"

namespace nvc {

// Not oneTBB or OpenMP: their packaged runtimes are opaque to ThreadSanitizer, and they share threads
// with a host program, whose floating-point settings must not reach us.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] int size() const { return size_; }
  // Any thread may call this. It works on its own loop, and the workers help with the oldest loop first.
  void run(int count, IndexedTask task);
  // The same for a body that may throw. After a failure it starts no more, and throws.
  void for_each(int count, const std::function<void(int)>& body);

 private:
  // Each thread starts on its own share of the indexes, so that it finds the last loop's rows in its own
  // cache. It then takes from the other shares.
  struct Loop {
    struct alignas(64) Share {
      std::atomic<int> next;
      int end;
    };

    Loop(IndexedTask body, int count, int threads);
    // Returns whether it found no more indexes.
    template <class Condition>
    bool run_while(int thread, const Condition& holds);

    IndexedTask task;
    std::vector<Share> shares;
    std::atomic<int> helpers = 0;
    std::condition_variable done;
  };

  [[nodiscard]] std::unique_lock<std::mutex> lock();
  // Callers count among the `size_` threads that may run.
  [[nodiscard]] bool is_crowded() const { return callers_ + awake_ > size_; }
  void enter(Loop& loop);
  void close(Loop& loop);
  void help(int thread, std::unique_lock<std::mutex>& held);
  void sleep(std::unique_lock<std::mutex>& held);
  void work(int thread);
  void stop();

  int size_;
  // The atomics change only under the mutex. Spinning threads read them without it.
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Loop*> loops_;  // with indexes left
  std::atomic<bool> has_loops_ = false;
  std::atomic<int> callers_ = 0;
  std::atomic<int> awake_;  // workers, with those that were told to wake
  int wake_ups_ = 0;        // that no worker has taken yet
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace nvc
