// Recycles memory: fresh pages, device memory and pinned memory all cost more than coding a frame.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "kernels/runtime/buffer.h"

namespace nvc {

// Hold it in a shared_ptr: its buffers keep it alive.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  // `acquire` returns null when the memory is used up; `kind` names that memory in the error. The pool never
  // holds more than `limit` bytes, in use or idle.
  MemoryPool(const char* kind, std::function<void*(std::size_t)> acquire, std::function<void(void*)> release,
             std::size_t limit = SIZE_MAX);
  ~MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  [[nodiscard]] Buffer allocate(std::size_t bytes);
  [[nodiscard]] std::optional<Buffer> try_allocate(std::size_t bytes);
  // The most that it has held.
  [[nodiscard]] std::size_t peak_bytes();

 private:
  void* take(std::size_t capacity);
  void release_idle();

  const char* kind_;
  std::function<void*(std::size_t)> acquire_;
  std::function<void(void*)> release_;
  std::size_t limit_;
  std::mutex mutex_;
  std::multimap<std::size_t, void*> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t most_used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
};

}  // namespace nvc
