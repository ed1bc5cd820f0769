#include "io/libav/video_format.h"

extern "C" {
#include <libavutil/mastering_display_metadata.h>
}

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "io/libav/side_data.h"

namespace nvc::libav {
namespace {

static_assert(static_cast<int>(ColorRange::kFull) == AVCOL_RANGE_JPEG);
static_assert(static_cast<int>(ChromaSiting::kBottom) == AVCHROMA_LOC_BOTTOM);

constexpr int kChromaticityScale = 50000;
constexpr int kLuminanceScale = 10000;

// It maps (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y), in 16.16 fixed point, with y pointing down.
using DisplayMatrix = std::array<std::int32_t, 9>;

template <class T>
std::optional<T> copy_of(const std::uint8_t* data, std::size_t size) {
  if (data == nullptr || size < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, data, sizeof value);
  return value;
}

template <class T>
std::optional<T> side_data(const AVStream& stream, AVPacketSideDataType stream_type, const AVFrame& frame,
                           AVFrameSideDataType frame_type) {
  if (const AVFrameSideData* entry = av_frame_get_side_data(&frame, frame_type))
    return copy_of<T>(entry->data, entry->size);
  const auto bytes = stream_side_data(stream, stream_type);
  return copy_of<T>(bytes.data(), bytes.size());
}

template <class T>
void add_side_data(AVStream& stream, AVPacketSideDataType type, const T& value) {
  add_stream_side_data(stream, type, {reinterpret_cast<const std::uint8_t*>(&value), sizeof value});
}

template <class T>
T scaled(AVRational value, int scale) {
  if (!is_positive(value)) return 0;
  return static_cast<T>(
      std::min<std::int64_t>(av_rescale(value.num, scale, value.den), std::numeric_limits<T>::max()));
}

// The eight chromaticities in MasteringDisplay's order.
AVRational& chromaticity(AVMasteringDisplayMetadata& display, std::size_t index) {
  return index < 6 ? display.display_primaries[index / 2][index % 2] : display.white_point[index % 2];
}

MasteringDisplay from_av(AVMasteringDisplayMetadata source) {
  MasteringDisplay display;
  for (std::size_t i = 0; source.has_primaries != 0 && i < display.chromaticities.size(); ++i)
    display.chromaticities[i] = scaled<std::uint16_t>(chromaticity(source, i), kChromaticityScale);
  if (source.has_luminance != 0) {
    display.min_luminance = scaled<std::int32_t>(source.min_luminance, kLuminanceScale);
    display.max_luminance = scaled<std::int32_t>(source.max_luminance, kLuminanceScale);
  }
  return display;
}

AVMasteringDisplayMetadata to_av(const MasteringDisplay& display) {
  AVMasteringDisplayMetadata result{};
  for (std::size_t i = 0; i < display.chromaticities.size(); ++i)
    chromaticity(result, i) = {display.chromaticities[i], kChromaticityScale};
  result.min_luminance = {static_cast<int>(display.min_luminance), kLuminanceScale};
  result.max_luminance = {static_cast<int>(display.max_luminance), kLuminanceScale};
  result.has_primaries = display.chromaticities[0] != 0 ? 1 : 0;
  result.has_luminance = display.max_luminance != 0 ? 1 : 0;
  return result;
}

Orientation orientation_of(const DisplayMatrix& m, const std::string& name, const NoticeSink& on_notice) {
  const bool mirrored = std::int64_t{m[0]} * m[4] < std::int64_t{m[1]} * m[3];
  const double sign = mirrored ? -1 : 1;
  const double turns = std::atan2(sign * m[1], sign * m[0]) * 2 / std::numbers::pi;
  if (std::abs(turns - std::round(turns)) > 0.01)
    on_notice(name + ": its rotation is rounded to a multiple of 90 degrees");
  return {static_cast<std::uint8_t>(std::lround(turns) & 3), mirrored};
}

DisplayMatrix matrix_of(Orientation orientation) {
  constexpr std::int32_t kCosines[] = {1 << 16, 0, -(1 << 16), 0};
  const std::int32_t cosine = kCosines[orientation.quarter_turns & 3];
  const std::int32_t sine = kCosines[(orientation.quarter_turns + 3) & 3];
  const int sign = orientation.mirrored ? -1 : 1;
  return {sign * cosine, sign * sine, 0, -sine, cosine, 0, 0, 0, 1 << 30};
}

// The picture's own tag, or else the container's.
template <class T>
std::uint8_t either_tag(T picture, T container, T unspecified) {
  return static_cast<std::uint8_t>(picture != unspecified ? picture : container);
}

}  // namespace

FieldOrder field_order_of(const AVFrame& frame) {
#ifdef AV_FRAME_FLAG_INTERLACED
  const bool interlaced = (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0;
  const bool top_first = (frame.flags & AV_FRAME_FLAG_TOP_FIELD_FIRST) != 0;
#else
  const bool interlaced = frame.interlaced_frame != 0;
  const bool top_first = frame.top_field_first != 0;
#endif
  if (!interlaced) return FieldOrder::kProgressive;
  return top_first ? FieldOrder::kTopFirst : FieldOrder::kBottomFirst;
}

void set_field_order(AVFrame& frame, FieldOrder order) {
  const bool top_first = order == FieldOrder::kTopFirst;
  if (!top_first && order != FieldOrder::kBottomFirst) return;
#ifdef AV_FRAME_FLAG_INTERLACED
  frame.flags |= AV_FRAME_FLAG_INTERLACED | (top_first ? AV_FRAME_FLAG_TOP_FIELD_FIRST : 0);
#else
  frame.interlaced_frame = 1;
  frame.top_field_first = top_first ? 1 : 0;
#endif
}

VideoFormat read_format(const std::string& name, AVStream& stream, AVFrame& first,
                        const NoticeSink& on_notice) {
  VideoFormat format;
  const AVCodecParameters& coded = *stream.codecpar;
  if (const AVRational aspect = av_guess_sample_aspect_ratio(nullptr, &stream, &first); is_positive(aspect))
    format.sample_aspect = {aspect.num, aspect.den};
  format.color = {static_cast<ColorRange>(first.color_range),
                  either_tag(first.color_primaries, coded.color_primaries, AVCOL_PRI_UNSPECIFIED),
                  either_tag(first.color_trc, coded.color_trc, AVCOL_TRC_UNSPECIFIED),
                  either_tag(first.colorspace, coded.color_space, AVCOL_SPC_UNSPECIFIED)};
  format.chroma_siting = static_cast<ChromaSiting>(first.chroma_location);
  format.field_order = field_order_of(first);
  if (const auto matrix =
          side_data<DisplayMatrix>(stream, AV_PKT_DATA_DISPLAYMATRIX, first, AV_FRAME_DATA_DISPLAYMATRIX))
    format.orientation = orientation_of(*matrix, name, on_notice);
  if (const auto display = side_data<AVMasteringDisplayMetadata>(
          stream, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, first, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA))
    format.mastering_display = from_av(*display);
  if (const auto light = side_data<AVContentLightMetadata>(stream, AV_PKT_DATA_CONTENT_LIGHT_LEVEL, first,
                                                           AV_FRAME_DATA_CONTENT_LIGHT_LEVEL))
    format.content_light = {static_cast<std::uint16_t>(light->MaxCLL),
                            static_cast<std::uint16_t>(light->MaxFALL)};
  return format;
}

void tag_picture(const VideoFormat& format, AVFrame& picture) {
  picture.sample_aspect_ratio = {format.sample_aspect.num, format.sample_aspect.den};
  picture.color_range = static_cast<AVColorRange>(format.color.range);
  picture.color_primaries = static_cast<AVColorPrimaries>(format.color.primaries);
  picture.color_trc = static_cast<AVColorTransferCharacteristic>(format.color.transfer);
  picture.colorspace = static_cast<AVColorSpace>(format.color.matrix);
  picture.chroma_location = static_cast<AVChromaLocation>(format.chroma_siting);
  set_field_order(picture, format.field_order);
}

void tag_encoder(const VideoFormat& format, AVCodecContext& encoder) {
  encoder.sample_aspect_ratio = {format.sample_aspect.num, format.sample_aspect.den};
  encoder.color_range = static_cast<AVColorRange>(format.color.range);
  encoder.color_primaries = static_cast<AVColorPrimaries>(format.color.primaries);
  encoder.color_trc = static_cast<AVColorTransferCharacteristic>(format.color.transfer);
  encoder.colorspace = static_cast<AVColorSpace>(format.color.matrix);
  encoder.chroma_sample_location = static_cast<AVChromaLocation>(format.chroma_siting);
}

void tag_stream(const VideoFormat& format, AVStream& stream) {
  stream.sample_aspect_ratio = stream.codecpar->sample_aspect_ratio;
  if (format.orientation != Orientation{})
    add_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, matrix_of(format.orientation));
  if (format.mastering_display)
    add_side_data(stream, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, to_av(*format.mastering_display));
  if (const auto& light = format.content_light)
    add_side_data(stream, AV_PKT_DATA_CONTENT_LIGHT_LEVEL,
                  AVContentLightMetadata{light->max_cll, light->max_fall});
}

}  // namespace nvc::libav
