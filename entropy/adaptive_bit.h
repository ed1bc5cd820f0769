// Bits whose chance comes from adding the log-odds of several contexts, each of which learns as it goes.
#pragma once

#include <algorithm>
#include <array>

#include "entropy/binary_coder.h"

namespace nvc {

// The natural logarithm of the odds of a one bit, in 65536ths.
using LogOdds = std::int32_t;
constexpr int kLogOddsBits = 16;
constexpr LogOdds kMaxLogOdds = 8 << kLogOddsBits;

// The logistic function, as straight lines between the multiples of one half.
inline int chance_of(LogOdds log_odds) {
  static constexpr std::array<std::int16_t, 33> kKnots = {
      1,    2,    4,    6,    10,   17,   27,   45,   74,   120,  194,  311,  488,  747,  1102, 1546, 2048,
      2550, 2994, 3349, 3608, 3785, 3902, 3976, 4022, 4051, 4069, 4079, 4086, 4090, 4092, 4094, 4095};
  constexpr int kSpacingBits = kLogOddsBits - 1;
  const int position = std::clamp(log_odds, -kMaxLogOdds, kMaxLogOdds - 1) + kMaxLogOdds;
  const int knot = position >> kSpacingBits;
  const int past_knot = position & ((1 << kSpacingBits) - 1);
  return kKnots[knot] + ((kKnots[knot + 1] - kKnots[knot]) * past_knot >> kSpacingBits);
}

// Codes a bit in either direction, and moves each context by a 32nd of the error.
template <class BinaryCoder, class... Contexts>
bool code_adaptive(BinaryCoder& coder, bool bit, Contexts&... contexts) {
  const int chance = chance_of((contexts + ...));
  bit = coder.code(bit, chance);
  const int change = ((bit ? kCertain : 0) - chance) / 2;
  ((contexts = std::clamp(contexts + change, -kMaxLogOdds, kMaxLogOdds)), ...);
  return bit;
}

}  // namespace nvc
