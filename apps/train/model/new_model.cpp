#include "apps/train/model/new_model.h"

#include <algorithm>
#include <numbers>
#include <random>

#include "apps/train/model/graph_builder.h"
#include "apps/train/model/tables.h"
#include "apps/train/model/weights.h"
#include "kernels/picture/arithmetic.h"

namespace nvc::train {
namespace {

// The samples under one position of the latent: four cells.
constexpr int kBlockSamples = 4 * kCellChannels;

// A weight's standard deviation, times the root of its layer's depth.
float gain_of(const std::string& name) {
  if (name.ends_with(".project") || name.ends_with(".mix_out")) return 0.1F;
  static const std::map<std::string, float> gains = {
      {"context_in", 0.5F}, {"y", 0.02F},        {"z", 0.5F},       {"hyper_prior", 0.05F},
      {"hyper_up", 0.5F},   {"prior_up", 0.5F},  {"known", 0.3F},   {"heads", 0.05F},
      {"dec_in", 0.7F},     {"residual", 0.02F}, {"gates", 0.005F}, {"condition", 0.3F},
      {"y1", 0.02F},        {"draft", 0.02F}};
  const auto found =
      std::ranges::find_if(gains, [&](const auto& gain) { return has_part(name, gain.first); });
  return found == gains.end() ? 1 : found->second;
}

struct Wave {
  int plane;
  int down;
  int across;

  // Chroma has less detail than its size suggests.
  [[nodiscard]] double frequency() const { return std::hypot(down, across) * (plane == 0 ? 1 : 3); }

  // Calls set(channel of the four cells, value) for each sample of the DCT's basis function.
  template <class Set>
  void trace(const Set& set) const {
    const int side = cell_side(plane);
    const auto along = [&](int number, int at) {
      return std::cos(std::numbers::pi * number * (at + 0.5) / (2 * side)) *
             std::sqrt((number == 0 ? 0.5 : 1) / side);
    };
    for (int y = 0; y < 2 * side; ++y) {
      for (int x = 0; x < 2 * side; ++x) {
        set(phase_of(x / side, y / side) * kCellChannels + first_cell_channel(plane) + y % side * side +
                x % side,
            static_cast<float>(along(down, y) * along(across, x)));
      }
    }
  }
};

// The lowest frequencies, band by band, dealt out to each band's groups in turn.
void set_transforms(const WeightLayout& layout, const GraphSizes& sizes, std::vector<float>& values) {
  std::vector<Wave> waves;
  for (int plane = 0; plane < 3; ++plane) {
    const int side = 2 * cell_side(plane);
    for (int i = 0; i < side * side; ++i) waves.push_back({plane, i / side, i % side});
  }
  std::stable_sort(waves.begin(), waves.end(),
                   [](const Wave& a, const Wave& b) { return a.frequency() < b.frequency(); });
  const Parameter& inverse = layout.at(sizes.trunk_prefix() + "synthesis.weights");
  int first = 0;
  for (std::size_t band = 0; band < sizes.bands.size(); ++band) {
    const auto [channels, passes] = sizes.bands[band];
    float* analysis =
        values.data() + layout.at(sizes.trunk_prefix() + "analysis" + band_suffix(band) + ".weights").offset;
    float* synthesis = values.data() + inverse.offset + first;
    for (int rank = 0; rank < channels; ++rank) {
      const int channel = rank % passes * (channels / passes) + rank / passes;
      waves[first + rank].trace([&](int sample, float value) {
        analysis[channel * kBlockSamples + sample] = synthesis[sample * inverse.columns + channel] = value;
      });
    }
    first += channels;
  }
}

// A cell's channel, as the quarter that it lies in and its place among that quarter's 24 samples.
std::pair<int, int> in_quarter(int channel) {
  const int plane = channel < first_cell_channel(1) ? 0 : (channel < first_cell_channel(2) ? 1 : 2);
  const int half = cell_side(plane) / 2;
  const int x = (channel - first_cell_channel(plane)) % (2 * half);
  const int y = (channel - first_cell_channel(plane)) / (2 * half);
  return {phase_of(x / half, y / half), first_cell_channel(plane) / 4 + y % half * half + x % half};
}

// A stage at 1/4 size starts by seeing each quarter of a cell alike, as after a pixel shuffle.
void tie_quarters(const Parameter& entry, std::span<float> weights) {
  const std::vector<float> random(weights.begin(), weights.end());
  const int outputs = entry.rows / 4;
  int first = 0;
  for (const Parameter::Piece& piece : entry.pieces) {
    for (int at = 0; piece.columns == kCellChannels && at < entry.rows * kCellChannels; ++at) {
      const int row = at / kCellChannels;
      const auto [quarter, place] = in_quarter(at % kCellChannels);
      weights[row * entry.columns + first + at % kCellChannels] =
          quarter == row / outputs ? 2 * random[row % outputs * entry.columns + first + place] : 0;
    }
    first += piece.columns;
  }
}

}  // namespace

Model new_model(const Architecture& architecture, std::uint32_t seed) {
  Model model{.graphs = build_graphs(architecture)};
  const WeightLayout layout(model.layers(), architecture.condition, architecture.condition_count());
  std::vector<float> values(layout.size());
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  for (const auto& [name, parameter] : layout.parameters()) {
    const std::span<float> own(values.data() + parameter.offset, parameter.size());
    if (name.ends_with(".depthwise") || name.ends_with(".depthwise.weights")) {
      constexpr int kCentreTap = 4;
      for (int i = 0; i < parameter.size(); ++i)
        own[i] = 0.15F * normal(random) + (9 * i / parameter.size() == kCentreTap ? 0.7F : 0);
    } else if (parameter.kind == ParameterKind::kInt8Matrix ||
               parameter.kind == ParameterKind::kFloatMatrix) {
      const int depth = parameter.kind == ParameterKind::kInt8Matrix ? parameter.columns : parameter.rows;
      const float deviation = gain_of(name) / std::sqrt(static_cast<float>(depth));
      for (float& value : own) value = deviation * normal(random);
      if (has_part(name, "enc4_in") || has_part(name, "dec4_in")) tie_quarters(parameter, own);
    }
  }
  for (const GraphSizes& sizes : architecture.graphs) set_transforms(layout, sizes, values);
  layout.write(values, model);
  add_tables(model);
  check_model(model);
  return model;
}

}  // namespace nvc::train
