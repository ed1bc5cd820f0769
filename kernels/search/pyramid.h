// The motion search's preparations, one small piece at a time: planes, their pyramid and its proposals.
#pragma once

#include "kernels/motion/filter.h"
#include "kernels/search/cost.h"
#include "kernels/search/kernels.h"

namespace nvc {

constexpr int kSampleToByteBits = kSampleBits - 8;

NVC_INLINE bool searches(const SearchBatch& batch, int picture, SearchRole role) {
  return role != SearchRole::kL1 || batch.settings(picture).two_references != 0;
}

NVC_INLINE SamplePlane luma_of(const InterpolateArgs& args, int picture, SearchRole role) {
  PictureView pictures = args.source;
  if (role == SearchRole::kL0) pictures.samples = args.l0.samples;
  if (role == SearchRole::kL1) pictures.samples = args.l1.samples;
  return plane_of(pictures, picture, 0);
}

NVC_INLINE void store_search_patch(const Patch& patch, std::uint8_t* to, int stride) {
  NVC_UNROLL
  for (int y = 0; y < kPatch; ++y) {
    auto* const row =
        static_cast<std::uint8_t*>(__builtin_assume_aligned(to + row_offset(y, stride), kPatch));
    std::uint8_t bytes[kPatch];
    for (int x = 0; x < kPatch; ++x) {
      bytes[x] = static_cast<std::uint8_t>(minimum(rounding_shift(patch.at[y][x], kSampleToByteBits), 255));
    }
    __builtin_memcpy(row, bytes, kPatch);
  }
}

// A patch of a plane or of its border.
struct PlanePlace {
  int picture;
  SearchRole role;
  int x;
  int y;
};

// Writes the patch in the four phases that share `fraction_x`. The source has phase 0 alone.
NVC_INLINE void interpolate_patch(const InterpolateArgs& args, const PlanePlace& place, int fraction_x) {
  const bool is_source = place.role == SearchRole::kSource;
  if (!searches(args.batch, place.picture, place.role) || (is_source && fraction_x != 0)) return;
  constexpr int kFirstTap = first_tap_of<LumaFilter>(0);
  const auto rows = filter_across<LumaFilter>(luma_of(args, place.picture, place.role), place.x + kFirstTap,
                                              place.y + kFirstTap, fraction_x);
  const int stride = args.planes.stride();
  for (int fraction_y = 0; fraction_y < (is_source ? 1 : 4); ++fraction_y) {
    std::uint8_t* const origin = args.planes.origin(place.picture, place.role, 4 * fraction_y + fraction_x);
    store_search_patch(filter_down<LumaFilter>(rows, fraction_y),
                       origin + row_offset(place.y, stride) + place.x, stride);
  }
}

// Writes the samples from place.x up to `end`, which may lie in the border.
NVC_INLINE void shrink_run(const ShrinkArgs& args, const PlanePlace& place, int end) {
  if (!searches(args.batch, place.picture, place.role)) return;
  const int stride = args.larger.stride();
  const int last = args.smaller.width - 1;
  const std::uint8_t* const from = args.larger.origin(place.picture, place.role) +
                                   row_offset(clamped(place.y, 0, args.smaller.height - 1), stride) * 2;
  std::uint8_t* const to =
      args.smaller.origin(place.picture, place.role) + row_offset(place.y, args.smaller.stride());
  for (int x = place.x; x < end; ++x) {
    const int left = 2 * clamped(x, 0, last);
    const int sum = from[left] + from[left + 1] + from[stride + left] + from[stride + left + 1];
    to[x] = static_cast<std::uint8_t>(rounding_shift(sum, 2));
  }
}

NVC_INLINE constexpr int proposals_along(int samples) { return ceil_div(samples, kProposalBlock); }

// The proposal at a place, in blocks and clamped, for a pyramid level of this size.
NVC_INLINE std::ptrdiff_t proposal_index(int width, int height, const PlanePlace& block) {
  const int columns = proposals_along(width);
  const int rows = proposals_along(height);
  const int raster = 2 * block.picture + static_cast<int>(block.role);
  return row_offset(row_offset(raster, rows) + clamped(block.y, 0, rows - 1), columns) +
         clamped(block.x, 0, columns - 1);
}

// Matches one block, which `Team::kLanes` threads may share. A team has `lane()`, `least(value)` over its
// lanes, and `absolute_difference(a, b, stride)` of two blocks.
template <class Team>
class BlockMatch {
 public:
  NVC_INLINE BlockMatch(const ProposeArgs& args, const PlanePlace& block)
      : args_(args), block_(block), predictor_(inherited(kCentreParent)) {}

  NVC_INLINE void run() const {
    const int parents = args_.parents != nullptr ? 1 + 9 : 1;
    const Proposal centre = best_of(parents, [&](int k) { return k == 0 ? Proposal{} : inherited(k - 1); });
    const int radius = args_.radius;
    const int side = 2 * radius + 1;
    const Proposal best = best_of(1 + side * side, [&](int k) {
      return k == 0 ? centre
                    : make_proposal(centre.x + (k - 1) % side - radius, centre.y + (k - 1) / side - radius);
    });
    if (Team::lane() == 0)
      args_.proposals[proposal_index(args_.planes.width, args_.planes.height, block_)] = best;
  }

 private:
  static constexpr int kCentreParent = 4;
  static constexpr int kIndexBits = 10;
  static_assert((2 * kMaxProposalRadius + 1) * (2 * kMaxProposalRadius + 1) < 1 << kIndexBits);

  static NVC_INLINE Proposal make_proposal(int x, int y) {
    return {static_cast<std::int16_t>(x), static_cast<std::int16_t>(y)};
  }

  // One of the 3x3 proposals around this block's parent.
  [[nodiscard]] NVC_INLINE Proposal inherited(int k) const {
    if (args_.parents == nullptr) return {};
    const PlanePlace place{block_.picture, block_.role, block_.x / 2 + k % 3 - 1, block_.y / 2 + k / 3 - 1};
    const Proposal parent = args_.parents[proposal_index(ceil_div(args_.planes.width, 2),
                                                         ceil_div(args_.planes.height, 2), place)];
    return make_proposal(2 * parent.x, 2 * parent.y);
  }

  [[nodiscard]] NVC_INLINE int cost(Proposal moved) const {
    const SearchPlanes& planes = args_.planes;
    const int x = block_.x * kProposalBlock;
    const int y = block_.y * kProposalBlock;
    const int difference = Team::absolute_difference(
        planes.origin(block_.picture, SearchRole::kSource) + planes.window(x, y),
        planes.origin(block_.picture, block_.role) + planes.window(x + moved.x, y + moved.y),
        planes.stride());
    // A bit is worth a difference of five.
    return 16 * difference + 16 * 5 * vector_rate(moved.x - predictor_.x, moved.y - predictor_.y) / kRateBit;
  }

  // The first of the cheapest.
  template <class Candidates>
  [[nodiscard]] NVC_INLINE Proposal best_of(int count, const Candidates& candidate) const {
    int least = INT32_MAX;
    for (int k = Team::lane(); k < count; k += Team::kLanes) {
      least = minimum(least, cost(candidate(k)) << kIndexBits | k);
    }
    return candidate(Team::least(least) & ((1 << kIndexBits) - 1));
  }

  const ProposeArgs& args_;
  PlanePlace block_;
  Proposal predictor_;
};

}  // namespace nvc
