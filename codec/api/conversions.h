// Between the C API's structures and the codec's. Exported ones point into what they were made from.
#pragma once

#include <nvc/nvc.h>

#include <deque>

#include "codec/common/frame.h"
#include "codec/common/track.h"

namespace nvc::api {

// These throw ErrorKind::kUsage.
[[nodiscard]] VideoFormat import_format(const nvc_format& format);
[[nodiscard]] Track import_track(const nvc_track& track);
[[nodiscard]] TrackPacket import_track_packet(const nvc_track_packet& packet);
// Without tracks.
[[nodiscard]] Metadata import_metadata(const nvc_metadata& metadata);

[[nodiscard]] nvc_format export_format(const VideoFormat& format, std::uint64_t model_hash = 0);
// In CUDA memory if the frame has `device_samples`.
[[nodiscard]] nvc_frame export_frame(const Frame& frame, std::int64_t number = 0, bool concealed = false);

// A frame's planes are numbered with alpha as the fourth.
constexpr int kAlphaPlane = 3;
template <class AnyFrame>
[[nodiscard]] auto& plane_of(AnyFrame& frame, int plane) {
  return plane == kAlphaPlane ? frame.alpha : frame.planes[plane];
}
template <class AnyFrame>
[[nodiscard]] auto& stride_of(AnyFrame& frame, int plane) {
  return plane == kAlphaPlane ? frame.alpha_stride : frame.strides[plane];
}
[[nodiscard]] inline int api_plane(const FrameLayout& layout, int plane) {
  return layout.is_alpha(plane) ? kAlphaPlane : plane;
}

// Owns the arrays that its results point to.
class Exporter {
 public:
  [[nodiscard]] nvc_track track(const Track& track);
  [[nodiscard]] nvc_track_packet packet(const TrackPacket& packet);
  [[nodiscard]] nvc_metadata metadata(const Metadata& metadata);

 private:
  nvc_properties properties(const std::vector<Tag>& tags, const std::vector<std::string>& roles,
                            const std::vector<SideData>& side_data);
  nvc_properties properties(const Properties& all) { return properties(all.tags, all.roles, all.side_data); }

  std::deque<std::vector<nvc_property>> properties_;
  std::deque<std::vector<nvc_chapter>> chapters_;
};

}  // namespace nvc::api
