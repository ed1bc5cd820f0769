#include "entropy/binary_coder.h"

#include <utility>

namespace nvc {
namespace {

constexpr int kWindowBytes = 4;

}  // namespace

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

void BinaryDecoder::shift_byte() {
  offset_ <<= 8;
  if (unread_.empty()) return;
  offset_ |= unread_.front();
  unread_ = unread_.subspan(1);
}

}  // namespace nvc
