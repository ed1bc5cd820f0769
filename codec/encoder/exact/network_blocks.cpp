#include "codec/encoder/exact/network_blocks.h"

#include "kernels/picture/kernels.h"

namespace nvc {
namespace {

int step_block_at(const ExactMap& map, int block) {
  constexpr int kRatio = kStepBlock / kExactBlock;
  return block / map.columns / kRatio * ceil_div(map.columns, kRatio) + block % map.columns / kRatio;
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
    own = lead[step_block_at(map, block)] > 0 ? ExactBlock{ExactMode::kNetwork}
                                              : ExactBlock{ExactMode::kPalette, own.vector};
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
