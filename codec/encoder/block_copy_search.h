// The hash search for intra block copy: finds the cells of a keyframe that repeat something earlier in it
// exactly.
#pragma once

#include <optional>

#include "codec/syntax/block_map.h"
#include "kernels/motion/field.h"

namespace nvc {

struct BlockCopies {
  std::vector<MotionCell> field;  // for apply_block_copies
  // For each cell: how many cells show its samples in the end. It is 0 if the cell repeats others, or is
  // flat.
  std::vector<float> uses;
};

// The picture is in host memory, and the step in 8-bit values. There is no result if too little repeats,
// which is known quickly for pictures from a camera.
[[nodiscard]] std::optional<BlockCopies> find_block_copies(const PictureView& picture, float step);

// Makes the picture its base layer, in which the repeating cells are flat.
void flatten_copied_cells(const BlockCopies& copies, const PictureView& picture);

// Gives finer steps to the blocks of the base layer that are used often.
void favour_copy_sources(const BlockCopies& copies, const PictureView& picture, int& qp_code, BlockMap& map);

}  // namespace nvc
