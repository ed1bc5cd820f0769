// A binary range coder for short messages whose length the reader knows. See docs/motion.md.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace nvc {

// A chance is that of a one bit, from 1 to kCertain - 1.
constexpr int kChanceBits = 12;
constexpr int kCertain = 1 << kChanceBits;
constexpr int kEvenChance = kCertain / 2;

constexpr std::uint32_t kSmallestRange = 1U << 24;

// Zero bits take the lower part of the range.
inline std::uint32_t zero_range(std::uint32_t range, int chance) {
  return range - (range >> kChanceBits) * static_cast<std::uint32_t>(chance);
}

// For a chance from 1 to 65535, out of 65536.
inline std::uint32_t fine_zero_range(std::uint32_t range, int chance) {
  return range - static_cast<std::uint32_t>(std::uint64_t{range} * static_cast<std::uint32_t>(chance) >> 16);
}

// Both directions have the same `code`, so that a syntax can be written once. It returns the coded bit.
class BinaryEncoder {
 public:
  static constexpr bool kWrites = true;

  bool code(bool bit, int chance) { return narrow(bit, zero_range(range_, chance)); }
  bool code_fine(bool bit, int chance) { return narrow(bit, fine_zero_range(range_, chance)); }
  // In 16ths of a bit, give or take two.
  [[nodiscard]] std::int64_t spent() const {
    const int octave = static_cast<int>(std::bit_width(range_)) - 1;
    return 128 * std::ssize(bytes_) + 16 * (33 - octave) - (range_ >> (octave - 4));
  }
  // The fewest bytes that decode to the same bits. Zero bits alone need none.
  [[nodiscard]] std::vector<std::uint8_t> finish() &&;

 private:
  bool narrow(bool bit, std::uint32_t split) {
    low_ += bit ? split : 0;
    range_ = bit ? range_ - split : split;
    for (; range_ < kSmallestRange; range_ <<= 8) shift_byte();
    return bit;
  }
  void shift_byte();

  std::vector<std::uint8_t> bytes_;
  std::uint64_t low_ = 0;  // bit 32 is a carry into bytes_
  std::uint32_t range_ = UINT32_MAX;
};

// Any bytes decode to something. Those past the end read as zero.
class BinaryDecoder {
 public:
  static constexpr bool kWrites = false;

  explicit BinaryDecoder(std::span<const std::uint8_t> bytes);
  bool code(bool /*unknown*/, int chance) { return narrow(zero_range(range_, chance)); }
  bool code_fine(int chance) { return narrow(fine_zero_range(range_, chance)); }

 private:
  bool narrow(std::uint32_t split) {
    const bool bit = offset_ >= split;
    offset_ -= bit ? split : 0;
    range_ = bit ? range_ - split : split;
    for (; range_ < kSmallestRange; range_ <<= 8) shift_byte();
    return bit;
  }
  void shift_byte();

  std::span<const std::uint8_t> unread_;
  std::uint32_t offset_ = 0;
  std::uint32_t range_ = UINT32_MAX;
};

}  // namespace nvc
