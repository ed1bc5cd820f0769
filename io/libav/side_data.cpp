#include "io/libav/side_data.h"

// FFmpeg 6.1 moved a stream's side data into its codec parameters, and 7.1 has the newest kinds used here.
#define NVC_CODED_SIDE_DATA (LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100))
#define NVC_FFMPEG_7_1 (LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 19, 100))

extern "C" {
#include <libavutil/dovi_meta.h>
#include <libavutil/replaygain.h>
#include <libavutil/spherical.h>
#include <libavutil/stereo3d.h>
#if NVC_FFMPEG_7_1
#include <libavutil/ambient_viewing_environment.h>
#endif
}

#include <algorithm>
#include <cstring>
#include <optional>

#include "io/parse.h"

namespace nvc::libav {
namespace {

using Bytes = std::vector<std::uint8_t>;
using View = std::span<const std::uint8_t>;
using NameOf = const char* (*)(unsigned);

// A structure is stored as text: its fields in decimal or by FFmpeg's names, each followed by a semicolon.
struct FieldWriter {
  std::string text;

  void operator()(const auto&... numbers) { ((text += std::to_string(numbers) + ';'), ...); }
  void named(unsigned value, NameOf name_of) { text.append(name_of(value)) += ';'; }
};

struct FieldReader {
  std::vector<std::string_view> words;
  std::size_t used = 0;
  bool valid = true;

