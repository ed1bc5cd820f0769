#include "codec/api/conversions.h"

#include <algorithm>

#include "codec/api/boundary.h"
#include "codec/common/format_check.h"

namespace nvc::api {
namespace {

template <class Enum>
Enum checked_enum(std::uint8_t value, Enum last) {
  require(value <= static_cast<std::uint8_t>(last),
          "the colour range, chroma siting or field order is unknown");
  return static_cast<Enum>(value);
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

VideoFormat import_format(const nvc_format& format) {
  VideoFormat result{.layout = {format.width, format.height, format.bit_depth},
                     .frame_rate = {format.frame_rate[0], format.frame_rate[1]},
                     .time_base = {format.time_base[0], format.time_base[1]},
                     .sample_aspect = {format.sample_aspect[0], format.sample_aspect[1]},
                     .color = {checked_enum(format.color_range, ColorRange::kFull), format.primaries,
                               format.transfer, format.matrix},
                     .chroma_siting = checked_enum(format.chroma_siting, ChromaSiting::kBottom),
                     .field_order = checked_enum(format.field_order, FieldOrder::kBottomFirst),
                     .orientation = {format.quarter_turns, format.mirrored != 0}};
  MasteringDisplay display{{}, format.mastering_luminance[0], format.mastering_luminance[1]};
  std::copy_n(format.mastering_xy, display.chromaticities.size(), display.chromaticities.begin());
  if (display != MasteringDisplay{}) result.mastering_display = display;
  if (const ContentLight light{format.max_cll, format.max_fall}; light != ContentLight{})
    result.content_light = light;
  return checked_format(result);
}

Track import_track(const nvc_audio_track& track) {
  require(!text_of(track.codec).empty(), "an audio track needs its codec's name");
  require(track.setup != nullptr || track.setup_size == 0, "an audio track's setup is NULL");
  return {.codec = text_of(track.codec),
          .language = text_of(track.language),
          .title = text_of(track.title),
          .time_base = {track.time_base[0], track.time_base[1]},
          .sample_rate = track.sample_rate,
          .channels = track.channels,
          .bits_per_sample = track.bits_per_sample,
          .block_bytes = track.block_bytes,
          .frame_samples = track.frame_samples,
          .delay_samples = track.delay_samples,
          .preroll_samples = track.preroll_samples,
          .bit_rate = track.bit_rate,
          .channel_mask = track.channel_mask,
          .is_default = track.is_default != 0,
          .setup = {track.setup, track.setup + track.setup_size}};
}

TrackPacket import_audio(const nvc_audio_packet& packet) {
  require(packet.data != nullptr && packet.size > 0 && packet.size <= kMaxTrackPacketBytes,
          "an audio packet must have 1 byte to 1 MiB");
  require(packet.timestamp >= -kMaxTime && packet.timestamp <= kMaxTime && packet.duration >= 0 &&
              packet.duration <= kMaxTime,
          "an audio packet's time is out of range");
  return {static_cast<std::size_t>(packet.track),
          packet.timestamp,
          packet.duration,
          packet.skip_start,
          packet.skip_end,
          {packet.data, packet.data + packet.size}};
}

nvc_format export_format(const VideoFormat& format, std::uint64_t model_hash) {
  const MasteringDisplay display = format.mastering_display.value_or(MasteringDisplay{});
  const ContentLight light = format.content_light.value_or(ContentLight{});
  nvc_format to{.struct_size = sizeof to,
                .model_hash = model_hash,
                .width = format.layout.width,
                .height = format.layout.height,
                .bit_depth = format.layout.bit_depth,
                .frame_rate = {format.frame_rate.num, format.frame_rate.den},
                .time_base = {format.time_base.num, format.time_base.den},
                .sample_aspect = {format.sample_aspect.num, format.sample_aspect.den},
                .color_range = static_cast<std::uint8_t>(format.color.range),
                .primaries = format.color.primaries,
                .transfer = format.color.transfer,
                .matrix = format.color.matrix,
                .chroma_siting = static_cast<std::uint8_t>(format.chroma_siting),
                .field_order = static_cast<std::uint8_t>(format.field_order),
                .quarter_turns = format.orientation.quarter_turns,
                .mirrored = static_cast<std::uint8_t>(format.orientation.mirrored),
                .mastering_luminance = {display.min_luminance, display.max_luminance},
                .max_cll = light.max_cll,
                .max_fall = light.max_fall};
  std::copy(display.chromaticities.begin(), display.chromaticities.end(), to.mastering_xy);
  return to;
}

nvc_audio_track export_track(const Track& track) {
  return {.struct_size = sizeof(nvc_audio_track),
          .codec = track.codec.c_str(),
          .language = track.language.c_str(),
          .title = track.title.c_str(),
          .setup = track.setup.data(),
          .setup_size = track.setup.size(),
          .channel_mask = track.channel_mask,
          .time_base = {track.time_base.num, track.time_base.den},
          .sample_rate = track.sample_rate,
          .channels = track.channels,
          .bits_per_sample = track.bits_per_sample,
          .block_bytes = track.block_bytes,
          .frame_samples = track.frame_samples,
          .delay_samples = track.delay_samples,
          .preroll_samples = track.preroll_samples,
          .bit_rate = track.bit_rate,
          .is_default = track.is_default ? 1 : 0};
}

nvc_audio_packet export_audio(const TrackPacket& packet) {
  return {sizeof(nvc_audio_packet), packet.bytes.data(),
          packet.bytes.size(),      static_cast<std::int64_t>(packet.track),
          packet.timestamp,         packet.duration,
          packet.skip_start,        packet.skip_end};
}

nvc_frame export_frame(const Frame& frame, std::int64_t number) {
  nvc_frame to{.struct_size = sizeof to,
               .timestamp = frame.timestamp,
               .number = number,
               .memory = frame.device_samples ? NVC_MEMORY_CUDA : NVC_MEMORY_HOST};
  auto* samples =
      static_cast<std::uint8_t*>((frame.device_samples ? frame.device_samples : frame.samples).get());
  for (int plane = 0; plane < 3; ++plane) {
    to.planes[plane] = samples + frame.layout.plane_offset(plane);
    to.strides[plane] = frame.layout.row_bytes(plane);
  }
  return to;
}

}  // namespace nvc::api

nvc_status nvc_format_defaults(nvc_format* format, int32_t width, int32_t height) {
  using namespace nvc::api;
  return guarded([&] {
    fill_in(sized(format), export_format(nvc::checked_format({.layout = {width, height}})));
  });
}
