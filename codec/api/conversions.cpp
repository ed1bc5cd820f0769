#include "codec/api/conversions.h"

#include <algorithm>
#include <span>

#include "codec/api/boundary.h"
#include "codec/common/format_check.h"

namespace nvc::api {
namespace {

// By NVC_CHROMA_*.
constexpr std::array kChromaFormats{ChromaFormat::k420, ChromaFormat::k422, ChromaFormat::k444,
                                    ChromaFormat::kGrey, ChromaFormat::kRgb};

template <class Enum>
Enum checked_enum(std::uint8_t value, Enum last) {
  require(value <= static_cast<std::uint8_t>(last),
          "the colour range, chroma siting or field order is unknown");
  return static_cast<Enum>(value);
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

template <class T>
std::span<const T> array_of(const T* items, std::size_t count) {
  require(items != nullptr || count == 0, "a pointer is NULL, though its size or count is not 0");
  return {items, count};
}

std::vector<std::uint8_t> bytes_of(const void* data, std::size_t size) {
  const auto bytes = array_of(static_cast<const std::uint8_t*>(data), size);
  return {bytes.begin(), bytes.end()};
}

Properties import_properties(const nvc_properties& list) {
  Properties properties;
  for (const nvc_property& item : array_of(list.items, list.count)) {
    require(item.name != nullptr && item.kind >= NVC_TAG && item.kind <= NVC_SIDE_DATA,
            "a property has no name, or its kind is unknown");
    std::vector<std::uint8_t> bytes = bytes_of(item.data, item.size);
    if (item.kind == NVC_TAG) {
      properties.tags.push_back({item.name, {bytes.begin(), bytes.end()}});
    } else if (item.kind == NVC_ROLE) {
      properties.roles.emplace_back(item.name);
    } else {
      properties.side_data.push_back({item.name, std::move(bytes)});
    }
  }
  return properties;
}

// A short field replaces the tag.
void set_tag(Properties& properties, const char* key, const char* value) {
  if (text_of(value).empty()) return;
  const auto found = std::ranges::find(properties.tags, key, &Tag::key);
  (found != properties.tags.end() ? *found : properties.tags.emplace_back()) = {key, value};
}

const char* tag_text(const Properties& properties, std::string_view key) {
  const auto found = std::ranges::find(properties.tags, key, &Tag::key);
  return found != properties.tags.end() ? found->value.c_str() : "";
}

}  // namespace

VideoFormat import_format(const nvc_format& format) {
  require(format.chroma >= 0 && format.chroma < std::ssize(kChromaFormats), "the chroma format is unknown");
  VideoFormat result{.layout = {format.width, format.height, format.bit_depth, kChromaFormats[format.chroma],
                                format.has_alpha != 0},
                     .frame_rate = {format.frame_rate[0], format.frame_rate[1]},
                     .time_base = {format.time_base[0], format.time_base[1]},
                     .sample_aspect = {format.sample_aspect[0], format.sample_aspect[1]},
                     .color = {checked_enum(format.color_range, ColorRange::kFull), format.primaries,
                               format.transfer, format.matrix},
                     .chroma_siting = checked_enum(format.chroma_siting, ChromaSiting::kBottom),
                     .field_order = checked_enum(format.field_order, FieldOrder::kBottomFirst),
                     .orientation = {format.quarter_turns, format.mirrored != 0}};
  if (format.chroma == NVC_CHROMA_RGB) {
    result.color.matrix = 0;
    result.color.range = ColorRange::kFull;
  }
  MasteringDisplay display{{}, format.mastering_luminance[0], format.mastering_luminance[1]};
  std::copy_n(format.mastering_xy, display.chromaticities.size(), display.chromaticities.begin());
  if (display != MasteringDisplay{}) result.mastering_display = display;
  if (const ContentLight light{format.max_cll, format.max_fall}; light != ContentLight{})
    result.content_light = light;
  return checked_format(result);
}

Track import_track(const nvc_track& track) {
  require(track.kind >= NVC_TRACK_AUDIO && track.kind <= NVC_TRACK_FRAME_DATA, "a track's kind is unknown");
  require(track.kind != NVC_TRACK_AUDIO || !text_of(track.codec).empty(),
          "an audio track needs its codec's name");
  Properties properties = import_properties(track.properties);
  set_tag(properties, "language", track.language);
  set_tag(properties, "title", track.title);
  if (track.is_default != 0 && !properties.has_role("default")) properties.roles.emplace_back("default");
  // A track without packets needs no time base.
  const bool is_timeless =
      track.time_base[1] == 0 && (track.kind == NVC_TRACK_ATTACHMENT || track.kind == NVC_TRACK_VIDEO);
  return {.kind = static_cast<TrackKind>(track.kind),
          .properties = std::move(properties),
          .codec = text_of(track.codec),
          .time_base = is_timeless ? Rational{1, 1} : Rational{track.time_base[0], track.time_base[1]},
          .sample_rate = track.sample_rate,
          .channels = track.channels,
          .bits_per_sample = track.bits_per_sample,
          .block_bytes = track.block_bytes,
          .frame_samples = track.frame_samples,
          .delay_samples = track.delay_samples,
          .preroll_samples = track.preroll_samples,
          .bit_rate = track.bit_rate,
          .channel_mask = track.channel_mask,
          .width = track.width,
          .height = track.height,
          .codec_tag = track.codec_tag,
          .setup = bytes_of(track.setup, track.setup_size)};
}

TrackPacket import_track_packet(const nvc_track_packet& packet) {
  require(packet.size <= kMaxTrackPacketBytes, "a packet has over 64 MiB");
  return {static_cast<std::size_t>(packet.track),
          packet.timestamp,
          packet.duration,
          packet.skip_start,
          packet.skip_end,
          bytes_of(packet.data, packet.size),
          import_properties(packet.side_data).side_data};
}

Metadata import_metadata(const nvc_metadata& metadata) {
  Metadata result{import_properties(metadata.file), import_properties(metadata.video)};
  for (const nvc_chapter& chapter : array_of(metadata.chapters, metadata.chapter_count)) {
    result.chapters.push_back({{chapter.time_base[0], chapter.time_base[1]},
                               chapter.start,
                               chapter.end,
                               import_properties(chapter.tags).tags});
  }
  return result;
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
                .max_fall = light.max_fall,
                .chroma = static_cast<std::int32_t>(std::ranges::find(kChromaFormats, format.layout.chroma) -
                                                    kChromaFormats.begin()),
                .has_alpha = format.layout.alpha ? 1 : 0};
  std::copy(display.chromaticities.begin(), display.chromaticities.end(), to.mastering_xy);
  return to;
}

nvc_properties Exporter::properties(const std::vector<Tag>& tags, const std::vector<std::string>& roles,
                                    const std::vector<SideData>& side_data) {
  std::vector<nvc_property>& items = properties_.emplace_back();
  for (const Tag& tag : tags)
    items.push_back({NVC_TAG, tag.key.c_str(), tag.value.c_str(), tag.value.size()});
  for (const std::string& role : roles) items.push_back({NVC_ROLE, role.c_str()});
  for (const SideData& data : side_data)
    items.push_back({NVC_SIDE_DATA, data.type.c_str(), data.bytes.data(), data.bytes.size()});
  return {items.data(), items.size()};
}

nvc_metadata Exporter::metadata(const Metadata& metadata) {
  std::vector<nvc_chapter>& chapters = chapters_.emplace_back();
  for (const Chapter& chapter : metadata.chapters) {
    chapters.push_back({{chapter.time_base.num, chapter.time_base.den},
                        chapter.start,
                        chapter.end,
                        properties(chapter.tags, {}, {})});
  }
  return {sizeof(nvc_metadata), properties(metadata.file), properties(metadata.video), chapters.data(),
          chapters.size()};
}

nvc_track Exporter::track(const Track& track) {
  return {.struct_size = sizeof(nvc_track),
          .codec = track.codec.c_str(),
          .language = tag_text(track.properties, "language"),
          .title = tag_text(track.properties, "title"),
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
          .is_default = track.properties.has_role("default") ? 1 : 0,
          .kind = static_cast<std::int32_t>(track.kind),
          .width = track.width,
          .height = track.height,
          .codec_tag = track.codec_tag,
          .properties = properties(track.properties)};
}

nvc_track_packet Exporter::packet(const TrackPacket& packet) {
  return {sizeof(nvc_track_packet),
          packet.bytes.data(),
          packet.bytes.size(),
          static_cast<std::int64_t>(packet.track),
          packet.timestamp,
          packet.duration,
          packet.skip_start,
          packet.skip_end,
          properties({}, {}, packet.side_data)};
}

nvc_frame export_frame(const Frame& frame, std::int64_t number, bool concealed) {
  nvc_frame to{.struct_size = sizeof to,
               .timestamp = frame.timestamp,
               .number = number,
               .memory = frame.device_samples ? NVC_MEMORY_CUDA : NVC_MEMORY_HOST,
               .concealed = concealed ? 1 : 0};
  auto* samples =
      static_cast<std::uint8_t*>((frame.device_samples ? frame.device_samples : frame.samples).get());
  for (int plane = 0; plane < frame.layout.planes(); ++plane) {
    plane_of(to, api_plane(frame.layout, plane)) = samples + frame.layout.plane_offset(plane);
    stride_of(to, api_plane(frame.layout, plane)) = frame.layout.row_bytes(plane);
  }
  return to;
}

}  // namespace nvc::api

nvc_status nvc_format_defaults(nvc_format* format, int32_t width, int32_t height) {
  using namespace nvc::api;
  return guarded([&] { fill_in(format, export_format(nvc::checked_format({.layout = {width, height}}))); });
}