  template <class... T>
  void operator()(T&... numbers) {
    ((numbers = static_cast<T>(next_number())), ...);
  }
  template <class T>
  void named(T& value, NameOf name_of) {
    const std::string_view word = next_word();
    unsigned number = 0;
    while (number < 16 && word != name_of(number)) ++number;
    valid = valid && number < 16 && word != "unknown";
    if (valid) value = static_cast<T>(number);
  }
  std::string_view next_word() { return used < words.size() ? words[used++] : ""; }
  std::int64_t next_number() {
    const auto number = parse_integer(next_word());
    valid = valid && number;
    return number.value_or(0);
  }
};

// These return whether the value says anything.
bool fields(auto& io, AVStereo3D& value) {
  io.named(value.type, av_stereo3d_type_name);
  io(value.flags);
#if NVC_FFMPEG_7_1
  // With any other view MP4's muxer adds Apple's box, which hides the layout from libav's reader.
  value.view = AV_STEREO3D_VIEW_UNSPEC;
#endif
  return value.type != AV_STEREO3D_2D && value.type <= AV_STEREO3D_COLUMNS;
}

bool fields(auto& io, AVSphericalMapping& value) {
  io.named(value.projection, [](unsigned number) {
    return av_spherical_projection_name(static_cast<AVSphericalProjection>(number));
  });
  io(value.yaw, value.pitch, value.roll, value.bound_left, value.bound_top, value.bound_right,
     value.bound_bottom, value.padding);
  return true;
}

bool fields(auto& io, AVDOVIDecoderConfigurationRecord& value) {
  io(value.dv_version_major, value.dv_version_minor, value.dv_profile, value.dv_level, value.rpu_present_flag,
     value.el_present_flag, value.bl_present_flag, value.dv_bl_signal_compatibility_id);
  return true;
}

bool fields(auto& io, AVReplayGain& value) {
  io(value.track_gain, value.track_peak, value.album_gain, value.album_peak);
  return true;
}

#if NVC_FFMPEG_7_1
bool fields(auto& io, AVAmbientViewingEnvironment& value) {
  for (AVRational* part : {&value.ambient_illuminance, &value.ambient_light_x, &value.ambient_light_y})
    io(part->num, part->den);
  return is_positive(value.ambient_illuminance) && is_positive(value.ambient_light_x) &&
         is_positive(value.ambient_light_y);
}
#endif

template <class T>
Bytes pack(View structure) {
  T value{};
  if (structure.size() < sizeof value) return {};
  std::memcpy(&value, structure.data(), sizeof value);
  FieldWriter writer;
  return fields(writer, value) ? Bytes(writer.text.begin(), writer.text.end()) : Bytes();
}

template <class T>
Bytes unpack(View stored) {
  const std::string text(stored.begin(), stored.end());
  FieldReader reader{split_words(text, ";")};
  T value{};
  if (!fields(reader, value) || !reader.valid) return {};
  // A later libav may have added fields.
  Bytes structure(sizeof value + AV_INPUT_BUFFER_PADDING_SIZE);
  std::memcpy(structure.data(), &value, sizeof value);
  return structure;
}

Bytes as_is(View bytes) { return {bytes.begin(), bytes.end()}; }

template <std::size_t kSize>
Bytes of_size(View bytes) {
  return bytes.size() == kSize ? as_is(bytes) : Bytes();
}

// Encoders sign their work in this message, after its 16-byte UUID.
Bytes unless_signature(View bytes) {
  const std::string text(bytes.begin() + std::min<std::ptrdiff_t>(16, std::ssize(bytes)), bytes.end());
  return text.starts_with("x264") || text.starts_with("x265") || text.starts_with("Lavc") ? Bytes()
                                                                                          : as_is(bytes);
}

struct Kind {
  std::string_view name;
  Scope scope;
  std::optional<AVPacketSideDataType> packet_type;
  std::optional<AVFrameSideDataType> frame_type;
  // Both give nothing for what is not valid.
  Bytes (*pack)(View) = as_is;
  Bytes (*unpack)(View) = as_is;
};

constexpr Kind kKinds[] = {
    {"icc_profile", Scope::kTrack, AV_PKT_DATA_ICC_PROFILE, AV_FRAME_DATA_ICC_PROFILE},
    {"stereo3d", Scope::kTrack, AV_PKT_DATA_STEREO3D, AV_FRAME_DATA_STEREO3D, pack<AVStereo3D>,
     unpack<AVStereo3D>},
    {"spherical", Scope::kTrack, AV_PKT_DATA_SPHERICAL, AV_FRAME_DATA_SPHERICAL, pack<AVSphericalMapping>,
     unpack<AVSphericalMapping>},
    {"dovi_conf",
     Scope::kTrack,
     AV_PKT_DATA_DOVI_CONF,
     {},
     pack<AVDOVIDecoderConfigurationRecord>,
     unpack<AVDOVIDecoderConfigurationRecord>},
    {"replaygain", Scope::kTrack, AV_PKT_DATA_REPLAYGAIN, {}, pack<AVReplayGain>, unpack<AVReplayGain>},
    {"display_matrix", Scope::kTrack, AV_PKT_DATA_DISPLAYMATRIX, {}, of_size<36>, of_size<36>},
#if NVC_FFMPEG_7_1
    {"cropping", Scope::kTrack, AV_PKT_DATA_FRAME_CROPPING, {}, of_size<16>, of_size<16>},
    {"ambient_viewing", Scope::kTrack, AV_PKT_DATA_AMBIENT_VIEWING_ENVIRONMENT,
     AV_FRAME_DATA_AMBIENT_VIEWING_ENVIRONMENT, pack<AVAmbientViewingEnvironment>,
     unpack<AVAmbientViewingEnvironment>},
#endif
#if LIBAVUTIL_VERSION_MAJOR >= 61
    {"exif", Scope::kFrame, {}, AV_FRAME_DATA_EXIF},
#endif
    {"new_extradata", Scope::kPacket, AV_PKT_DATA_NEW_EXTRADATA},
    {"block_additional", Scope::kPacket, AV_PKT_DATA_MATROSKA_BLOCKADDITIONAL},
    {"webvtt_identifier", Scope::kPacket, AV_PKT_DATA_WEBVTT_IDENTIFIER},
    {"webvtt_settings", Scope::kPacket, AV_PKT_DATA_WEBVTT_SETTINGS},
    {"subtitle_position", Scope::kPacket, AV_PKT_DATA_SUBTITLE_POSITION, {}, of_size<16>, of_size<16>},
    {"a53_cc", Scope::kFrame, {}, AV_FRAME_DATA_A53_CC},
    {"afd", Scope::kFrame, {}, AV_FRAME_DATA_AFD, of_size<1>},
    {"hdr10_plus", Scope::kFrame, {}, AV_FRAME_DATA_DYNAMIC_HDR_PLUS, pack_hdr10_plus},
    {"dovi_rpu", Scope::kFrame, {}, AV_FRAME_DATA_DOVI_RPU_BUFFER},
    {"sei_unregistered", Scope::kFrame, {}, AV_FRAME_DATA_SEI_UNREGISTERED, unless_signature},
};

void keep(const Kind& kind, View bytes, std::vector<SideData>& list) {
  if (bytes.empty()) return;
  if (Bytes packed = kind.pack(bytes); !packed.empty())
    list.push_back({std::string(kind.name), std::move(packed)});
}

// The bytes are empty if the entry is of no use.
std::pair<AVPacketSideDataType, Bytes> restore(const SideData& entry, Scope scope) {
  const Kind* kind = std::ranges::find(kKinds, entry.type, &Kind::name);
  if (kind == std::end(kKinds) || kind->scope != scope) return {};
  return {*kind->packet_type, kind->unpack(entry.bytes)};
}

}  // namespace

View stream_side_data(const AVStream& stream, AVPacketSideDataType type) {
#if NVC_CODED_SIDE_DATA
  const AVPacketSideData* entry =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, type);
  return entry != nullptr ? View(entry->data, entry->size) : View();
#else
  std::size_t size = 0;
  const std::uint8_t* data = av_stream_get_side_data(&stream, type, &size);
  return {data, size};
#endif
}

