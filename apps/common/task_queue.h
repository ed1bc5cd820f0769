// A stage of a pipeline: tasks that run in order on a thread of their own.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "codec/common/frame.h"
#include "kernels/runtime/device.h"

namespace nvc::cli {

// One thread calls it. After a task has thrown, no more run, and every call throws that.
class TaskQueue {
 public:
  // At most `capacity` tasks are unfinished. With 0 there is no thread, and post() runs the task.
  explicit TaskQueue(std::size_t capacity);
  // Finishes the tasks that are left.
  ~TaskQueue();
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;

  // Blocks while the queue is full.
  void post(std::function<void()> task);
  void drain();

 private:
  void wait_until(std::unique_lock<std::mutex>& lock, std::size_t most_tasks);
  void work();

  std::size_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  // the first may be running
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::thread thread_;
};

// How many frames should be able to wait between a file and this device.
[[nodiscard]] std::size_t queued_frames(const Device& device, const FrameLayout& layout);

}  // namespace nvc::cli
