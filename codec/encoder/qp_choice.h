// From a quality and a frame's TPL weights to its QPs.
#pragma once

#include "codec/encoder/source_frame.h"
#include "codec/syntax/block_map.h"

namespace nvc {

struct QpChoice {
  int qp_code = 0;
  BlockMap map;
};

// By the frame's TPL weights, or without them by its temporal layer.
[[nodiscard]] QpChoice choose_qps(int base, const SourceFrame& frame);

// Of a frame that has its statistics and TPL weights. `stretch` multiplies what others inherit.
[[nodiscard]] std::vector<TplBlock> tpl_blocks_of(const SourceFrame& frame, float stretch = 1);

}  // namespace nvc
