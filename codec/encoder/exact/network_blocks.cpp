#include "codec/encoder/exact/network_blocks.h"

#include "codec/encoder/bit_price.h"
#include "codec/encoder/exact/transform_cost.h"
#include "kernels/picture/kernels.h"

namespace nvc {
namespace {

int step_block_at(const ExactMap& map, int block) {
  constexpr int kRatio = kStepBlock / kExactBlock;
  return block / map.columns / kRatio * ceil_div(map.columns, kRatio) + block % map.columns / kRatio;
}

float block_error(const ExactSources& sources, const HostPlanes& decoded, const ExactMap& map, int block) {
  std::int64_t sum = 0;
  for (std::size_t index = 0; index < decoded.size(); ++index)
    sum += squared_error(decoded[index], sources.own()[index], {decoded[index], map, block});
  // Three full planes count as much as 4:2:0's do.
  return static_cast<float>(sum) * (decoded.size() > 1 && decoded[1].shift_x == 0 ? 0.5F : 1);
}

}  // namespace

std::vector<std::uint8_t> unneeded_blocks(const ExactMap& map) {
  std::vector<std::uint8_t> flags(step_block_at(map, map.columns * map.rows - 1) + 1, 1);
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    if (map.blocks[block].mode == ExactMode::kNetwork) flags[step_block_at(map, block)] = 0;
  }
  return flags;
}

void align_with_networks(ExactMap& map) {
  std::vector<int> lead(unneeded_blocks(map).size());
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    const ExactMode mode = map.blocks[block].mode;
    lead[step_block_at(map, block)] += mode == ExactMode::kNetwork ? 1 : mode == ExactMode::kPalette ? -1 : 0;
  }
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    ExactBlock& own = map.blocks[block];
    if (own.mode == ExactMode::kCopy) continue;
    own.mode = lead[step_block_at(map, block)] > 0 ? ExactMode::kNetwork : ExactMode::kPalette;
  }
}

void leave_costly_blocks(const ExactSources& sources, const PaletteTrial& trial, float step, ExactMap& map) {
  // What the palette model learns serves later blocks too, so most of its bits do not count. Both shares are
  // tuned on recordings.
  constexpr float kPaletteShare = 0.35F;
  constexpr float kTransformShare = 0.7F;
  // For its motion and its flags, and for a frame's having networks at all.
  constexpr float kBlockBits = 10;
  constexpr float kFrameBits = 400;
  step *= static_cast<float>(1 << (sources.own()[0].bit_depth - 8));
  std::vector<float> savings(unneeded_blocks(map).size(), -kBlockBits);
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    if (map.blocks[block].mode != ExactMode::kPalette) continue;
    savings[step_block_at(map, block)] +=
        kPaletteShare * static_cast<float>(trial.spent[block]) / 16 +
        block_error(sources, trial.decoded, map, block) / (kErrorPerBit * step * step) -
        kTransformShare * transform_cost(sources, map, block, step);
  }
  float total = 0;
  for (const float saving : savings) total += maximum(saving, 0.0F);
  if (map.count(ExactMode::kNetwork) == 0 && total < kFrameBits) return;
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    if (map.blocks[block].mode == ExactMode::kPalette && savings[step_block_at(map, block)] > 0)
      map.blocks[block].mode = ExactMode::kNetwork;
  }
}

void leave_soft_blocks(const ExactSources& sources, ExactMap& map) {
  const HostPlane& alpha = sources.own()[0];
  std::vector<std::uint8_t> is_soft(unneeded_blocks(map).size(), 1);
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    const BlockArea area(alpha, map, block);
    std::uint8_t& soft = is_soft[step_block_at(map, block)];
    for (int at = 0; at < area.width * area.height && soft != 0; ++at)
      soft = sources.must_keep(alpha.at(area.x + at % area.width, area.y + at / area.width)) ? 0 : 1;
  }
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    if (map.blocks[block].mode == ExactMode::kPalette && is_soft[step_block_at(map, block)] != 0)
      map.blocks[block] = {ExactMode::kNetwork};
  }
}

}  // namespace nvc
