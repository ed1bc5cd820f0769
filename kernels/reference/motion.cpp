#include <cstdlib>
#include <initializer_list>

#include "kernels/reference/install.h"
#include "kernels/reference/motion_loops.h"

namespace nvc::reference {
namespace {

template <class Filter>
void compensate_plane(Queue& queue, const CompensateArgs& args, int plane) {
  const int columns = patches_along<Filter>(args.l0.plane_width(plane));
  const int rows = patches_along<Filter>(args.l0.plane_height(plane));
  parallel_for(queue, args.count * rows, [&](int task) {
    for (const bool l1_side : {false, true}) {
      for (int column = 0; column < columns; ++column) {
        compensate_patch<Filter>(args, {task / rows, l1_side, plane, column, task % rows});
      }
    }
  });
}

void compensate(Queue& queue, const CompensateArgs& args) {
  compensate_plane<LumaFilter>(queue, args, 0);
  compensate_plane<ChromaFilter>(queue, args, 1);
  compensate_plane<ChromaFilter>(queue, args, 2);
}

void interpolate(Queue& queue, const InterpolateArgs& args) {
  const int rows = args.planes.rows() / kPatch;
  for_each_plane_row(queue, args.batch, kSearchRoles, rows, [&](int picture, SearchRole role, int row) {
    for (int fraction_x = 0; fraction_x < 4; ++fraction_x) {
      for (int x = -kSearchBorder; x < args.planes.width + kSearchBorder; x += kPatch) {
        interpolate_patch(args, {picture, role, x, row * kPatch - kSearchBorder}, fraction_x);
      }
    }
  });
}

void shrink(Queue& queue, const ShrinkArgs& args) {
  const int rows = args.smaller.rows();
  for_each_plane_row(queue, args.batch, kSearchRoles, rows, [&](int picture, SearchRole role, int row) {
    shrink_run(args, {picture, role, -kSearchBorder, row - kSearchBorder},
               args.smaller.width + kSearchBorder);
  });
}

struct Matcher : SingleLane {
  static int absolute_difference(const std::uint8_t* a, const std::uint8_t* b, int stride) {
    int sum = 0;
    for (int y = 0; y < kProposalBlock; ++y, a += stride, b += stride) {
      for (int x = 0; x < kProposalBlock; ++x) sum += std::abs(a[x] - b[x]);
    }
    return sum;
  }
};

void inherit(Queue& queue, const InheritArgs& args) {
  parallel_for(queue, args.batch.count, [&](int picture) {
    for (int row = 0; row < args.blocks.rows; ++row) {
      for (int column = 0; column < args.blocks.columns; ++column)
        inherit_block(args, {picture, column, row});
    }
  });
}

class Meter : public LoneBlock {
 public:
  using LoneBlock::LoneBlock;

  [[nodiscard]] int distortion(const MotionCell& cell, bool /*wanted*/) const {
    int sum = 0;
    for (int y = top; y < bottom; y += kPatch) {
      for (int x = left; x < right; x += kPatch)
        sum += patch_distortion(source(x, y), prediction(cell, false, x, y), prediction(cell, true, x, y));
    }
    return sum;
  }

 private:
  // With a derived origin, it only holds to the end of its cell.
  [[nodiscard]] const std::uint8_t* prediction(const MotionCell& cell, bool l1_side, int x, int y) const {
    const MotionCell own = args.derived.resolved(cell, cell_index(args.planes, x, y));
    return PredictionWindows(args.planes, picture, own, l1_side).at(args.planes, x, y);
  }

  [[nodiscard]] int patch_distortion(const std::uint8_t* own, const std::uint8_t* first,
                                     const std::uint8_t* second) const {
    Patch residual;
    const int stride = args.planes.stride();
    for (auto& row : residual.at) {
      for (int x = 0; x < kPatch; ++x) row[x] = first[x] + second[x] - 2 * own[x];
      hadamard(row[0], row[1], row[2], row[3]);
      own += stride;
      first += stride;
      second += stride;
    }
    return transformed_rows_distortion(residual, gain);
  }
};

void update_tree(Queue& queue, const RdRefineArgs& args) {
  for_each_position(queue, args.roots(), [&](int x, int y) { update_root(args, x, y); });
}

}  // namespace

void install_motion(KernelTable& table) {
  table.motion = {.compensate = compensate};
  table.search = {.interpolate = interpolate,
                  .shrink = shrink,
                  .propose = propose_on_cpu<Matcher>,
                  .inherit = inherit,
                  .refine = refine_on_cpu<Meter>,
                  .rd_refine = rd_refine_on_cpu<PatchError>,
                  .update_tree = update_tree};
}

}  // namespace nvc::reference
