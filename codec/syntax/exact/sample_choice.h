// Rate-distortion optimised quantisation in an exact layer: a lossy encoder takes a value that a model offers
// if the bits saved outweigh its error. None of this concerns a decoder.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace nvc {

struct SampleChoice {
  static constexpr int kBit = 177;  // in logits

  int wanted = 0;  // what is spelt if no offer is taken
  int original = 0;
  std::int64_t price = 0;  // the squared error that a bit is worth, in 16ths; with 0, only `wanted` will do

  // A choice is greedy, and one stray sample makes the next one likely. So its saving has a limit.
  [[nodiscard]] std::int64_t cost(int value, int logits) const {
    return std::int64_t{value - original} * (value - original) * 16 * kBit +
           price * std::clamp(logits, -7 * kBit, 7 * kBit);
  }

  // `logit` is the palette model's for this offer. The values of `others` may be offered next, unless they
  // have a bit in `refused`.
  [[nodiscard]] bool takes(int offered, int logit, std::span<const int> others, unsigned refused) const {
    if (offered == wanted || price == 0) return offered == wanted;
    std::int64_t least = cost(wanted, 7 * kBit);
    for (std::size_t voter = 0; voter < others.size(); ++voter) {
      if ((refused >> voter & 1) == 0 && others[voter] != offered)
        least = std::min(least, cost(others[voter], 2 * kBit));
    }
    return cost(offered, -logit) <= least;
  }
};

}  // namespace nvc
