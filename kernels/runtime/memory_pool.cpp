#include "kernels/runtime/memory_pool.h"

#include <algorithm>
#include <bit>
#include <string>

#include "kernels/runtime/error.h"
#include "kernels/runtime/portable.h"

namespace nvc {
namespace {

constexpr std::size_t kSmallestCapacity = 256;
constexpr std::size_t kIdleAllowance = std::size_t{256} << 20;

// Sixteen sizes to each power of two, so that similar requests share blocks.
std::size_t capacity_for(std::size_t bytes) {
  return round_up(std::max(bytes, kSmallestCapacity),
                  std::max(kSmallestCapacity, std::bit_floor(bytes) / 16));
}

}  // namespace

MemoryPool::MemoryPool(const char* kind, std::function<void*(std::size_t)> acquire,
                       std::function<void(void*)> release, std::size_t limit)
    : kind_(kind), acquire_(std::move(acquire)), release_(std::move(release)), limit_(limit) {}

MemoryPool::~MemoryPool() { release_idle(); }

Buffer MemoryPool::allocate(std::size_t bytes) {
  if (std::optional<Buffer> buffer = try_allocate(bytes)) return std::move(*buffer);
  const std::lock_guard lock(mutex_);
  throw Error(ErrorKind::kFailed, std::string("out of ") + kind_ + ": cannot add " +
                                      std::to_string(ceil_div(capacity_for(bytes), std::size_t{1} << 20)) +
                                      " MiB to the " + std::to_string(used_bytes_ >> 20) + " MiB in use");
}

std::optional<Buffer> MemoryPool::try_allocate(std::size_t bytes) {
  const std::size_t capacity = capacity_for(bytes);
  void* const taken = take(capacity);
  if (taken == nullptr) return std::nullopt;
  const auto give_back = [pool = shared_from_this(), capacity](void* memory) {
    const std::lock_guard lock(pool->mutex_);
    pool->idle_.emplace(capacity, memory);
    pool->idle_bytes_ += capacity;
    pool->used_bytes_ -= capacity;
  };
  return Buffer(std::shared_ptr<void>(taken, give_back), bytes);
}

std::size_t MemoryPool::peak_bytes() {
  const std::lock_guard lock(mutex_);
  return peak_bytes_;
}

void* MemoryPool::take(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  void* memory = nullptr;
  if (const auto found = idle_.find(capacity); found != idle_.end()) {
    memory = idle_.extract(found).mapped();
    idle_bytes_ -= capacity;
  } else if (capacity <= limit_ - used_bytes_) {
    // This much idle memory that does not fit is left over from another picture size.
    const bool stale = idle_bytes_ + used_bytes_ > kIdleAllowance + 2 * most_used_bytes_;
    if (!stale && capacity <= limit_ - used_bytes_ - idle_bytes_) memory = acquire_(capacity);
    if (memory == nullptr) {
      release_idle();
      memory = acquire_(capacity);
    }
  }
  if (memory != nullptr) used_bytes_ += capacity;
  most_used_bytes_ = std::max(most_used_bytes_, used_bytes_);
  peak_bytes_ = std::max(peak_bytes_, used_bytes_ + idle_bytes_);
  return memory;
}

void MemoryPool::release_idle() {
  for (const auto& [capacity, memory] : idle_) release_(memory);
  idle_.clear();
  idle_bytes_ = 0;
}

}  // namespace nvc
