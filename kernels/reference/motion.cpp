#include <cstdlib>
#include <initializer_list>

#include "kernels/reference/install.h"
#include "kernels/reference/motion_loops.h"

namespace nvc::reference {
namespace {

// Patches never straddle tiles, so those of chroma start outside the plane.
template <class Filter>
void compensate_patch(const CompensateArgs& args, int picture, bool l1_side, int plane, int left, int top) {
  constexpr int kCell = Filter::kCell;
  const int x_in_tiles = left + kCell / 2;
  const int y_in_tiles = top + kCell / 2;
  Patch sums{};
  for_each_displacement(args, picture, l1_side, x_in_tiles / kCell, y_in_tiles / kCell,
                        [&](const Displacement& moved, unsigned corners) {
                          const Patch prediction = predict_patch<Filter>(
                              plane_of(moved.in_l1 ? args.l1 : args.l0, picture, plane), left, top, moved);
                          for (int y = 0; y < kPatch; ++y) {
                            for (int x = 0; x < kPatch; ++x)
                              sums.at[y][x] += corner_weights<Filter>(corners, x_in_tiles % kCell + x,
                                                                      y_in_tiles % kCell + y) *
                                               prediction.at[y][x];
                          }
                        });
  const SamplePlane out = plane_of(l1_side ? args.from_l1 : args.from_l0, picture, plane);
  for (int y = maximum(0, -top); y < minimum(kPatch, out.height - top); ++y) {
    for (int x = maximum(0, -left); x < minimum(kPatch, out.width - left); ++x)
      out.clamped_row(top + y)[left + x] =
          static_cast<Sample>(rounding_shift(sums.at[y][x], kOverlapBits<Filter>));
  }
}

template <class Filter>
void compensate_plane(Queue& queue, const CompensateArgs& args, int plane) {
  constexpr int kOverhang = Filter::kCell / 2 % kPatch;
  const int rows = ceil_div(args.l0.plane_height(plane) + kOverhang, kPatch);
  parallel_for(queue, args.count * rows, [&](int task) {
    for (const bool l1_side : {false, true}) {
      for (int left = -kOverhang; left < args.l0.plane_width(plane); left += kPatch)
        compensate_patch<Filter>(args, task / rows, l1_side, plane, left, task % rows * kPatch - kOverhang);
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

  [[nodiscard]] int distortion(MotionKey key, bool /*wanted*/) const {
    const MotionCell cell = cell_of(key);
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
    return transformed_rows_distortion(residual, cost);
  }
};

// The smaller nodes must have been marked.
void mark_if_leaf(const TreeField& field, int x, int y, int size) {
  for (int child = 0; size > 1 && child < 4; ++child) {
    if (!field.is_leaf_of(x + child % 2 * size / 2, y + child / 2 * size / 2, size / 2, field.key(x, y)))
      return;
  }
  const TreeNode node(field, x, y, size);
  for (int row = y; row < y + node.height; ++row) {
    for (int column = x; column < x + node.width; ++column)
      field.leaf_sizes[field.index(column, row)] = static_cast<std::uint8_t>(size);
  }
}

void update_tree(Queue& queue, const RdRefineArgs& args) {
  for_each_position(queue, args.roots(), [&](int column, int row) {
    const TreeNode root(args.field, column * kRootCells, row * kRootCells, kRootCells);
    const auto for_each_node = [&](int size, const auto& body) {
      for (int y = root.y; y < root.y + root.height; y += size) {
        for (int x = root.x; x < root.x + root.width; x += size) body(x, y);
      }
    };
    bool changed = false;
    for_each_node(1, [&](int x, int y) { changed = apply_choice(args, x, y) || changed; });
    for (int size = 1; changed && size <= kRootCells; size *= 2)
      for_each_node(size, [&](int x, int y) { mark_if_leaf(args.field, x, y, size); });
  });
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
