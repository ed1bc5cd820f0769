// Quantising latents as the codec does, what the symbols cost, and the gradients of that cost.
#pragma once

#include "apps/train/kernels/frame_setting.h"
#include "apps/train/kernels/grid.h"
#include "kernels/latent/rans.h"

namespace nvc::train {

// The model's tables are discretised logistics of this width times the scale.
constexpr float kLogisticWidth = 0.4F;
constexpr float kMinScale = 0.11F;
// Further out than this many widths a symbol is escaped, and a smaller scale no longer costs more.
constexpr float kOutlierWidths = 16;
constexpr float kBitsPerNat = 1.442695F;

NVC_INLINE float sigmoid(float x) { return 1 / (1 + expf(-x)); }
NVC_INLINE float scale_of(float raw) { return kMinScale + (raw > 10 ? raw : log1pf(expf(2 * raw)) / 2); }

struct RateTables {
  const std::uint8_t* levels = nullptr;
  const std::uint32_t* bounds = nullptr;
  const std::uint32_t* firsts = nullptr;
  int skip_below = 0;

  [[nodiscard]] NVC_INLINE int level(float raw_scale) const {
    return LatentPass{.scale_table = levels}.scale_index(raw_scale);
  }
  [[nodiscard]] NVC_INLINE float bits(int level, int symbol) const {
    const int escape = static_cast<int>(firsts[level + 1] - firsts[level]) - 2;
    const auto rank = static_cast<int>(rank_of(symbol));
    const std::uint32_t* entry = bounds + firsts[level] + minimum(rank, escape);
    const float bits = kFrequencyBits - log2f(static_cast<float>(entry[1] - entry[0]));
    if (rank < escape) return bits;
    int digits = 0;
    while ((rank - escape) >> (2 * digits) != 0) ++digits;
    const int count_digits = digits / 3 + 1;
    return bits + static_cast<float>(2 * (digits + count_digits));
  }
};

struct Pass {
  Grid latent;
  Grid parameters;
  PassMask mask;
  RateTables tables;

  [[nodiscard]] NVC_INLINE int channels() const { return parameters.channels / 2; }
  // Where the pass's channels start among the latent's.
  [[nodiscard]] NVC_INLINE int first_channel(int row) const {
    const Place at = latent.place(row);
    return mask.groups[phase_of(at.x, at.y)] * channels();
  }

  struct Four {
    Quad values;
    Quad means;
    Quad raw_scales;

    [[nodiscard]] NVC_INLINE int symbol(int i) const { return quantise_latent(values[i], means[i]); }
  };
  [[nodiscard]] NVC_INLINE Four load(int row, int c) const {
    return {latent.load(row, first_channel(row) + c), parameters.load(row, c),
            parameters.load(row, channels() + c)};
  }
  [[nodiscard]] NVC_INLINE bool skips(float hidden_energy) const {
    return may_skip({.hidden_energy = static_cast<std::uint32_t>(hidden_energy)},
                    row_offset(latent.height * latent.width, channels()));
  }
};

struct TallyHidden {
  Pass pass;
  float* energies;  // one for each row

  [[nodiscard]] int count() const { return pass.latent.rows(); }
  NVC_INLINE void operator()(int row, const Team& team) const {
    std::uint32_t energy = 0;
    for (int c = 4 * team.lane; c < pass.channels(); c += 4 * Team::kLanes) {
      const Pass::Four four = pass.load(row, c);
      for (int i = 0; i < 4; ++i) {
        if (pass.tables.level(four.raw_scales[i]) < pass.tables.skip_below)
          energy += hidden_energy_of(four.symbol(i));
      }
    }
    const float total = team.sum(static_cast<float>(energy));
    if (team.lane == 0) energies[row] = total;
  }
};

struct Quantise {
  Pass pass;
  const float* hidden_energies;  // one for each picture
  Grid values;
  Grid magnitudes;
  float* bits;  // one for each row

