// The kernels that only an encoder runs. Their results are the same on every device.
//
// The motion search's, which codec/encoder/motion_search.h strings together, work on `count` equally sized
// pictures whose arrays lie back to back.
#pragma once

#include "kernels/motion/field.h"
#include "kernels/picture/view.h"
#include "kernels/search/planes.h"

namespace nvc {

class Queue;

struct SearchSettings {
  float step = 1;                   // of the quantiser, in 8-bit sample values
  std::int32_t two_references = 0;  // if zero, L1 is never read
};

// The pictures of one search.
struct SearchBatch {
  int count = 1;
  SearchSettings shared;
  const SearchSettings* individual = nullptr;  // if set, `count` of them, used in place of `shared`

  [[nodiscard]] NVC_INLINE SearchSettings settings(int picture) const {
    return individual != nullptr ? individual[picture] : shared;
  }
};

// Fills full-size planes: the source's luma, and all quarter-pel phases of the references'.
struct InterpolateArgs {
  SearchBatch batch;
  PictureView source;
  PictureView l0;
  PictureView l1;
  SearchPlanes planes;
};

// Averages squares of four into the next level of the pyramid.
struct ShrinkArgs {
  SearchBatch batch;
  SearchPlanes larger;
  SearchPlanes smaller;
};

// In whole samples of a pyramid level.
struct alignas(4) Proposal {
  std::int16_t x = 0;
  std::int16_t y = 0;
};

constexpr int kProposalBlock = 8;
constexpr int kMaxProposalRadius = 15;

// Matches the 8x8 blocks of one pyramid level. A picture's proposals are a raster for L0, then one for L1.
struct ProposeArgs {
  SearchBatch batch;
  SearchPlanes planes;
  const Proposal* parents;  // of the next smaller level, or null
  int radius;               // searched in full around the best parent
  Proposal* proposals;
};

constexpr int kLargestMotionBlock = 64;

// A raster of blocks for each picture. Those at the right and bottom may overhang.
struct BlockField {
  MotionCell* cells = nullptr;
  int columns = 0;
  int rows = 0;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t index(int picture, int column, int row) const {
    return row_offset(row_offset(picture, rows) + row, columns) + column;
  }
  [[nodiscard]] NVC_INLINE MotionCell& at(int picture, int column, int row) const {
    return cells[index(picture, column, row)];
  }
};

// Starts each block from its parent of twice the size, or still if `parents` has no cells.
struct InheritArgs {
  SearchBatch batch;
  BlockField parents;
  BlockField blocks;
};

// What a block remembers from its last pass.
struct BlockState {
  std::int32_t distortion;
  std::int32_t changed;
};

// Improves the blocks on one colour of a checkerboard, against their neighbours on the other.
struct RefineArgs {
  SearchBatch batch;
  SearchPlanes planes;
  const Proposal* proposals;  // of the half-size level, or null
  BlockField parents;
  BlockField blocks;
  BlockState* states;      // one for each block
  std::byte* memos;        // `memo_bytes` for each of the largest blocks, whose first pass begins a search
  int block_size;          // 8, 16, 32 or 64
  int parity;              // of column + row
  int reach;               // the first stride in quarter pels, halved down to 1; 0 only tries neighbours
  int rate_weight;         // 256 is neutral
  int lasting_sixteenths;  // of a block's distortion, that steps are not expected to remove
  bool first_pass;         // `states` holds nothing yet
  bool skip_settled;       // the last pass tried all that this one would, unless something changed
  // Only a single picture may have these.
  const MotionCell* hints = nullptr;  // another search's blocks of this size
  DerivedFields derived;
};

// One picture's field, as the leaves of its quadtrees.
struct TreeField {
  MotionKey* keys = nullptr;
  std::uint8_t* leaf_sizes = nullptr;  // in cells, of the leaf that each cell lies in
  int columns = 0;
  int rows = 0;

  [[nodiscard]] NVC_INLINE int index(int x, int y) const { return y * columns + x; }
  [[nodiscard]] NVC_INLINE bool contains(int x, int y) const {
    return x >= 0 && y >= 0 && x < columns && y < rows;
  }
  [[nodiscard]] NVC_INLINE MotionKey key(int x, int y) const {
    return contains(x, y) ? keys[index(x, y)] : kNoKey;
  }
  // Also true of a node outside the field.
  [[nodiscard]] NVC_INLINE bool is_leaf_of(int x, int y, int size, MotionKey wanted) const {
    return !contains(x, y) || (leaf_sizes[index(x, y)] >= size && keys[index(x, y)] == wanted);
  }
};

// RD refinement of vectors. `rd_refine` chooses for the nodes of one size and colour, which lie too far apart
// to share samples. `update_tree` then applies the choices, and brings `field` up to date with `cells`.
struct RdRefineArgs {
  SearchPlanes planes;
  MotionCell* cells = nullptr;
  TreeField field;
  MotionKey* choices = nullptr;  // at each node's first cell; kNoKey keeps it
  float step = 1;
  bool two_references = false;
  int size = 0;     // in cells; 0 for the first update
  int colour = 0;   // the place in a square of four nodes
  int strides = 0;  // how many lengths of step to try, halving down to a quarter pel
  DerivedFields derived;

  [[nodiscard]] NVC_INLINE CellGrid nodes() const {
    return {ceil_div(field.columns, 2 * size), ceil_div(field.rows, 2 * size)};
  }
  [[nodiscard]] NVC_INLINE CellGrid roots() const {
    return {ceil_div(field.columns, kRootCells), ceil_div(field.rows, kRootCells)};
  }
};

struct SearchKernels {
  void (*interpolate)(Queue&, const InterpolateArgs&);
  void (*shrink)(Queue&, const ShrinkArgs&);
  void (*propose)(Queue&, const ProposeArgs&);
  void (*inherit)(Queue&, const InheritArgs&);
  void (*refine)(Queue&, const RefineArgs&);
  void (*rd_refine)(Queue&, const RdRefineArgs&);
  void (*update_tree)(Queue&, const RdRefineArgs&);
  std::size_t memo_bytes = 0;  // in which `refine` may keep what it has measured
};

// In headers of their own, so that only their users compile their arithmetic.
struct MeasureArgs;
struct TplScatterArgs;
struct TplGatherArgs;
struct UncodedResidualArgs;
struct CorrectArgs;
struct CodedEnergyArgs;
struct CodingGainArgs;
struct GlobalFlowArgs;
struct BlendPaddingArgs;
struct ExtendFieldArgs;

struct AnalysisKernels {
  void (*measure)(Queue&, const MeasureArgs&);
  void (*scatter)(Queue&, const TplScatterArgs&);
  void (*gather)(Queue&, const TplGatherArgs&);
  void (*uncoded_residual)(Queue&, const UncodedResidualArgs&);
  void (*correct)(Queue&, const CorrectArgs&);
  void (*coded_energy)(Queue&, const CodedEnergyArgs&);
  void (*coding_gain)(Queue&, const CodingGainArgs&);
  void (*global_flow)(Queue&, const GlobalFlowArgs&);
  void (*blend_padding)(Queue&, const BlendPaddingArgs&);
  void (*extend_field)(Queue&, const ExtendFieldArgs&);
};

}  // namespace nvc
