// Owned memory on a device or on the host.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace nvc {

// Uninitialised bytes, aligned to 64. Copies share them; the last one hands them back to their pool,
// so a buffer must outlive the queued work that uses it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<void> memory, std::size_t size) : memory_(std::move(memory)), size_(size) {}

  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(memory_.get());
  }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const std::shared_ptr<void>& owner() const { return memory_; }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

}  // namespace nvc
