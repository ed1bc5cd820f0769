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

ThreadPool::Loop::Loop(IndexedTask body, int count, int threads)
    : task(body), shares(std::min(count, threads)) {
  const auto start = [&](std::int64_t share) { return static_cast<int>(share * count / std::ssize(shares)); };
  for (int share = 0; share < std::ssize(shares); ++share) {
    shares[share].next.store(start(share), std::memory_order_relaxed);
    shares[share].end = start(share + 1);
  }
}

template <class Condition>
bool ThreadPool::Loop::run_while(int thread, const Condition& holds) {
  for (std::size_t turn = 0; turn < shares.size(); ++turn) {
    Share& share = shares[(thread + turn) % shares.size()];
    while (share.next < share.end) {
      if (!holds()) return false;
      if (const int index = share.next++; index < share.end) task.call(task.context, index);
    }
  }
  return true;
}

ThreadPool::ThreadPool(int threads) : size_(threads), awake_(threads - 1) {
  try {
    for (int i = 1; i < threads; ++i) threads_.emplace_back([this, i] { work(i); });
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
  Loop loop(task, count, size_);
  enter(loop);
  loop.run_while(0, [] { return true; });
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
  const int woken = std::clamp(size_ - callers_ - awake_, 0, static_cast<int>(loop.shares.size()) - 1);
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

void ThreadPool::help(int thread, std::unique_lock<std::mutex>& held) {
  Loop& loop = *loops_.front();
  ++loop.helpers;
  held.unlock();
  const bool is_spent = loop.run_while(thread, [this] { return !is_crowded(); });
  held = lock();
  if (is_spent) close(loop);
  if (--loop.helpers == 0) loop.done.notify_one();
}

void ThreadPool::sleep(std::unique_lock<std::mutex>& held) {
  --awake_;
  wake_.wait(held, [this] { return stopping_ || wake_ups_ > 0; });
  --wake_ups_;
}

void ThreadPool::work(int thread) {
  const DefaultFloatEnvironment environment;
  auto held = lock();
  while (!stopping_) {
    if (is_crowded()) {
      sleep(held);
    } else if (has_loops_) {
      help(thread, held);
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
