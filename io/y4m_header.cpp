#include "io/y4m_header.h"

#include <fmt/core.h>

#include "io/file_error.h"
#include "io/frame_source.h"
#include "io/parse.h"
#include "io/pixel_format.h"

namespace nvc {
namespace {

constexpr std::string_view kFullRange = "XCOLORRANGE=FULL";
constexpr std::string_view kLimitedRange = "XCOLORRANGE=LIMITED";

bool is_deep(std::string_view depth) {
  return depth == "9" || depth == "10" || depth == "12" || depth == "14" || depth == "16";
}

// The parse functions return false for a value that they do not know.
bool parse_colour_space(std::string_view value, Y4mHeader& header) {
  const std::string family(value.substr(0, 3));
  if (value == "420jpeg" || value == "420") {
    header.format.chroma_siting = ChromaSiting::kCenter;
  } else if (value == "420mpeg2") {
    header.format.chroma_siting = ChromaSiting::kLeft;
  } else if (value == "420paldv") {
    header.format.chroma_siting = ChromaSiting::kTopLeft;
  } else if (value == "411" || value == "422" || value == "444") {
    header.pixel_format = "yuv" + family + "p";
  } else if (value == "444alpha") {
    header.pixel_format = "yuva444p";
  } else if (value == "mono") {
    header.pixel_format = "gray";
  } else if (value.starts_with("mono") && is_deep(value.substr(4))) {
    header.pixel_format = fmt::format("gray{}le", value.substr(4));
  } else if (value.starts_with(family + "p") && is_deep(value.substr(4))) {
    header.pixel_format = fmt::format("yuv{}le", value);
  } else {
    return false;
  }
  return true;
}

bool parse_tag(std::string_view tag, Y4mHeader& header) {
  VideoFormat& format = header.format;
  const std::string_view value = tag.substr(1);
  if (tag[0] == 'C') return parse_colour_space(value, header);
  if (tag[0] == 'F' || tag[0] == 'A') {
    const auto ratio = parse_ratio(value, ':');
    if (!ratio) return false;
    if (ratio->num == 0 || ratio->den == 0) return true;  // unknown
    (tag[0] == 'F' ? format.frame_rate : format.sample_aspect) = *ratio;
    header.has_frame_rate = header.has_frame_rate || tag[0] == 'F';
  }
  if (tag == "Ip") format.field_order = FieldOrder::kProgressive;
  if (tag == "It") format.field_order = FieldOrder::kTopFirst;
  if (tag == "Ib") format.field_order = FieldOrder::kBottomFirst;
  if (tag == kFullRange) format.color.range = ColorRange::kFull;
  if (tag == kLimitedRange) format.color.range = ColorRange::kLimited;
  return true;
}

std::string colour_space_tag(const VideoFormat& format) {
  const FrameLayout& layout = format.layout;
  const std::string depth = layout.bit_depth > 8 ? std::to_string(layout.bit_depth) : "";
  if (layout.chroma == ChromaFormat::kGrey) return "mono" + depth;
  if (layout.alpha) return "444alpha";
  std::string family = pixel_format_name(layout).substr(3, 3);
  if (!depth.empty()) return family + "p" + depth;
  if (layout.chroma != ChromaFormat::k420) return family;
  if (format.chroma_siting == ChromaSiting::kLeft) return "420mpeg2";
  if (format.chroma_siting == ChromaSiting::kTopLeft) return "420paldv";
  return "420jpeg";
}

const char* field_order_tag(FieldOrder order) {
  if (order == FieldOrder::kTopFirst) return " It";
  if (order == FieldOrder::kBottomFirst) return " Ib";
  // Some encoders refuse "I?".
  return order == FieldOrder::kProgressive ? " Ip" : "";
}

}  // namespace

Y4mHeader parse_y4m_header(const std::string& name, std::string_view line) {
  Y4mHeader header;
  std::optional<std::int64_t> width;
  std::optional<std::int64_t> height;
  for (const std::string_view tag : split_words(line.substr(kY4mMagic.size()), " \r")) {
    if (tag[0] == 'W') width = parse_integer(tag.substr(1));
    if (tag[0] == 'H') height = parse_integer(tag.substr(1));
    if (!parse_tag(tag, header))
      throw file_error(name, fmt::format("the Y4M header has an invalid tag, '{}'", tag.substr(0, 40)));
  }
  if (!width || !height) throw file_error(name, "the Y4M header has no valid width and height");
  check_picture_size(name, *width, *height);
  header.format.layout = {static_cast<int>(*width), static_cast<int>(*height)};
  return header;
}

FrameLayout y4m_layout(FrameLayout layout) {
  layout.alpha = layout.alpha && layout.chroma == ChromaFormat::k444 && layout.bit_depth == 8;
  if (layout.chroma == ChromaFormat::kRgb) layout.chroma = ChromaFormat::k444;
  if (layout.is_chroma(1) && layout.bit_depth > 12) layout.bit_depth = 12;
  return layout;
}

std::string make_y4m_header(const VideoFormat& format) {
  const Rational aspect = format.sample_aspect;
  std::string line =
      fmt::format("{} W{} H{} F{}:{}{} A{}:{} C{}", kY4mMagic, format.layout.width, format.layout.height,
                  format.frame_rate.num, format.frame_rate.den, field_order_tag(format.field_order),
                  aspect.num, aspect.num == 0 ? 0 : aspect.den, colour_space_tag(format));
  if (format.color.range != ColorRange::kUnspecified)
    line += fmt::format(" {}", format.color.range == ColorRange::kFull ? kFullRange : kLimitedRange);
  return line + '\n';
}

}  // namespace nvc
