// Stochastic Gumbel annealing of a pass's symbols (Yang, Bamler and Mandt, 2020).
#pragma once

#include <cmath>

#include "kernels/gradient/channel_run.h"
#include "kernels/latent/rans.h"
#include "kernels/runtime/scramble.h"

namespace nvc {

// Within 2e-6, for a normal positive number.
NVC_INLINE float exact_log2(float x) {
  constexpr std::int32_t kRootHalfBits = 0x3F3504F3;
  const std::int32_t octaves = (reinterpret_bits<std::int32_t>(x) - kRootHalfBits) >> 23;
  const auto rest = reinterpret_bits<float>(reinterpret_bits<std::int32_t>(x) - octaves * (1 << 23));
  const float t = (rest - 1) / (rest + 1);
  return static_cast<float>(octaves) + t * (2.8853901F + t * t * (0.9617967F + t * t * 0.5770780F));
}

// Within 0.4%, from -30 to 30.
NVC_INLINE float rough_exp2(float x) {
  const int octaves = round_to_int(x - 0.5F);
  const float rest = x - static_cast<float>(octaves);
  return (1 + rest * (0.66F + rest * 0.34F)) * reinterpret_bits<float>((octaves + 127) << 23);
}

// What a symbol costs, for each entry of the frequency tables.
struct alignas(8) SymbolRate {
  float bits = 0;
  float slope = 0;  // by the raw scale
};

// A symbol as a continuous variable. It stands for a point between the integers on its two sides.
struct SoftSymbol {
  float value = 0;
  float slope = 0;  // by the variable
  float bits = 0;
  float bits_by_value = 0;
  float bits_by_scale = 0;
  float up = 0;  // the way from the lower integer to the higher
};

struct SoftPass {
  LatentPass pass;  // without indexes and symbols
  const std::uint32_t* firsts = nullptr;
  const SymbolRate* rates = nullptr;
  // Latents, not symbols: when an earlier pass moves a mean, the symbol changes and the picture stays.
  float* variables = nullptr;
  // The odds of rounding up are those of the variable's fraction to this power. 0 rounds to nearest.
  float sharpness = 0;
  float noise = 0;  // the most that is added to those odds' binary logarithm
  std::uint32_t seed = 0;

  [[nodiscard]] NVC_INLINE TensorView shape() const {
    return {nullptr, pass.parameters.width, pass.parameters.height, pass.channels()};
  }

  [[nodiscard]] NVC_INLINE SoftSymbol soften(float latent, float mean, float raw_scale,
                                             std::ptrdiff_t index) const {
    const float variable = clamp_float(latent - mean, -kMaxSymbol, kMaxSymbol);
    const int level = pass.scale_index(raw_scale);
    // A larger one keeps its pass from being skipped.
    if (level < pass.skip_below && Math<float>::abs(variable) < 1.5F) return {};
    const int below = round_to_int(variable - 0.5F);
    const float fraction = clamp_float(variable - static_cast<float>(below), 0x1p-10F, 1 - 0x1p-10F);
    float up = fraction > 0.5F ? 1 : 0;
    if (sharpness > 0) {
      const std::uint32_t dice = scramble(seed, static_cast<std::uint32_t>(index));
      const float dither =
          static_cast<float>(static_cast<int>((dice >> 16U) + (dice & 0xFFFFU))) * 0x1p-16F - 1;
      const float odds = sharpness * exact_log2(fraction / (1 - fraction)) + noise * dither;
      up = 1 / (1 + rough_exp2(clamp_float(-odds, -30, 30)));
    }
    const SymbolRate low = rate_of(level, below);
    const SymbolRate high = rate_of(level, below + 1);
    return {static_cast<float>(below) + up,
            sharpness * up * (1 - up) / (fraction * (1 - fraction)),
            low.bits + up * (high.bits - low.bits),
            high.bits - low.bits,
            low.slope + up * (high.slope - low.slope),
            up};
  }

