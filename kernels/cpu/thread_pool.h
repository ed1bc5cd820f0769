// Worker threads that several frames share.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "kernels/parallel.h"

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
  // Any thread may call this; it sleeps until its loop is done. Loops are served oldest first.
  void run(int count, IndexedTask task);

 private:
  struct Loop {
    IndexedTask task;
    int count;
    std::atomic<int> next = 0;
    int workers = 0;
    bool exhausted = false;
    std::condition_variable done;
  };

  void work();
  void stop();

  int size_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Loop*> loops_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace nvc
