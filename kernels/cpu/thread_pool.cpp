#include "kernels/cpu/thread_pool.h"

#include <memory>
#include <string>
#include <system_error>

#include "kernels/error.h"
#include "kernels/float_environment.h"

namespace nvc {

ThreadPool::ThreadPool(int threads) : size_(threads) {
  if (threads == 1) return;
  try {
    for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    stop();
    throw Error(ErrorKind::kFailed, "cannot start " + std::to_string(threads) + " threads: " + error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(int count, IndexedTask task) {
  if (count <= 1 || threads_.empty()) {
    const DefaultFloatEnvironment environment;
    for (int index = 0; index < count; ++index) task.call(task.context, index);
    return;
  }
  Loop loop{.task = task, .count = count};
  std::unique_lock lock(mutex_);
  loops_.push_back(&loop);
  wake_.notify_all();
  loop.done.wait(lock, [&] { return loop.exhausted && loop.workers == 0; });
}

void ThreadPool::work() {
  const DefaultFloatEnvironment environment;
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !loops_.empty(); });
    if (stopping_) return;
    Loop& loop = *loops_.front();
    ++loop.workers;
    lock.unlock();
    for (int index = loop.next++; index < loop.count; index = loop.next++) {
      loop.task.call(loop.task.context, index);
    }
    lock.lock();
    if (!loop.exhausted) {
      loop.exhausted = true;
      loops_.pop_front();
    }
    if (--loop.workers == 0) loop.done.notify_one();
  }
}

void* thread_scratch(std::size_t bytes) {
  struct alignas(64) Line {
    std::byte first;
  };
  thread_local std::vector<Line> lines;
  if (lines.size() * sizeof(Line) < bytes) lines.resize(ceil_div(bytes, sizeof(Line)));
  return lines.data();
}

}  // namespace nvc