 private:
  [[nodiscard]] NVC_INLINE SymbolRate rate_of(int level, int symbol) const {
    return rates[minimum(firsts[level] + rank_of(symbol), firsts[level + 1] - 2)];
  }
};

// Stands in for quantising and restoring a pass.
struct SoftRoundArgs {
  SoftPass soft;
  TensorView values;      // float: symbol + mean
  TensorView magnitudes;  // bf16
  float* bits = nullptr;  // one for each run
  // If set, the variables start from this latent's groups.
  TensorView latent;
  PassMask mask;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return run_grid(soft.shape()); }
  NVC_INLINE void compute(int run, int y) const {
    const RunPlace at(soft.shape(), run, y);
    const int position = y * values.width + at.x;
    ChannelRun restored = ChannelRun::load(soft.pass.means(position) + at.channel);
    const ChannelRun raw_scales = ChannelRun::load(soft.pass.raw_scales(position) + at.channel);
    ChannelRun variables = ChannelRun::load(soft.variables + at.index);
    if (latent.data != nullptr) {
      variables = ChannelRun::load(QuantiseArgs{soft.pass, latent, mask}.values(at.x, y) + at.channel);
      ChannelRun::store(soft.variables + at.index, variables);
    }
    ChannelRun sizes;
    float spent = 0;
    NVC_UNROLL
    for (int i = 0; i < kRunChannels; ++i) {
      const SoftSymbol symbol = soft.soften(variables[i], restored[i], raw_scales[i], at.index + i);
      restored[i] += symbol.value;
      sizes[i] = Math<float>::abs(symbol.value);
      spent += symbol.bits;
    }
    ChannelRun::store(values.floats() + at.index, restored);
    ChannelRun::store(magnitudes.halves() + at.index, sizes);
    bits[at.index / kRunChannels] = spent;
  }
};

// The gradients around a pass, in bf16. Those that reach it are optional.
struct PassGradients {
  TensorView values;
  TensorView merged;  // of the latent that the pass's values join
  TensorView magnitudes;
  TensorView parameters;  // the result
};

// Takes the gradient back through soft rounding, adds that of the bits, and moves the variables by Adam.
struct DescendArgs {
  SoftPass soft;
  PassGradients gradients;
  PassMask mask;
  float* momenta = nullptr;
  float* variances = nullptr;
  float momentum_memory = 0;
  float variance_memory = 0;
  float rate = 0;
  // In bits. A value between two integers has less error than a draw from the two, by this times up (1 - up).
  float curvature = 0;

  [[nodiscard]] NVC_INLINE CellGrid grid() const { return run_grid(soft.shape()); }
  NVC_INLINE void compute(int run, int y) const {
    const TensorView shape = soft.shape();
    const RunPlace at(shape, run, y);
    const int position = y * shape.width + at.x;
    const ChannelRun means = ChannelRun::load(soft.pass.means(position) + at.channel);
    const ChannelRun raw_scales = ChannelRun::load(soft.pass.raw_scales(position) + at.channel);
    const ChannelRun by_magnitudes = load_optional(gradients.magnitudes, at.index);
    const ChannelRun by_merged =
        load_optional(gradients.merged, gradients.merged.index(at.x, y) + at.channel +
                                            row_offset(mask.groups[phase_of(at.x, y)], shape.channels));
    ChannelRun by_means = load_optional(gradients.values, at.index);
    ChannelRun by_scales;
    ChannelRun variables = ChannelRun::load(soft.variables + at.index);
    ChannelRun momentum = ChannelRun::load(momenta + at.index);
    ChannelRun variance = ChannelRun::load(variances + at.index);
    NVC_UNROLL
    for (int i = 0; i < kRunChannels; ++i) {
      const SoftSymbol symbol = soft.soften(variables[i], means[i], raw_scales[i], at.index + i);
      by_means[i] += by_merged[i];
      by_scales[i] = symbol.bits_by_scale;
      if (symbol.slope == 0) continue;
      const float by_size = variables[i] < means[i] ? -by_magnitudes[i] : by_magnitudes[i];
      const float by_rounding = curvature * (1 - 2 * symbol.up);
      const float gradient = (by_means[i] + by_size + symbol.bits_by_value + by_rounding) * symbol.slope;
      // The mean counts against the variable. The slope is capped, since at a rounding's edge it is all
      // noise.
      by_means[i] -= gradient / maximum(symbol.slope, 1.0F);
      momentum[i] = gradient + momentum_memory * (momentum[i] - gradient);
      variance[i] = gradient * gradient + variance_memory * (variance[i] - gradient * gradient);
      variables[i] -= rate * momentum[i] / (sqrtf(variance[i]) + kEpsilon);
    }
    ChannelRun::store(soft.variables + at.index, variables);
    ChannelRun::store(momenta + at.index, momentum);
    ChannelRun::store(variances + at.index, variance);
    Bf16* const to = gradients.parameters.halves() + gradients.parameters.index(at.x, y) + at.channel;
    ChannelRun::store(to, by_means);
    ChannelRun::store(to + shape.channels, by_scales);
  }

 private:
  // In bits a step. It is large, so that symbols with nothing to gain stay where they are.
  static constexpr float kEpsilon = 0.5F;

  static NVC_INLINE ChannelRun load_optional(const TensorView& tensor, std::ptrdiff_t at) {
    return tensor.data == nullptr ? ChannelRun{} : ChannelRun::load(tensor.halves() + at);
  }
};

}  // namespace nvc
