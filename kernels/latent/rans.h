// One lane of rANS, for the host and the GPU: a 32-bit state, 16-bit frequencies, bytewise output.
#pragma once

#include "kernels/latent/kernels.h"

namespace nvc {

constexpr int kFrequencyBits = 16;
constexpr std::uint32_t kFrequencyTotal = 1U << kFrequencyBits;
constexpr std::uint32_t kRansLowerBound = 1U << 23;
// 16 bits for the escape entry, 6 for the count of digits and 16 for the digits.
constexpr int kMaxBytesPerSymbol = 5;
constexpr int kMaxFlushBytes = 4;

struct RansRange {
  std::uint32_t start = 0;
  std::uint32_t frequency = 1;
  std::uint32_t reciprocal = 0;  // keeps the division out of the chain from state to state

  static NVC_INLINE RansRange of(std::uint32_t start, std::uint32_t end) {
    return {start, end - start, 0xFFFFFFFFU / (end - start)};
  }
};

// Takes symbols last to first and writes backwards. The state starts at zero rather than at the lower
// bound, which saves about two bytes a lane.
class RansEncoder {
 public:
  // With `writes` false it only follows along, as the other threads of a warp do.
  NVC_INLINE explicit RansEncoder(std::uint8_t* end, bool writes = true, std::uint32_t state = 0)
      : cursor_(end), state_(state), writes_(writes) {}

  [[nodiscard]] NVC_INLINE std::uint8_t* cursor() const { return cursor_; }
  [[nodiscard]] NVC_INLINE std::uint32_t state() const { return state_; }

  NVC_INLINE void put(const RansRange& range) {
    while (state_ >= range.frequency << 15) emit();
    auto quotient = static_cast<std::uint32_t>(std::uint64_t{state_} * range.reciprocal >> 32);
    quotient += state_ - quotient * range.frequency >= range.frequency ? 1 : 0;
    state_ += range.start + quotient * (kFrequencyTotal - range.frequency);
  }

  // Put it before its escape entry. It is read as a count of 2-bit digits, in threes, then the digits.
  NVC_INLINE void put_escape(std::uint32_t excess) {
    int digits = 0;
    while (excess >> (2 * digits) != 0) ++digits;
    for (int digit = digits - 1; digit >= 0; --digit) put_digit((excess >> (2 * digit)) & 3);
    put_digit(digits % 3);
    for (int three = 0; three < digits / 3; ++three) put_digit(3);
  }

  // Returns the lane's first byte.
  NVC_INLINE std::uint8_t* finish() {
    while (state_ != 0) emit();
    return cursor_;
  }

 private:
  NVC_INLINE void emit() {
    --cursor_;
    if (writes_) *cursor_ = static_cast<std::uint8_t>(state_);
    state_ >>= 8;
  }
  NVC_INLINE void put_digit(std::uint32_t digit) {
    while (state_ >= 1U << 29) emit();
    state_ = state_ * 4 + digit;
  }

  std::uint8_t* cursor_;
  std::uint32_t state_;
  bool writes_;
};

// A decoder's place in the payload. A lane that was coded whole ends with a zero state and no bytes left.
struct RansLane {
  std::uint32_t state = 0;
  std::uint32_t next = 0;
  std::uint32_t end = 0;
};

// Any bytes decode to something, without reading past the lane's end.
class RansDecoder {
 public:
  NVC_INLINE RansDecoder(const std::uint8_t* payload, const RansLane& lane) : payload_(payload), lane_(lane) {
    refill();
  }

  [[nodiscard]] NVC_INLINE const RansLane& lane() const { return lane_; }
  // The next symbol is the one whose range holds this.
  [[nodiscard]] NVC_INLINE std::uint32_t slot() const { return lane_.state & (kFrequencyTotal - 1); }

  // For a caller that has taken symbols by itself, none of which needed a byte.
  NVC_INLINE void set_state(std::uint32_t state) { lane_.state = state; }

  NVC_INLINE void take(std::uint32_t start, std::uint32_t end) {
    lane_.state = (end - start) * (lane_.state >> kFrequencyBits) + slot() - start;
    refill();
  }

  NVC_INLINE std::uint32_t take_escape() {
    constexpr std::uint32_t kMaxDigits = 8;
    std::uint32_t digits = 0;
    for (std::uint32_t more = 3; more == 3 && digits <= kMaxDigits; digits += more) more = take_digit();
    std::uint32_t excess = 0;
    for (std::uint32_t digit = 0; digit < minimum(digits, kMaxDigits); ++digit)
      excess |= take_digit() << (2 * digit);
    return excess;
  }

 private:
  NVC_INLINE void refill() {
    while (lane_.state < kRansLowerBound && lane_.next < lane_.end) {
      lane_.state = lane_.state << 8 | payload_[lane_.next++];
    }
  }
  NVC_INLINE std::uint32_t take_digit() {
    const std::uint32_t digit = lane_.state & 3;
    lane_.state >>= 2;
    refill();
    return digit;
  }

  const std::uint8_t* payload_;
  RansLane lane_;
};

// Tables list the symbols by rank: 0, 1, -1, 2, -2 and so on. Their last entry escapes all later ranks.
NVC_INLINE std::uint32_t rank_of(int symbol) { return symbol > 0 ? 2 * symbol - 1 : -2 * symbol; }

NVC_INLINE std::int16_t symbol_of(std::uint32_t rank) {
  const int magnitude = minimum(static_cast<int>(rank + 1) / 2, kMaxSymbol);
  return static_cast<std::int16_t>(rank % 2 == 1 ? magnitude : -magnitude);
}

}  // namespace nvc
