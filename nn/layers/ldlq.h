// Quantising weights so that the layer's output, rather than each weight, changes least. With H = E[x x^T],
// the loss of an error E is tr(E H E^T). Each block of columns makes up for the errors of those after it.
#pragma once

#include <functional>

#include "nn/layers/quantized_linear.h"

namespace nvc::ops {

// The lower triangular L of H = L L^T, row-major. The loss of a row of errors e is |e L|^2.
[[nodiscard]] std::vector<double> cholesky_factor(const std::vector<float>& hessian, std::ptrdiff_t n);

// Returns the quantised values of `targets`, which are fp32 (m, block) and the columns of block `index`.
using BlockQuantiser = std::function<Tensor(const Tensor& targets, int index)>;

// W is fp32 (m, n), and H fp32 (n, n) and positive definite. Returns the quantised W.
Tensor ldlq(Context& context, const Tensor& weights, const Tensor& hessian, int block,
            const BlockQuantiser& quantise);

[[nodiscard]] double proxy_loss(Context& context, const Tensor& weights, const Tensor& quantised,
                                const Tensor& hessian);

// LDLQ with the trellis search, on weights that are already rotated and scaled to the code. Returns the
// strings. Without a Hessian each tile is searched by itself.
[[nodiscard]] Tensor find_strings(Context& context, const TrellisLayout& layout, const Tensor& table,
                                  const Tensor& weights, const Tensor& hessian = {});

struct QuantiseOptions {
  Tensor table;  // by default the mode's initial one
  Sharding sharding;
  float codebook_share = 0.9F;  // the weights are scaled to this much of the codebook's RMS
  float damping = 0.01F;        // of H's mean diagonal, added to its diagonal
  std::uint64_t seed = 0;       // of the signs
};

// The whole procedure: signs, rotations, scales and LDLQ. SU comes back as fp32, and there is no bias.
[[nodiscard]] QuantizedWeights quantise_linear(Context& context, const TrellisLayout& layout,
                                               const Tensor& weights, const Tensor& hessian,
                                               const QuantiseOptions& options = {});

}  // namespace nvc::ops
