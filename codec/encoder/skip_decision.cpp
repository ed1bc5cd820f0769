#include "codec/encoder/skip_decision.h"

#include <functional>
#include <numeric>

#include "codec/encoder/bit_price.h"

namespace nvc {

std::vector<float> block_sums(std::span<const float> cells, const PictureView& picture) {
  const CellGrid grid = cell_grid(picture);
  std::vector<float> sums(step_block_count(picture));
  for (int y = 0; y < grid.height; ++y) {
    for (int x = 0; x < grid.width; ++x) sums[step_block_of(picture, x, y)] += cells[y * grid.width + x];
  }
  return sums;
}

void choose_skips(std::span<const float> gains, const PictureView& picture, BlockMap& map) {
  // What a flag that differs from a neighbour's costs, and a map's framing.
  constexpr float kEdgeBits = 2;
  constexpr int kFramingBytes = 1;
  std::vector<float> savings = block_sums(gains, picture);
  for (float& saving : savings) saving /= -kErrorPerBit;

  BlockMap mixed = map;
  float saving = 0;
  for (int at = 0; at < std::ssize(savings); ++at) {
    const auto pull = [&](bool exists, int other) {
      return !exists ? 0 : (mixed.skips[other] != 0 ? kEdgeBits : -kEdgeBits);
    };
    if (savings[at] + pull(at % map.columns > 0, at - 1) + pull(at >= map.columns, at - map.columns) <= 0)
      continue;
    mixed.skips[at] = 1;
    saving += savings[at];
  }
  const auto bits = [](const BlockMap& coded) {
    return coded.is_needed() ? 8 * static_cast<float>(encode_block_map(coded).size() + kFramingBytes) : 0;
  };
  if (saving > 0) saving -= bits(mixed) - bits(map);

  // Skipping everything also saves the symbols.
  if (std::accumulate(savings.begin(), savings.end(), 0.0F) >= maximum(saving, 0.0F)) {
    std::fill(map.skips.begin(), map.skips.end(), 1);
  } else if (saving > 0) {
    map = std::move(mixed);
  }
}

void choose_active_blocks(std::span<const float> energies, const PictureView& picture, float least,
                          BlockMap& map) {
  // Beyond this share, packing the active blocks costs more bits than it saves time.
  constexpr double kMostCoded = 0.4;
  const std::vector<float> sums = block_sums(energies, picture);
  const auto is_coded = [&](float sum) { return sum > least; };
  const auto coded = static_cast<double>(std::ranges::count_if(sums, is_coded));
  if (coded > kMostCoded * static_cast<double>(sums.size())) return;
  std::ranges::transform(sums, map.skips.begin(), std::not_fn(is_coded));
  map.packed = !map.skips_all();
}

void choose_detail_blocks(std::span<const float> energies, const PictureView& picture, float share,
                          BlockMap& map) {
  const std::vector<float> sums = block_sums(energies, picture);
  float least = 8;  // in squared steps
  if (const auto most = static_cast<std::size_t>(share * static_cast<float>(sums.size())) + 1;
      most < sums.size()) {
    std::vector<float> ranked = sums;
    std::ranges::nth_element(ranked, ranked.begin() + static_cast<std::ptrdiff_t>(most), std::greater());
    least = maximum(least, ranked[most]);
  }
  std::ranges::transform(sums, map.skips.begin(), [&](float sum) { return sum <= least; });
  map.packed = map.skips_any() && !map.skips_all();
}

}  // namespace nvc
