// From a quality and a frame's importance to its QPs.
#pragma once

#include "codec/encoder/source_frame.h"
#include "codec/syntax/block_map.h"

namespace nvc {

struct QpChoice {
  int qp_code = 0;
  BlockMap map;
};

// By the frame's importance, if that was measured.
[[nodiscard]] QpChoice choose_qps(int base, const SourceFrame& frame);

// Of a frame that has its statistics and importance.
[[nodiscard]] std::vector<TplBlock> tpl_blocks_of(const SourceFrame& frame);

}  // namespace nvc
