#include "entropy/binary_coder.h"

#include <utility>

namespace nvc {
namespace {

constexpr int kWindowBytes = 4;
constexpr std::uint32_t kSmallestRange = 1U << 24;

// Zero bits take the lower part of the range.
std::uint32_t zero_range(std::uint32_t range, int chance) {
  return range - (range >> kChanceBits) * static_cast<std::uint32_t>(chance);
}

}  // namespace

bool BinaryEncoder::code(bool bit, int chance) {
  const std::uint32_t split = zero_range(range_, chance);
  low_ += bit ? split : 0;
  range_ = bit ? range_ - split : split;
  for (; range_ < kSmallestRange; range_ <<= 8) shift_byte();
  return bit;
}

void BinaryEncoder::shift_byte() {
  // The interval never passes 1, so a carry always finds a byte to stop at.
  if (low_ > UINT32_MAX) {
    auto byte = bytes_.rbegin();
    while (++*byte == 0) ++byte;
  }
  bytes_.push_back(static_cast<std::uint8_t>(low_ >> 24));
  low_ = static_cast<std::uint32_t>(low_ << 8);
}

std::vector<std::uint8_t> BinaryEncoder::finish() && {
  // The range holds a multiple of kSmallestRange, and perhaps one of the whole window.
  const auto next_multiple = [&](std::uint64_t unit) { return (low_ + unit - 1) / unit * unit; };
  const std::uint64_t shorter = next_multiple(std::uint64_t{1} << 8 * kWindowBytes);
  low_ = shorter < low_ + range_ ? shorter : next_multiple(kSmallestRange);
  shift_byte();
  while (!bytes_.empty() && bytes_.back() == 0) bytes_.pop_back();
  return std::move(bytes_);
}

BinaryDecoder::BinaryDecoder(std::span<const std::uint8_t> bytes) : unread_(bytes) {
  for (int i = 0; i < kWindowBytes; ++i) shift_byte();
}

bool BinaryDecoder::code(bool /*unknown*/, int chance) {
  const std::uint32_t split = zero_range(range_, chance);
  const bool bit = offset_ >= split;
  offset_ -= bit ? split : 0;
  range_ = bit ? range_ - split : split;
  for (; range_ < kSmallestRange; range_ <<= 8) shift_byte();
  return bit;
}

void BinaryDecoder::shift_byte() {
  offset_ <<= 8;
  if (unread_.empty()) return;
  offset_ |= unread_.front();
  unread_ = unread_.subspan(1);
}

}  // namespace nvc
