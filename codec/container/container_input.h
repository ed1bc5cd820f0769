// Bytes from a source that cannot seek, which can be read again from a mark.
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

// Asks the source for no more than it is asked for. The spans that it returns last until the next read.
class RewindableInput {
 public:
  explicit RewindableInput(ByteSource source) : source_(std::move(source)) {}

  // Fewer only at the end. Memory grows with the bytes that are really there, so a false count costs none.
  std::span<const std::uint8_t> take_up_to(std::size_t count);
  // Throws ErrorKind::kDamaged at the end.
  std::span<const std::uint8_t> take(std::size_t count);
  // The bytes up to the position, from one that is not before the mark.
  [[nodiscard]] std::span<const std::uint8_t> since(std::int64_t position) const;
  [[nodiscard]] std::int64_t position() const { return start_ + static_cast<std::int64_t>(next_); }

  // Lets go of all before the position.
  void mark();
  void rewind() { next_ = mark_; }
  // The source has been moved there.
  void restart(std::int64_t position);

 private:
  ByteSource source_;
  std::vector<std::uint8_t> window_;
  std::int64_t start_ = 0;  // the window's position
  std::size_t mark_ = 0;
  std::size_t next_ = 0;
  bool ended_ = false;
};

}  // namespace nvc
