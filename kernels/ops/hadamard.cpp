#include "kernels/ops/hadamard.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/ops/elementwise.h"

namespace nvc::ops {
namespace {

// Four sequences of +1 and -1 (a set bit) whose periodic autocorrelations cancel. In the Goethals-Seidel
// array their circulants make a Hadamard matrix of four times their length.
struct Quadruple {
  int length;
  std::array<std::uint64_t, 4> sequences;

  [[nodiscard]] float entry(int row, int column) const {
    // Sequences count from 1. A diagonal block is a circulant, and the others have their columns reversed.
    constexpr int kBlocks[4][4] = {{1, 2, 3, 4}, {-2, 1, 4, -3}, {-3, -4, 1, 2}, {-4, 3, -2, 1}};
    const int down = row / length;
    const int across = column / length;
    const int block = kBlocks[down][across];
    const int j = down == across ? column % length : length - 1 - column % length;
    const bool transposed = down != across && down > 0 && across > 0;
    const int shift = ((transposed ? -1 : 1) * (j - row % length) + length) % length;
    return ((sequences.at(std::abs(block) - 1) >> shift & 1) == 1) == (block < 0) ? 1 : -1;
  }
};

constexpr std::array<Quadruple, 12> kQuadruples = {{
    {3, {0x1, 0x1, 0x1, 0x0}},
    {5, {0x5, 0x1, 0x3, 0x1}},
    {7, {0x9, 0x7, 0x9, 0x5}},
    {9, {0x15, 0xB, 0x13, 0x13}},
    {13, {0x113, 0xA7, 0xB3, 0xAD}},
    {15, {0x2A7, 0x253, 0x293, 0x277}},
    {27, {0x316068C, 0x56C036B, 0x316068C, 0x56C036A}},
    {29, {0x18CA14C7, 0x17340B3A, 0xDA2116C, 0x25C0E90}},
    {31, {0x4D08AC4C, 0x218A4BF, 0xB18ACBE, 0x441847D4}},
    {35, {0x184D405E4, 0x320512E3E, 0xA4950F73, 0x120D50F36}},
    {39, {0x2C2245C4D3, 0x92A45C67E, 0x2D2045C0E7, 0x2D2045C0E7}},
    {43, {0x16281981469, 0x6AB0879193E, 0x6AB0879193F, 0x6AB0879193E}},
}};

}  // namespace

Hadamard::Hadamard(Context& context, int length, int shards) : length_(length) {
  const Checker check("Hadamard");
  check.that(length > 0 && shards > 0 && length % shards == 0, "the shards must divide a positive length");
  size_ = length / shards;
  std::vector<float> signs = {1, 1};
  if (const int odd = size_ >> std::countr_zero(static_cast<unsigned>(size_)); odd > 1) {
    const auto* found = std::find_if(kQuadruples.begin(), kQuadruples.end(),
                                     [&](const Quadruple& q) { return q.length == odd; });
    if (found == kQuadruples.end() || size_ % 4 != 0) {
      check.refuse(std::to_string(size_) +
                   " is not a power of two times 1, 12, 20, 28, 36, 52, 60, 108, 116, 124, 140, 156 or 172");
    }
    order_ = 4 * odd;
    const int count = order_ * order_;
    signs.resize(row_offset(2, count));
    for (int at = 0; at < count; ++at) {
      signs[at] = found->entry(at / order_, at % order_);
      signs[count + at] = found->entry(at % order_, at / order_);
    }
  }
  signs_ = context.upload(kF32, {2, order_, order_}, signs);
}

Tensor Hadamard::apply(Context& context, const Tensor& x, const RotationOptions& options) const {
  const Checker check("Hadamard");
  check.type("x", x, {kF32, kF16, kBf16});
  if (x.rank() == 0 || x.extent(-1) != length_)
    check.refuse("x has shape " + describe(x.shape) + ", not rows of " + std::to_string(length_));
  const Tensor before = optional_floats(context, check, "before", options.before, length_);
  const Tensor after = optional_floats(context, check, "after", options.after, length_);
  const Tensor bias = optional_floats(context, check, "the bias", options.bias, length_);
  const Tensor input = contiguous(context, x);
  const Tensor scratch = context.empty(kF32, x.shape);
  Tensor out = context.empty(options.out_type.value_or(x.type), x.shape);
  check.type("the result", out, {kF32, kF16, kBf16});
  if (out.size() == 0) return out;
  context.kernels().hadamard(
      context.queue(), {input.data, input.type, out.data, out.type, static_cast<int>(x.size() / size_),
                        length_, size_, order_, signs_.slice(0, options.transposed ? 1 : 0, 1).as<float>(),
                        options.factor / std::sqrt(static_cast<float>(size_)), before.as<float>(),
                        after.as<float>(), bias.as<float>(), scratch.as<float>()});
  return out;
}

}  // namespace nvc::ops
