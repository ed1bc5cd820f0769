// Between the C API's structures and the codec's. Exported ones point into what they were made from.
#pragma once

#include <nvc/nvc.h>

#include "codec/common/frame.h"
#include "codec/common/track.h"

namespace nvc::api {

// These throw ErrorKind::kUsage.
[[nodiscard]] VideoFormat import_format(const nvc_format& format);
[[nodiscard]] Track import_track(const nvc_audio_track& track);
[[nodiscard]] TrackPacket import_audio(const nvc_audio_packet& packet);

[[nodiscard]] nvc_format export_format(const VideoFormat& format, std::uint64_t model_hash = 0);
[[nodiscard]] nvc_audio_track export_track(const Track& track);
[[nodiscard]] nvc_audio_packet export_audio(const TrackPacket& packet);
// In CUDA memory if the frame has `device_samples`.
[[nodiscard]] nvc_frame export_frame(const Frame& frame, std::int64_t number = 0);

}  // namespace nvc::api
