#include <algorithm>

#include "codec/api/boundary.h"
#include "codec/format_check.h"

namespace nvc::api {
namespace {

template <class Enum>
Enum checked_enum(std::uint8_t value, Enum last) {
  require(value <= static_cast<std::uint8_t>(last),
          "the colour range, chroma siting or field order is unknown");
  return static_cast<Enum>(value);
}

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

void export_format(const VideoFormat& format, std::uint64_t model_hash, nvc_format& to) {
  const MasteringDisplay display = format.mastering_display.value_or(MasteringDisplay{});
  const ContentLight light = format.content_light.value_or(ContentLight{});
  to = {.struct_size = to.struct_size,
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
}

}  // namespace nvc::api

nvc_status nvc_format_defaults(nvc_format* format, int32_t width, int32_t height) {
  using namespace nvc::api;
  return guarded([&] { export_format(nvc::checked_format({.layout = {width, height}}), 0, sized(format)); });
}
