// Context mixing in integers: adaptive counters, a logistic mixer, and a range coder with 16-bit chances.
// See docs/exact.md.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "entropy/binary_coder.h"

namespace nvc {

// A logit is the natural logarithm of the odds of a one bit, in 256ths. A fine chance is in 65536ths.
constexpr int kMaxLogit = 3071;

struct LogisticTables {
  std::array<std::uint16_t, 2 * kMaxLogit + 1> chances{};
  std::array<std::int16_t, 4096> logits{};  // by a chance's top 12 bits
};

inline constexpr LogisticTables kLogistic = [] {
  constexpr std::uint64_t kOne = std::uint64_t{1} << 32;
  constexpr std::uint64_t kDecay = 4278222805;  // e^(-1/256)
  LogisticTables tables;
  std::uint64_t odds = kOne;
  for (int logit = 0; logit <= kMaxLogit; ++logit, odds = odds * kDecay >> 32) {
    const std::uint64_t low = std::max<std::uint64_t>((odds << 16) / (kOne + odds), 1);
    tables.chances[kMaxLogit - logit] = static_cast<std::uint16_t>(low);
    tables.chances[kMaxLogit + logit] = static_cast<std::uint16_t>(65536 - low);
  }
  for (int top = 0, at = 0; top < 4096; ++top) {
    while (tables.chances[at] < 16 * top + 8) ++at;
    tables.logits[top] = static_cast<std::int16_t>(at - kMaxLogit);
  }
  return tables;
}();

inline int squash(int logit) {
  return kLogistic.chances[std::clamp(logit, -kMaxLogit, kMaxLogit) + kMaxLogit];
}

// Four steps an octave, from 0: the magnitude itself up to 7.
inline int quarter_octaves(unsigned magnitude) {
  const int shift = static_cast<int>(std::bit_width(magnitude | 4)) - 3;
  return 4 * shift + static_cast<int>(magnitude >> shift);
}

inline int octaves(int value, int limit) {
  return std::min(static_cast<int>(std::bit_width(static_cast<unsigned>(std::abs(value)))), limit);
}

// The mean of the bits that it has seen, and past `limit` of them a running mean.
class Counter {
 public:
  Counter() = default;
  // As if it had seen `count` bits with this mean.
  Counter(int chance, int count)
      : state_(static_cast<std::uint32_t>(chance) << 16 | static_cast<std::uint32_t>(count)) {}

  [[nodiscard]] int chance() const { return std::max(static_cast<int>(state_ >> 16), 1); }
  [[nodiscard]] int logit() const { return kLogistic.logits[state_ >> 20]; }
  [[nodiscard]] int count() const { return static_cast<int>(state_ & kCountMask); }

  void update(bool bit, int limit) {
    static constexpr auto kRates = [] {
      std::array<std::uint16_t, kCountMask + 1> rates{};
      for (unsigned seen = 0; seen <= kCountMask; ++seen) rates[seen] = 131072 / (2 * seen + 3);
      return rates;
    }();
    const int seen = count();
    const std::uint64_t distance = (bit ? ~state_ : state_) >> kCountBits;
    const auto step = static_cast<std::uint32_t>(distance * kRates[seen] >> 16) << kCountBits;
    state_ = (bit ? state_ + step : state_ - step) + (seen < limit ? 1 : 0);
  }

  static constexpr int kLongest = 1023;

 private:
  static constexpr int kCountBits = 10;
  static constexpr std::uint32_t kCountMask = kLongest;
  std::uint32_t state_ = 1U << 31;  // 22 bits of chance, then the count
};

// Either direction, so that a model is written once. A decoder ignores the bits that it is given.
class BitCoder {
 public:
  BitCoder() : decoder_({}) {}
  explicit BitCoder(std::span<const std::uint8_t> bytes) : writes_(false), decoder_(bytes) {}

  [[nodiscard]] bool writes() const { return writes_; }
  bool code(bool bit, int chance) {
    return writes_ ? encoder_.code_fine(bit, chance) : decoder_.code_fine(chance);
  }
  bool code(bool bit, Counter& counter, int limit = Counter::kLongest) {
    bit = code(bit, counter.chance());
    counter.update(bit, limit);
    return bit;
  }
  int code_raw(int value, int bits) {
    int coded = 0;
    while (bits-- > 0) coded = 2 * coded + (code((value >> bits & 1) != 0, 1 << 15) ? 1 : 0);
    return coded;
  }
  [[nodiscard]] std::int64_t spent() const { return encoder_.spent(); }
  [[nodiscard]] std::vector<std::uint8_t> finish() && { return std::move(encoder_).finish(); }

 private:
  bool writes_ = true;
  BinaryEncoder encoder_;
  BinaryDecoder decoder_;
};

// Weighs its counters' logits, and learns the weights by gradient descent, at a rate that falls with use.
template <int kInputs>
class Mixer {
 public:
  Mixer() { weights_.fill(kWeightOne * 3 / 2 / kInputs); }

  bool code(BitCoder& coder, bool bit, const std::array<Counter*, kInputs>& counters) {
    return choose(
        coder, [bit](int /*logit*/) { return bit; }, counters);
  }
  // An encoder's bit is bit_for(its logit).
  template <class Choice>
  bool choose(BitCoder& coder, const Choice& bit_for, const std::array<Counter*, kInputs>& counters) {
    std::array<int, kInputs> logits;
    std::int64_t sum = 0;
    for (int i = 0; i < kInputs; ++i) {
      logits[i] = counters[i]->logit();
      sum += std::int64_t{logits[i]} * weights_[i];
    }
    const int logit = static_cast<int>(sum >> 16);
    const int chance = squash(logit);
    const bool bit = coder.code(bit_for(logit), chance);
    const int error = (bit ? 65536 : 0) - chance;
    surprise_ = std::abs(error);
    for (Counter* const counter : counters) counter->update(bit, kCounterMemory);
    if (surprise_ < kNegligible) return bit;
    const int step = error * (4 + 1000 / (64 + uses_)) >> 4;
    uses_ = std::min(uses_ + 1, 1 << 16);
    for (int i = 0; i < kInputs; ++i)
      weights_[i] =
          std::clamp(weights_[i] + ((logits[i] * step + (1 << 13)) >> 14), -8 * kWeightOne, 8 * kWeightOne);
    return bit;
  }
  // The chance that it gave to the other value of the last bit.
  [[nodiscard]] int surprise() const { return surprise_; }

 private:
  static constexpr int kWeightOne = 1 << 16;
  static constexpr int kCounterMemory = 60;  // in bits
  static constexpr int kNegligible = 16;
  std::array<std::int32_t, kInputs> weights_;
  int uses_ = 0;
  int surprise_ = 0;
};

}  // namespace nvc
