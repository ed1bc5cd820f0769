#include "codec/encoder/qp_choice.h"

#include <array>
#include <cmath>
#include <numeric>

#include "codec/encoder/bit_price.h"
#include "codec/encoder/encoder.h"
#include "codec/encoder/size_choice.h"
#include "nn/model.h"

namespace nvc {
namespace {

// Rounds halves up, and needs no library.
int nearest(float value) { return static_cast<int>(std::floor(value + 0.5F)); }

BlockMap map_around(float mean, const std::vector<TplBlock>& blocks, BlockMap map) {
  // A block's TPL weight is less certain than a frame's.
  constexpr float kTrust = 0.95F;
  for (int at = 0; at < std::ssize(blocks); ++at) {
    const float wanted = (mean - blocks[at].codes) * kTrust / kQpMapUnit;
    // Keeping a neighbour's value is nearly free.
    const int neighbour = at == 0 ? 0 : map.offsets[at - (at % map.columns > 0 ? 1 : map.columns)];
    map.offsets[at] = std::abs(wanted - static_cast<float>(neighbour)) < 1
                          ? neighbour
                          : clamped(nearest(wanted), -kMaxQpOffset, kMaxQpOffset);
  }
  return map;
}

}  // namespace

std::vector<TplBlock> tpl_blocks_of(const SourceFrame& frame, float stretch) {
  const PictureView& picture = frame.picture.view;
  const CellGrid grid = cell_grid(picture);
  std::vector<TplBlock> blocks(step_block_count(picture));
  for (int y = 0; y < grid.height; ++y) {
    for (int x = 0; x < grid.width; ++x) {
      const float bits = 8 + frame.estimated_bits(y * grid.width + x);
      TplBlock& block = blocks[step_block_of(picture, x, y)];
      block.codes += bits * (1 + stretch * frame.on_host.inherited.data<float>()[y * grid.width + x]);
      block.weight += bits;
    }
  }
  for (TplBlock& block : blocks) block.codes = tpl_qp_codes(block.codes / block.weight);
  return blocks;
}

QpChoice choose_qps(int base, const SourceFrame& frame) {
  // Frames in higher temporal layers are too small to pay for a map.
  constexpr int kHighestLayerWithMap = 3;
  base = base_for_size(base, frame.halved);
  const BlockMap flat(frame.picture.view.width, frame.picture.view.height);
  const std::vector<TplBlock>& blocks = frame.tpl_blocks;
  if (blocks.empty()) return {usual_qp_code(base, frame.plan), flat};
  TplBlock total;
  for (const TplBlock& block : blocks) {
    total.codes += block.codes * block.weight;
    total.weight += block.weight;
  }
  const float mean = total.codes / total.weight;
  return {maximum(0, base - nearest(mean)),
          frame.plan.layer > kHighestLayerWithMap ? flat : map_around(mean, blocks, flat)};
}

}  // namespace nvc
