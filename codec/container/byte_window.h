// A sliding window on a source that need not seek, so that a search after damage can look at bytes again.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace nvc {

// Fills the span and returns its size; less only at the end of the input.
using ByteSource = std::function<std::size_t(std::span<std::uint8_t>)>;

// The bytes must outlive the source.
[[nodiscard]] ByteSource memory_source(std::span<const std::uint8_t> bytes);

// Asks the source for no more than it is asked for. Positions count from the stream's start.
class ByteWindow {
 public:
  explicit ByteWindow(ByteSource source) : source_(std::move(source)) {}

  // Fewer only at the end, and valid until the next call. Memory grows with the bytes that are really there,
  // so a false count costs none.
  std::span<const std::uint8_t> view(std::int64_t position, std::size_t count);
  // Of bytes that have been viewed. It takes constant time, which keeps a search linear.
  std::uint16_t crc(std::int64_t from, std::int64_t to);

  // Nothing before this position will be viewed again.
  void release(std::int64_t position);
  // The source has been moved there.
  void restart(std::int64_t position);

 private:
  std::uint16_t running_crc(std::int64_t position);

  ByteSource source_;
  std::vector<std::uint8_t> bytes_;
  std::vector<std::uint16_t> checkpoints_{0};  // a running CRC, at even steps from the window's start
  std::int64_t start_ = 0;
  bool ended_ = false;
};

}  // namespace nvc
