// From latents to symbols and back, one masked pass at a time.
#pragma once

#include "kernels/gemm/tensor_view.h"

namespace nvc {

class Queue;

constexpr int kMaxSymbol = 32767;

// A symbol's scale index names its frequency table. A skipped symbol is zero and is not coded.
constexpr int kMaxScaleIndexes = 255;
constexpr std::uint8_t kSkipped = 255;

// The network's raw scale, offset and clamped, picks an entry of the scale table by its float bits:
// 256 entries to each of 9 octaves.
constexpr int kScaleTableSize = 9 * 256;
constexpr std::int32_t kScaleKeyBase = 0x3F800000;
constexpr int kScaleKeyShift = 15;

template <class T>
NVC_INLINE T scale_key(T raw_scale) {
  return clamp_float(raw_scale + 5.0F, 1, 511);
}

// What the encoder counts in a pass.
struct PassTally {
  std::uint32_t hidden_energy;  // of the large symbols that skipping would lose
  std::uint32_t nonzero;
};

// Losing a one saves more than it costs, so it does not count. The cap keeps the sum in 32 bits.
NVC_INLINE std::uint32_t hidden_energy_of(int symbol) {
  const int energy = symbol * symbol;
  return energy > 1 ? minimum(energy, 25) : 0;
}

// The encoder codes every symbol of a pass in which the model is surprised.
NVC_INLINE bool may_skip(const PassTally& tally, std::ptrdiff_t symbol_count) {
  return tally.hidden_energy <= 8 + symbol_count / 8192;
}

// The group of a latent's channels that a pass covers at each phase of the grid.
struct PassMask {
  std::uint8_t groups[4] = {};
};

struct LatentPass {
  TensorView parameters;  // float: a mean for each of the pass's channels, then a raw scale for each
  const std::uint8_t* scale_table = nullptr;
  int skip_below = 0;  // a scale index
  std::uint8_t* indexes = nullptr;
  std::int16_t* symbols = nullptr;

  [[nodiscard]] NVC_INLINE int channels() const { return parameters.channels / 2; }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t size() const { return parameters.size() / 2; }
  [[nodiscard]] NVC_INLINE const float* means(int position) const {
    return parameters.floats() + row_offset(position, parameters.channels);
  }
  [[nodiscard]] NVC_INLINE const float* raw_scales(int position) const {
    return means(position) + channels();
  }
  [[nodiscard]] NVC_INLINE std::uint8_t scale_index(float raw_scale) const {
    return scale_table[(reinterpret_bits<std::int32_t>(scale_key(raw_scale)) - kScaleKeyBase) >>
                       kScaleKeyShift];
  }
  [[nodiscard]] NVC_INLINE std::uint8_t skipped_or(std::uint8_t index) const {
    return index < skip_below ? kSkipped : index;
  }
};

NVC_INLINE std::int16_t quantise_latent(float value, float mean) {
  return static_cast<std::int16_t>(round_to_int(clamp_float(value - mean, -kMaxSymbol, kMaxSymbol)));
}

struct QuantiseArgs {
  LatentPass pass;
  TensorView latent;  // float, with all groups
  PassMask mask;
  PassTally* tally = nullptr;  // zero at first

  [[nodiscard]] NVC_INLINE const float* values(int x, int y) const {
    return latent.floats() + latent.index(x, y) + row_offset(mask.groups[phase_of(x, y)], pass.channels());
  }
};

struct RestoreArgs {
  LatentPass pass;
  TensorView values;      // float: symbol + mean
  TensorView magnitudes;  // bf16: |symbol|
};

constexpr int kMaxPasses = 4;

// Puts the passes' float values back into their groups. Together the masks cover each group once.
struct MergeArgs {
  const float* passes[kMaxPasses] = {};
  PassMask masks[kMaxPasses];
  int pass_count = 0;
  TensorView output;
};

struct LatentKernels {
  // Decoder: sets the scale indexes, with skips, and clears the symbols.
  void (*build_indexes)(Queue&, const LatentPass&);
  // Encoder: sets the scale indexes and symbols, with skips if may_skip(), and tallies them before skipping.
  void (*quantise)(Queue&, const QuantiseArgs&);
  void (*restore)(Queue&, const RestoreArgs&);
  void (*merge)(Queue&, const MergeArgs&);
};

}  // namespace nvc
