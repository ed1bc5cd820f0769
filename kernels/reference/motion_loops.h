// How the scalar and SIMD motion searches walk their blocks.
#pragma once

#include "kernels/runtime/parallel.h"
#include "kernels/search/rd_refinement.h"

namespace nvc {

// What BlockMatch needs of a team, less the difference, when one thread does all the work.
struct SingleLane {
  static constexpr int kLanes = 1;
  static NVC_INLINE int lane() { return 0; }
  static NVC_INLINE int least(int value) { return value; }
  static NVC_INLINE int sum(int value) { return value; }
};

// Calls body(picture, role, row) for the planes that are searched, in the first `roles` roles.
template <class Body>
NVC_INLINE void for_each_plane_row(Queue& queue, const SearchBatch& batch, int roles, int rows,
                                   const Body& body) {
  parallel_for(queue, batch.count * roles * rows, [&](int task) {
    const int picture = task / rows / roles;
    const auto role = static_cast<SearchRole>(task / rows % roles);
    if (searches(batch, picture, role)) body(picture, role, task % rows);
  });
}

template <class Team>
void propose_on_cpu(Queue& queue, const ProposeArgs& args) {
  const int rows = proposals_along(args.planes.height);
  for_each_plane_row(queue, args.batch, 2, rows, [&](int picture, SearchRole role, int row) {
    for (int column = 0; column < proposals_along(args.planes.width); ++column) {
      BlockMatch<Team>(args, {picture, role, column, row}).run();
    }
  });
}

// The part of a block that lies in the picture.
struct BlockArea {
  int picture;
  int left;
  int top;
  int right;
  int bottom;
  float gain;
};

struct PredictionPair {
  const std::uint8_t* first;
  const std::uint8_t* second;
};

// The two predictions of a block whose cells all have the same vectors.
struct UniformPrediction {
  static constexpr bool kVaries = false;
  const SearchPlanes& planes;
  PredictionWindows first;
  PredictionWindows second;

  NVC_INLINE UniformPrediction(const SearchPlanes& searched, int picture, const MotionCell& cell)
      : planes(searched), first(planes, picture, cell, false), second(planes, picture, cell, true) {}

  [[nodiscard]] NVC_INLINE PredictionPair at(int x, int y) const {
    return {first.at(planes, x, y), second.at(planes, x, y)};
  }
};

// And of one that follows a derived field. A result only holds to the end of its cell.
struct DerivedPrediction {
  static constexpr bool kVaries = true;
  const RefineArgs& args;
  MotionCell cell;

  [[nodiscard]] NVC_INLINE PredictionPair at(int x, int y) const {
    return UniformPrediction(args.planes, 0, args.derived.resolved(cell, cell_index(args.planes, x, y)))
        .at(x, y);
  }
};

// A Meter is made from the planes and a BlockArea, and has the `distortion` of the mean of either of those.
// This gives it what BlockRefinement needs.
template <class Meter>
class LoneBlock {
 public:
  NVC_INLINE LoneBlock(const RefineArgs& args, const BlockPlace& block)
      : args_(args), picture_(block.picture), meter_(args.planes, area_of(args, block)) {}

  static NVC_INLINE bool any(bool condition) { return condition; }
  [[nodiscard]] NVC_INLINE int distortion(const MotionCell& cell, bool /*wanted*/) const {
    return cell.origin == MotionOrigin::kZero
               ? meter_.distortion(UniformPrediction(args_.planes, picture_, cell))
               : meter_.distortion(DerivedPrediction{args_, cell});
  }

 private:
  static NVC_INLINE BlockArea area_of(const RefineArgs& args, const BlockPlace& block) {
    const int left = block.column * args.block_size;
    const int top = block.row * args.block_size;
    return {block.picture,
            left,
            top,
            minimum(left + args.block_size, args.planes.width),
            minimum(top + args.block_size, args.planes.height),
            coefficient_gain(args.batch.settings(block.picture).step)};
  }

  const RefineArgs& args_;
  int picture_;
  Meter meter_;
};

template <class Meter>
void refine_on_cpu(Queue& queue, const RefineArgs& args) {
  parallel_for(queue, args.batch.count * args.blocks.rows, [&](int task) {
    const int row = task % args.blocks.rows;
    for (int column = checkerboard_column(args, 0, row); column < args.blocks.columns; column += 2) {
      const BlockPlace block{task / args.blocks.rows, column, row};
      BlockRefinement refinement(args, block);
      if (refinement.is_open()) refinement.run(LoneBlock<Meter>(args, block));
      refinement.store();
    }
  });
}

template <class Error>
void rd_refine_on_cpu(Queue& queue, const RdRefineArgs& args) {
  with_node_size(args.size, [&](auto size) {
    for_each_position(queue, args.nodes(),
                      [&](int x, int y) { rd_refine_node<Error, SingleLane, size>(args, x, y); });
  });
}

}  // namespace nvc
