// An exact layer: blocks of a frame's own samples, copied or coded without loss on the host. Lossless frames,
// alpha and screens use it. See docs/exact.md.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "codec/common/host_plane.h"
#include "codec/syntax/exact/exact_map.h"
#include "codec/syntax/exact/overlay.h"
#include "codec/syntax/exact/sample_choice.h"
#include "kernels/motion/field.h"

namespace nvc {

class LinearModel;
class PaletteModel;

// What the models have learnt. A frame goes on from that of a reference.
struct ExactState {
  ExactMapContexts map;
  OverlayContexts overlays;
  std::shared_ptr<const PaletteModel> palette;
  std::shared_ptr<const LinearModel> linear;
  std::int64_t layers = 0;  // that it has learnt from
};

// Of one plane group.
struct ExactPictures {
  // By ExactSource, and empty for one that the frame lacks. Its own are the result, and hold the networks' at
  // first.
  std::array<HostPlanes, kExactSources> planes;
  std::span<const MotionCell> field;  // of the padded picture; empty if the frame has no motion

  [[nodiscard]] const HostPlanes& operator[](ExactSource source) const {
    return planes[static_cast<int>(source)];
  }
};

// What an encoder asks of the coded blocks.
struct ExactTarget {
  // Fills in a run of samples of one block, from (x, y) on. Slices may call it at once.
  std::function<void(std::size_t plane, int x, int y, std::span<SampleChoice>)> choose;
  std::span<int> spent;  // optional, by block: it gains the samples' bits, in 16ths
};

// Just these samples.
[[nodiscard]] ExactTarget exactly(HostPlanes wanted);

// Whether a copy interpolates the plane: a subsampled one has no sample where an odd vector points.
[[nodiscard]] inline bool falls_between_samples(const ExactVector& vector, const HostPlane& plane) {
  return vector.source != ExactSource::kOwn && ((vector.x & plane.shift_x) | (vector.y & plane.shift_y)) != 0;
}

// What a copy from this plane gives for up to kExactBlock samples of a row, from (x, y) on.
void read_copy(const HostPlane& from, const ExactVector& vector, int x, int y, int count, int* values);

// Calls body(0) to body(count - 1) on any threads. The body does not throw.
using ParallelLoop = std::function<void(int count, const std::function<void(int)>& body)>;

// Both directions fill the picture, and update the state.
[[nodiscard]] std::vector<std::uint8_t> encode_exact_layer(ExactMap map, const ExactTarget& target,
                                                           const ExactPictures& pictures, ExactState& state,
                                                           const ParallelLoop& threads);
// Any bytes give a picture or throw ErrorKind::kDamaged.
void decode_exact_layer(std::span<const std::uint8_t> bytes, bool has_network, const ExactPictures& pictures,
                        ExactState& state, const ParallelLoop& threads);

}  // namespace nvc
