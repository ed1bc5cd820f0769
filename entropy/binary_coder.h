// A binary range coder for short messages whose length the reader knows. See docs/motion.md.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nvc {

// A chance is that of a one bit, from 1 to kCertain - 1.
constexpr int kChanceBits = 12;
constexpr int kCertain = 1 << kChanceBits;
constexpr int kEvenChance = kCertain / 2;

// Both directions have the same `code`, so that a syntax can be written once. It returns the coded bit.
class BinaryEncoder {
 public:
  static constexpr bool kWrites = true;

  bool code(bool bit, int chance);
  // The fewest bytes that decode to the same bits. Zero bits alone need none.
  [[nodiscard]] std::vector<std::uint8_t> finish() &&;

 private:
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
  bool code(bool /*unknown*/, int chance);

 private:
  void shift_byte();

  std::span<const std::uint8_t> unread_;
  std::uint32_t offset_ = 0;
  std::uint32_t range_ = UINT32_MAX;
};

}  // namespace nvc
