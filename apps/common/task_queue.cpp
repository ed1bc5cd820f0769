#include "apps/common/task_queue.h"

#include <algorithm>

#include "codec/encoder/gop.h"

namespace nvc::cli {

TaskQueue::TaskQueue(std::size_t capacity) : capacity_(capacity) {
  if (capacity > 0) thread_ = std::thread([this] { work(); });
}

TaskQueue::~TaskQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void TaskQueue::post(std::function<void()> task) {
  if (capacity_ == 0) return task();
  std::unique_lock lock(mutex_);
  wait_until(lock, capacity_ - 1);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

void TaskQueue::drain() {
  std::unique_lock lock(mutex_);
  wait_until(lock, 0);
}

void TaskQueue::wait_until(std::unique_lock<std::mutex>& lock, std::size_t most_tasks) {
  changed_.wait(lock, [&] { return tasks_.size() <= most_tasks; });
  if (failure_) std::rethrow_exception(failure_);
}

void TaskQueue::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    lock.unlock();
    try {
      task();
      lock.lock();
      tasks_.pop_front();
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      tasks_.clear();
    }
    changed_.notify_one();
  }
}

// A GPU takes and gives a mini-GOP at a time. A CPU is slower than any file.
std::size_t queued_frames(const Device& device, const FrameLayout& layout) {
  constexpr std::size_t kMostBytes = std::size_t{128} << 20;
  return std::clamp<std::size_t>(kMostBytes / layout.bytes(), 1, device.is_gpu() ? kMaxMiniGop : 2);
}

}  // namespace nvc::cli
