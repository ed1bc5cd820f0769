#include "kernels/runtime/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <system_error>

#include "kernels/runtime/error.h"
#include "kernels/runtime/float_environment.h"

namespace nvc {
namespace {

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// A frame's loops follow each other sooner than a sleeping thread wakes. Yielding keeps the wait from taking
// a busy machine's time.
template <class Condition>
bool spin_until(const Condition& holds) {
  constexpr std::chrono::microseconds kLongest(100);
  constexpr int kTriesPerYield = 64;
  const auto deadline = std::chrono::steady_clock::now() + kLongest;
  do {
    for (int tries = 0; tries < kTriesPerYield; ++tries) {
      if (holds()) return true;
      relax();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : size_(threads), awake_(threads - 1) {
  try {
    for (int i = 1; i < threads; ++i) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error& error) {
    stop();
    throw Error(ErrorKind::kFailed, "cannot start " + std::to_string(threads) + " threads: " + error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const auto held = lock();
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

// All workers want it at the same moment, and each only briefly.
std::unique_lock<std::mutex> ThreadPool::lock() {
  std::unique_lock held(mutex_, std::try_to_lock);
  if (!held && !spin_until([&] { return held.try_lock(); })) held.lock();
  return held;
}

void ThreadPool::run(int count, IndexedTask task) {
  const DefaultFloatEnvironment environment;
  if (count <= 1 || threads_.empty()) {
    for (int index = 0; index < count; ++index) task.call(task.context, index);
    return;
  }
  Loop loop{.task = task, .count = count};
  enter(loop);
  for (int index = loop.next++; index < count; index = loop.next++) task.call(task.context, index);
  {
    const auto held = lock();
    close(loop);
  }
  spin_until([&] { return loop.helpers == 0; });
  auto held = lock();
  --callers_;
  loop.done.wait(held, [&] { return loop.helpers == 0; });
}

void ThreadPool::for_each(int count, const std::function<void(int)>& body) {
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto guarded = [&](int index) {
    try {
      if (!failed) body(index);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  run(count,
      {[](const void* context, int index) { (*static_cast<decltype(&guarded)>(context))(index); }, &guarded});
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::enter(Loop& loop) {
  auto held = lock();
  loops_.push_back(&loop);
  has_loops_ = true;
  ++callers_;
  const int woken = std::clamp(size_ - callers_ - awake_, 0, loop.count - 1);
  awake_ += woken;
  wake_ups_ += woken;
  held.unlock();
  if (woken > 2) {
    wake_.notify_all();
  } else {
    for (int i = 0; i < woken; ++i) wake_.notify_one();
  }
}

void ThreadPool::close(Loop& loop) {
  std::erase(loops_, &loop);
  has_loops_ = !loops_.empty();
}

void ThreadPool::help(std::unique_lock<std::mutex>& held) {
  Loop& loop = *loops_.front();
  ++loop.helpers;
  held.unlock();
  int index = 0;
  while (!is_crowded() && (index = loop.next++) < loop.count) loop.task.call(loop.task.context, index);
  held = lock();
  if (index >= loop.count) close(loop);
  if (--loop.helpers == 0) loop.done.notify_one();
}

void ThreadPool::sleep(std::unique_lock<std::mutex>& held) {
  --awake_;
  wake_.wait(held, [this] { return stopping_ || wake_ups_ > 0; });
  --wake_ups_;
}

void ThreadPool::work() {
  const DefaultFloatEnvironment environment;
  auto held = lock();
  while (!stopping_) {
    if (is_crowded()) {
      sleep(held);
    } else if (has_loops_) {
      help(held);
    } else {
      held.unlock();
      const bool called = spin_until([this] { return has_loops_.load(); });
      held = lock();
      if (!called && !has_loops_) sleep(held);
    }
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
