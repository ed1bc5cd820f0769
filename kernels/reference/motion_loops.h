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

// What the Meters of CPUs share: a block that decides alone, and the part of it that lies in the picture.
struct LoneBlock {
  const RefineArgs& args;
  int picture;
  int left;
  int top;
  int right;
  int bottom;
  ColumnCost cost;

  NVC_INLINE LoneBlock(const RefineArgs& pass, const BlockPlace& block)
      : args(pass),
        picture(block.picture),
        left(block.column * pass.block_size),
        top(block.row * pass.block_size),
        right(minimum(left + pass.block_size, pass.planes.width)),
        bottom(minimum(top + pass.block_size, pass.planes.height)),
        cost(pass.batch.settings(picture).step, 2) {}

  static NVC_INLINE bool any(bool condition) { return condition; }

  [[nodiscard]] NVC_INLINE const std::uint8_t* source(int x, int y) const {
    return args.planes.origin(picture, SearchRole::kSource) + args.planes.window(x, y);
  }
};

// A Meter is made from the arguments and a block's place, and has what BlockRefinement needs. One thread
// takes all that lies in a largest block, so that its memo needs no lock.
template <class Meter>
void refine_on_cpu(Queue& queue, const RefineArgs& args) {
  constexpr int kTaskWidth = 8 * kLargestMotionBlock;
  const int columns = kTaskWidth / args.block_size;
  const int rows = kLargestMotionBlock / args.block_size;
  const int across = ceil_div(args.blocks.columns, columns);
  const int down = ceil_div(args.blocks.rows, rows);
  parallel_for(queue, args.batch.count * down * across, [&](int task) {
    const int left = task % across * columns;
    const int top = task / across % down * rows;
    for (int row = top; row < minimum(top + rows, args.blocks.rows); ++row) {
      for (int column = left + checkerboard_column(args, 0, row);
           column < minimum(left + columns, args.blocks.columns); column += 2) {
        const BlockPlace block{task / across / down, column, row};
        BlockRefinement refinement(args, block);
        if (refinement.is_open()) refinement.run(Meter(args, block));
        refinement.store();
      }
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
