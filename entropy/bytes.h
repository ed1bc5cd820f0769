// Byte-aligned fields: little-endian integers and varints, written and read with bounds checks.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kernels/runtime/error.h"

namespace nvc {

// A varint is seven bits a byte, lowest first; the top bit says that more follow.
// Only the shortest spelling of a value is valid.
template <std::invocable NextByte>
[[nodiscard]] std::uint64_t parse_varint(NextByte next_byte) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const std::uint8_t byte = next_byte();
    if ((shift == 63 && byte > 1) || (shift > 0 && byte == 0))
      throw Error(ErrorKind::kDamaged, "a number is malformed");
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

class ByteWriter {
 public:
  void u8(std::uint8_t value) { bytes_.push_back(value); }
  void u16(std::uint16_t value) { fixed(value, 2); }
  void u32(std::uint32_t value) { fixed(value, 4); }
  void u64(std::uint64_t value) { fixed(value, 8); }
  // The low `width` bytes.
  void fixed(std::uint64_t value, int width) {
    for (int i = 0; i < width; ++i) u8(static_cast<std::uint8_t>(value >> (8 * i)));
  }
  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) u8(static_cast<std::uint8_t>(value | 0x80));
    u8(static_cast<std::uint8_t>(value));
  }
  // 0, -1, 1, -2... become 0, 1, 2, 3...
  void signed_varint(std::int64_t value) {
    varint((static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63));
  }
  // Any range of bytes or characters.
  template <class Bytes>
  void append(const Bytes& bytes) {
    static_assert(sizeof(bytes[0]) == 1);
    bytes_.insert(bytes_.end(), std::begin(bytes), std::end(bytes));
  }
  template <class Bytes>
  void append_sized(const Bytes& bytes) {
    varint(bytes.size());
    append(bytes);
  }

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] std::span<const std::uint8_t> bytes() const { return bytes_; }
  // Leaves the writer empty.
  [[nodiscard]] std::vector<std::uint8_t> release() { return std::exchange(bytes_, {}); }

 private:
  std::vector<std::uint8_t> bytes_;
};

// Reading past the end throws ErrorKind::kDamaged. The bytes must outlive the reader.
class ByteReader {
 public:
  explicit ByteReader(std::span<const std::uint8_t> bytes) : rest_(bytes) {}

  std::uint8_t u8() { return take(1)[0]; }
  std::uint16_t u16() { return static_cast<std::uint16_t>(fixed(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(fixed(4)); }
  std::uint64_t u64() { return fixed(8); }
  std::uint64_t fixed(int width) {
    std::uint64_t value = 0;
    for (int i = 0; i < width; ++i) value |= std::uint64_t{u8()} << (8 * i);
    return value;
  }
  std::uint64_t varint() {
    return parse_varint([this] { return u8(); });
  }
  std::uint64_t varint_up_to(std::uint64_t limit) {
    const std::uint64_t value = varint();
    if (value > limit) throw Error(ErrorKind::kDamaged, "a number is out of range");
    return value;
  }
  std::int64_t signed_varint() {
    const std::uint64_t value = varint();
    return static_cast<std::int64_t>((value >> 1) ^ (0 - (value & 1)));
  }
  std::span<const std::uint8_t> take(std::uint64_t count) {
    if (count > rest_.size()) throw Error(ErrorKind::kDamaged, "a field runs past the end of its data");
    const auto taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }
  template <class Bytes = std::vector<std::uint8_t>>
  Bytes take_copy(std::uint64_t count) {
    const auto bytes = take(count);
    return {bytes.begin(), bytes.end()};
  }

  [[nodiscard]] std::size_t remaining() const { return rest_.size(); }

 private:
  std::span<const std::uint8_t> rest_;
};

}  // namespace nvc