  [[nodiscard]] int count() const { return pass.latent.rows(); }
  NVC_INLINE void operator()(int row, const Team& team) const {
    const int skip_below =
        pass.skips(hidden_energies[values.place(row).picture]) ? pass.tables.skip_below : 0;
    float spent = 0;
    for (int c = 4 * team.lane; c < pass.channels(); c += 4 * Team::kLanes) {
      const Pass::Four four = pass.load(row, c);
      Quad restored = four.means;
      Quad sizes;
      for (int i = 0; i < 4; ++i) {
        const int level = pass.tables.level(four.raw_scales[i]);
        if (level < skip_below) continue;
        const int symbol = four.symbol(i);
        spent += pass.tables.bits(level, symbol);
        restored[i] += static_cast<float>(symbol);
        sizes[i] = Math<float>::abs(static_cast<float>(symbol));
      }
      values.store(row, c, restored);
      magnitudes.store(row, c, sizes);
    }
    spent = team.sum(spent);
    if (team.lane == 0) bits[row] = spent;
  }
};

// The scales fit the real symbols, skipped or not, or a skipped channel could never come back. Latents and
// means follow the cost of a dithered symbol, and rounding passes gradients straight through.
struct QuantiseBackward {
  Pass pass;
  const FrameSetting* settings;
  const float* bit_weights;  // one for each picture
  int pass_number;           // varies the dither
  Grid value_gradient;
  Grid magnitude_gradient;
  Grid latent_gradient;  // only the pass's channels are written
  Grid parameter_gradient;

  static NVC_INLINE float dither(std::uint32_t seed, int pass_number, int index) {
    return uniform_at(seed + pass_number, index) - 0.5F;
  }

  [[nodiscard]] int count() const { return value_gradient.rows() * value_gradient.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int row = index / value_gradient.quads();
    const int c = index % value_gradient.quads() * 4;
    const int picture = value_gradient.place(row).picture;
    const float weight = bit_weights[picture] * kBitsPerNat;
    const Pass::Four four = pass.load(row, c);
    const Quad magnitudes = magnitude_gradient.load(row, c);
    Quad latents = value_gradient.load(row, c);
    Quad means;
    Quad scales;
    for (int i = 0; i < 4; ++i) {
      const float width = kLogisticWidth * scale_of(four.raw_scales[i]);
      const auto symbol = static_cast<float>(four.symbol(i));
      const float dithered =
          four.values[i] - four.means[i] + dither(settings[picture].seed, pass_number, 4 * index + i);
      const float pull = weight * slope_by_value(dithered, width) + magnitudes[i] * sign_of(symbol);
      scales[i] = weight * slope_by_width(symbol, width) * kLogisticWidth * sigmoid(2 * four.raw_scales[i]);
      latents[i] += pull;
      means[i] = -pull;
    }
    latent_gradient.store(row, pass.first_channel(row) + c, latents);
    parameter_gradient.store(row, c, means);
    parameter_gradient.store(row, pass.channels() + c, scales);
  }

 private:
  // Of -log(sigmoid((x + 1/2) / width) - sigmoid((x - 1/2) / width)).
  static NVC_INLINE float slope_by_value(float x, float width) {
    return (sigmoid((x - 0.5F) / width) - sigmoid((-x - 0.5F) / width)) / width;
  }
  static NVC_INLINE float slope_by_width(float x, float width) {
    const float inner = minimum((Math<float>::abs(x) - 0.5F) / width, kOutlierWidths);
    const float outer = inner + 1 / width;
    return (outer * sigmoid(-outer) - inner * sigmoid(inner) + 1 / (width * expm1f(1 / width))) / width;
  }
};

// Puts one pass into its groups, or takes its gradient out of theirs.
struct MergePass {
  Grid pass;
  PassMask mask;
  Grid merged;
  bool backward;

  [[nodiscard]] int count() const { return pass.rows() * pass.quads(); }
  NVC_INLINE void operator()(int index) const {
    const int row = index / pass.quads();
    const int c = index % pass.quads() * 4;
    const Place at = pass.place(row);
    const int merged_channel = mask.groups[phase_of(at.x, at.y)] * pass.channels + c;
    if (backward) {
      pass.store(row, c, merged.load(row, merged_channel));
    } else {
      merged.store(row, merged_channel, pass.load(row, c));
    }
  }
};

}  // namespace nvc::train
