#include "codec/decoder/motion_deriver.h"

#include <utility>

#include "kernels/motion/derivation.h"
#include "kernels/table.h"

namespace nvc {
namespace {

bool is_b_frame(const FramePlace& place) { return place.l1 > place.index; }

// Of a B frame's references, the later to be coded has vectors that pass through it.
const ReferencePicture& parent_of(const References& references) {
  const FramePlace& place = references.own->place;
  return is_b_frame(place) && references.l1->place.l0 == place.l0 ? *references.l1 : *references.l0;
}

ProjectArgs projection(const References& references, bool two_references, const MatchedField& output) {
  const FramePlace& own = references.own->place;
  const FramePlace& parent = parent_of(references).place;
  ProjectArgs args{.parent = parent_of(references).field.data<MotionCell>(),
                   .output = output,
                   .parent_is_l1 = parent.index > own.index,
                   .prefers_l1 = is_b_frame(own) && parent.index < own.index,
                   .shares_l1 = !is_b_frame(own) && parent.l1 == own.l1,
                   .two_references = two_references};
  const auto distance = [](const FramePlace& place, int side) {
    return (side == 0 ? place.l0 : place.l1) - place.index;
  };
  for (int k = 0; args.parent != nullptr && k < 4; ++k) {
    args.scales[k / 2][k % 2] = static_cast<std::int32_t>(
        distance(own, k % 2) * (1 << ProjectArgs::kScaleBits) / distance(parent, k / 2));
  }
  return args;
}

}  // namespace

bool MotionDeriver::has_temporal_field(const References& references) {
  return parent_of(references).field.size() > 0;
}

template <class T>
T* MotionDeriver::cells_in(Buffer& buffer) {
  if (buffer.size() == 0) buffer = device_.allocate(sizeof(T) * grid_.size());
  return buffer.data<T>();
}

const DerivedFields& MotionDeriver::derive(const Derivation& derivation, const References& references,
                                           bool two_references, const PictureView& l0,
                                           const PictureView& l1) {
  const DerivationKernels& kernels = device_.kernels().derivation;
  const bool is_between = is_b_frame(references.own->place);
  fields_ = {};
  if (derivation.temporal) {
    MatchedField field{cells_in<MatchedCell>(projected_), grid_};
    kernels.project(queue_, projection(references, two_references, field));
    if (derivation.matches && is_between) {
      const MatchedField projected = std::exchange(field, {cells_in<MatchedCell>(matched_), grid_});
      kernels.match(queue_, {projected, field, l0, l1});
    }
    kernels.smooth(queue_, {field, cells_in<MotionCell>(temporal_), is_between});
    fields_.temporal = temporal_.data<MotionCell>();
  }
  if (derivation.global) {
    kernels.global_field(
        queue_, {*derivation.global, cells_in<MotionCell>(global_), grid_, two_references, is_between});
    fields_.global = global_.data<MotionCell>();
  }
  return fields_;
}

Buffer MotionDeriver::resolve(MotionCell* field) {
  Buffer copy;
  device_.kernels().derivation.resolve(queue_, {fields_, field, cells_in<MotionCell>(copy), grid_});
  return copy;
}

}  // namespace nvc