void add_stream_side_data(AVStream& stream, AVPacketSideDataType type, View bytes) {
#if NVC_CODED_SIDE_DATA
  const AVPacketSideData* entry = av_packet_side_data_new(
      &stream.codecpar->coded_side_data, &stream.codecpar->nb_coded_side_data, type, bytes.size(), 0);
  std::uint8_t* data = entry != nullptr ? entry->data : nullptr;
#else
  std::uint8_t* data = av_stream_new_side_data(&stream, type, bytes.size());
#endif
  if (data == nullptr) throw std::bad_alloc();
  std::ranges::copy(bytes, data);
}

std::vector<SideData> side_data_of(const AVStream& stream) {
  std::vector<SideData> list;
  for (const Kind& kind : kKinds) {
    if (kind.scope == Scope::kTrack) keep(kind, stream_side_data(stream, *kind.packet_type), list);
  }
  return list;
}

std::vector<SideData> side_data_of(const AVPacket& packet) {
  std::vector<SideData> list;
  for (const AVPacketSideData& entry : std::span(packet.side_data, packet.side_data_elems)) {
    for (const Kind& kind : kKinds) {
      if (kind.scope == Scope::kPacket && kind.packet_type == entry.type)
        keep(kind, {entry.data, entry.size}, list);
    }
  }
  return list;
}

std::vector<SideData> side_data_of(const AVFrame& frame, Scope scope) {
  std::vector<SideData> list;
  for (const AVFrameSideData* entry : std::span(frame.side_data, frame.nb_side_data)) {
    for (const Kind& kind : kKinds) {
      if (kind.scope == scope && kind.frame_type == entry->type) keep(kind, {entry->data, entry->size}, list);
    }
  }
  return list;
}

void add_side_data(AVStream& stream, const SideData& entry) {
  const auto [type, bytes] = restore(entry, Scope::kTrack);
  if (!bytes.empty()) add_stream_side_data(stream, type, bytes);
}

void add_side_data(AVPacket& packet, const SideData& entry) {
  const auto [type, bytes] = restore(entry, Scope::kPacket);
  if (bytes.empty()) return;
  std::uint8_t* data = av_packet_new_side_data(&packet, type, bytes.size());
  if (data == nullptr) throw std::bad_alloc();
  std::ranges::copy(bytes, data);
}

}  // namespace nvc::libav
