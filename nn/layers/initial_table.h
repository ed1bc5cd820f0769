// The tables that the trellis's table modes start from.
#pragma once

#include "kernels/ops/trellis.h"

namespace nvc::ops {

// fp16 (2^Q, V), or absent for a computed code.
//   lut: samples of N(0, 1)
//   quantlut: its quantiles for V = 1, and a spiral for V = 2
//   quantlut_sym: k-means centres of Gaussian samples, for Q up to 12
[[nodiscard]] Tensor initial_table(Context& context, const TrellisCode& code, std::uint64_t seed = 0);

}  // namespace nvc::ops
