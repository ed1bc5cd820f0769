#include "io/libav/converter.h"

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "io/file_error.h"
#include "io/libav.h"
#include "io/libav/video_format.h"

namespace nvc {
namespace libav {
namespace {

constexpr int kFixedOne = 1 << 16;

// Deprecated names for full range, and their plain twins.
constexpr std::pair<AVPixelFormat, AVPixelFormat> kJpegFormats[] = {
    {AV_PIX_FMT_YUVJ420P, AV_PIX_FMT_YUV420P},
    {AV_PIX_FMT_YUVJ422P, AV_PIX_FMT_YUV422P},
    {AV_PIX_FMT_YUVJ444P, AV_PIX_FMT_YUV444P},
    {AV_PIX_FMT_YUVJ440P, AV_PIX_FMT_YUV440P},
    {AV_PIX_FMT_YUVJ411P, AV_PIX_FMT_YUV411P}};

struct Traits {
  bool rgb;
  bool fixed_matrix;  // swscale takes it straight to YUV with one matrix of its own
  bool grey;
  bool alpha;
  bool half_width_chroma;
  bool half_height_chroma;
  int depth;
};

Traits traits_of(AVPixelFormat format) {
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(format);
  const bool rgb = (info.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0 ||
                   std::string_view(info.name).starts_with("xyz");
  return {
      .rgb = rgb,
      .fixed_matrix = rgb && (av_get_bits_per_pixel(&info) <= 8 || (info.flags & AV_PIX_FMT_FLAG_BAYER) != 0),
      .grey = !rgb && info.nb_components < 3,
      .alpha = (info.flags & AV_PIX_FMT_FLAG_ALPHA) != 0,
      .half_width_chroma = info.log2_chroma_w == 1,
      .half_height_chroma = info.log2_chroma_h == 1,
      .depth = info.comp[0].depth};
}

// swscale centres the chroma that it subsamples, and leaves the other direction alone.
ChromaSiting converted_siting(const Traits& source, ChromaSiting siting) {
  if (source.half_width_chroma && source.half_height_chroma) return siting;
  return source.half_width_chroma && siting != ChromaSiting::kCenter ? ChromaSiting::kLeft
                                                                     : ChromaSiting::kCenter;
}

bool is_full(const ColorDescription& color) { return color.range == ColorRange::kFull; }

// One name for each matrix. Where there is no tag, players go by the size.
std::uint8_t matrix_used(std::uint8_t tag, int height) {
  if (tag == AVCOL_SPC_UNSPECIFIED && height >= 720) return AVCOL_SPC_BT709;
  return tag == AVCOL_SPC_UNSPECIFIED || tag == AVCOL_SPC_BT470BG ? std::uint8_t{AVCOL_SPC_SMPTE170M} : tag;
}

void fill_black(const Frame& frame, bool full_range) {
  const int shift = frame.layout.bit_depth - 8;
  for (int plane = 0; plane < 3; ++plane) {
    const int luma = full_range ? 0 : 16;
    const int level = (plane == 0 ? luma : 128) << shift;
    const std::size_t samples = frame.layout.plane_bytes(plane) / frame.layout.sample_bytes();
    if (shift == 0) std::fill_n(frame.plane(plane), samples, level);
    if (shift != 0) std::fill_n(reinterpret_cast<std::uint16_t*>(frame.plane(plane)), samples, level);
  }
}

}  // namespace

Converter::Converter(std::string name, const AVFrame& first, VideoFormat& format, NoticeSink on_notice)
    : name_(std::move(name)), on_notice_(std::move(on_notice)), first_(shape_of(first)) {
  check_picture_size(name_, first.width, first.height);
  const Traits traits = traits_of(first_.pixel_format);
  format.layout = {first.width, first.height, traits.depth > 8 ? 10 : 8};
  format.chroma_siting = converted_siting(traits, format.chroma_siting);
  if (is_full(first_.color)) format.color.range = ColorRange::kFull;
  if (traits.rgb) format.color.range = ColorRange::kLimited;
  if (traits.rgb || (traits.grey && format.color.matrix == AVCOL_SPC_RGB))
    format.color.matrix = format.color.primaries == AVCOL_PRI_BT2020 ? int{AVCOL_SPC_BT2020_NCL} : kRgbMatrix;
  target_ = {first.width, first.height, pixel_format_of(format.layout), format.color};
  prepare(first_);

  if (!traits.half_width_chroma || !traits.half_height_chroma || traits.alpha || traits.depth > 10) {
    const char* matrix = av_color_space_name(static_cast<AVColorSpace>(format.color.matrix));
    on_notice_(fmt::format("{}: converting {} to {}-bit 4:2:0{}{}", name_,
                           av_get_pix_fmt_name(first_.pixel_format), format.layout.bit_depth,
                           traits.rgb ? fmt::format(" with the {} matrix", matrix) : "",
                           traits.alpha ? ", dropping alpha" : ""));
  }
}

Converter::Shape Converter::shape_of(const AVFrame& picture) {
  Shape shape{picture.width,
              picture.height,
              static_cast<AVPixelFormat>(picture.format),
              {ColorRange::kLimited, static_cast<std::uint8_t>(picture.color_primaries),
               static_cast<std::uint8_t>(picture.color_trc), static_cast<std::uint8_t>(picture.colorspace)},
              from_av(picture.sample_aspect_ratio),
              field_order_of(picture) != FieldOrder::kProgressive};
  const bool untagged_grey =
      picture.color_range == AVCOL_RANGE_UNSPECIFIED && traits_of(shape.pixel_format).grey;
  if (picture.color_range == AVCOL_RANGE_JPEG || untagged_grey) shape.color.range = ColorRange::kFull;
  for (const auto& [jpeg, plain] : kJpegFormats) {
    if (shape.pixel_format != jpeg) continue;
    shape.pixel_format = plain;
    shape.color.range = ColorRange::kFull;
  }
  return shape;
}

// A tag that is as the first picture's means what it meant there, where the container may have added to it.
ColorDescription Converter::color_of(const Shape& source) const {
  ColorDescription color = source.color;
  for (const auto tag :
       {&ColorDescription::primaries, &ColorDescription::transfer, &ColorDescription::matrix}) {
    if (color.*tag == first_.color.*tag) color.*tag = target_.color.*tag;
  }
  return color;
}

// The largest area that has the picture's aspect ratio.
Converter::Area Converter::fit(const Shape& source) const {
  double stretch = 1.0 * source.width / source.height * first_.height / first_.width;
  if (is_positive(to_av(source.sample_aspect)) && is_positive(to_av(first_.sample_aspect)))
    stretch *= source.sample_aspect.value() / first_.sample_aspect.value();
  // The samples of SD formats differ this much for one aspect ratio.
  constexpr double kTolerance = 1.03;
  const auto shrink = [](int side, double factor, int unit) {
    if (factor * kTolerance >= 1 || side < 2 * unit) return std::pair(0, side);
    const int length = std::max(1, static_cast<int>(std::lround(side * factor / unit))) * unit;
    return std::pair(std::max(side - length, 0) / 2 / unit * unit, std::min(length, side));
  };
  const auto [x, width] = shrink(target_.width, stretch, 2);
  const auto [y, height] = shrink(target_.height, 1 / stretch, source.interlaced ? 4 : 2);
  return {x, y, width, height};
}

void Converter::prepare(const Shape& source) {
  source_ = source;
  area_ = fit(source);
  Shape from = source;
  Shape to = target_;
  from.color = color_of(source);
  to.width = area_.width;
  to.height = area_.height;
  regrader_.reset();
  if (Regrader::is_needed(from.color, to.color)) regrader_.emplace(from.color, to.color);
  const bool same_tag = from.color.matrix == to.color.matrix;
  to.color.matrix = matrix_used(to.color.matrix, target_.height);
  from.color.matrix = same_tag ? to.color.matrix : matrix_used(from.color.matrix, from.height);

  fields_.clear();
  // Each field must have chroma rows of its own.
  const int rows = 2 << av_pix_fmt_desc_get(from.pixel_format)->log2_chroma_h;
  if (!source.interlaced || to.height < 4 || from.height < rows || (rows > 2 && from.height % rows != 0)) {
    fields_.push_back(plan(from, to, std::nullopt));
    return;
  }
  for (const int field : {0, 1}) {
    from.height = (source.height + 1 - field) / 2;
    to.height = (area_.height + 1 - field) / 2;
    fields_.push_back(plan(from, to, field));
  }
}

std::vector<Converter::Step> Converter::plan(Shape from, const Shape& to, std::optional<int> field) const {
  std::vector<Step> steps;
  const auto go_through = [&](AVPixelFormat format) {
    Shape next = from;
    next.pixel_format = format;
    steps.push_back(make_step(std::exchange(from, next), next, field));
  };
  const Traits traits = traits_of(from.pixel_format);
  // Only as YUV can grey change its range.
  if (traits.grey && (regrader_ || is_full(from.color) != is_full(to.color))) go_through(to.pixel_format);
  if (traits.fixed_matrix) go_through(AV_PIX_FMT_RGB24);
  if (regrader_ || (!traits.rgb && !traits.grey && from.color.matrix != to.color.matrix)) {
    go_through(AV_PIX_FMT_RGB48);
    steps.back().regrades = regrader_.has_value();
  }
  if (from.width != to.width || from.height != to.height || from.pixel_format != to.pixel_format ||
      is_full(from.color) != is_full(to.color))
    steps.push_back(make_step(from, to, field));
  return steps;
}

Converter::Step Converter::make_step(const Shape& from, const Shape& to, std::optional<int> field) const {
  const Traits source = traits_of(from.pixel_format);
  const Traits target = traits_of(to.pixel_format);
  // swscale takes all grey for full range, so its levels stay only if the target is called full too.
  const int source_range = source.grey || is_full(from.color) ? 1 : 0;
  const int target_range = source.grey || is_full(to.color) ? 1 : 0;
  const int flags = SWS_BICUBIC | SWS_ACCURATE_RND | SWS_BITEXACT |
                    (source.rgb || target.rgb ? SWS_FULL_CHR_H_INT | SWS_FULL_CHR_H_INP : 0);
  std::vector<std::pair<const char*, int>> settings = {{"srcw", from.width},
                                                       {"srch", from.height},
                                                       {"src_format", from.pixel_format},
                                                       {"src_range", source_range},
                                                       {"dstw", to.width},
                                                       {"dsth", to.height},
                                                       {"dst_format", to.pixel_format},
                                                       {"dst_range", target_range},
                                                       {"sws_flags", flags}};
  // A field's chroma lies a quarter or three quarters of the way between two of its rows, in 1/256.
  if (field && source.half_height_chroma) settings.emplace_back("src_v_chr_pos", 64 + 128 * *field);
  if (field && target.half_height_chroma) settings.emplace_back("dst_v_chr_pos", 64 + 128 * *field);
  Step step{{sws_alloc_context(), sws_freeContext}, make_picture(to.width, to.height, to.pixel_format)};
  if (!step.scaler) throw std::bad_alloc();
  for (const auto& [key, value] : settings)
    check(av_opt_set_int(step.scaler.get(), key, value, 0), name_, "set up the conversion");
  if (sws_init_context(step.scaler.get(), nullptr, nullptr) < 0)
    throw file_error(name_,
                     fmt::format("cannot convert {} to 4:2:0", av_get_pix_fmt_name(from.pixel_format)));
  const int* matrix = sws_getCoefficients(to.color.matrix);
  sws_setColorspaceDetails(step.scaler.get(), matrix, source_range, matrix, target_range, 0, kFixedOne,
                           kFixedOne);
  return step;
}

void Converter::announce_change(const Shape& before) const {
  const auto announce = [&](const std::string& change, const std::string& remedy) {
    on_notice_(fmt::format("{}: {} at frame {}; {}", name_, change, frames_, remedy));
  };
  const auto text = [](const Shape& shape) {
    return fmt::format("{}x{} {}", shape.width, shape.height, av_get_pix_fmt_name(shape.pixel_format));
  };
  if (text(source_) != text(before) && text(source_) != text(target_))
    announce("the picture changes to " + text(source_), "converting it to " + text(target_));
  if (const Area old = fit(before); (area_.width != target_.width || area_.height != target_.height) &&
                                    (area_.width != old.width || area_.height != old.height))
    announce("the aspect ratio changes", "fitting the picture into the first one's, with black bars");
  if (source_.color != before.color && source_.color != first_.color)
    announce("the colour tags change", "converting to the first frame's colours");
}

void Converter::convert(const AVFrame& picture, const Frame& to) {
  if (const Shape shape = shape_of(picture); shape != source_) {
    const Shape before = source_;
    prepare(shape);
    announce_change(before);
  }
  if (area_.width != target_.width || area_.height != target_.height) fill_black(to, is_full(target_.color));
  for (int field = 0; field < std::ssize(fields_); ++field) run(field, picture, to);
  ++frames_;
}

void Converter::run(int field, const AVFrame& picture, const Frame& to) {
  const int fields = static_cast<int>(fields_.size());
  std::array<const std::uint8_t*, 4> planes{};
  std::array<int, 4> strides{};
  const int plane_count = av_pix_fmt_count_planes(source_.pixel_format);
  for (int plane = 0; plane < 4; ++plane) {
    // What follows the planes is a palette.
    planes[plane] = picture.data[plane] + (plane < plane_count ? field * picture.linesize[plane] : 0);
    strides[plane] = picture.linesize[plane] * fields;
  }
  const auto rows_in_field = [&](int rows) { return (rows + fields - 1 - field) / fields; };
  int rows = rows_in_field(picture.height);
  for (const Step& step : fields_[field]) {
    AVFrame& result = *step.result;
    check(sws_scale(step.scaler.get(), planes.data(), strides.data(), 0, rows, result.data, result.linesize),
          name_, "convert a frame");
    if (step.regrades) regrader_->apply(result);
    std::copy_n(result.data, 4, planes.begin());
    std::copy_n(result.linesize, 4, strides.begin());
    rows = result.height;
  }
  const FrameLayout area{area_.width, area_.height, to.layout.bit_depth};
  for (int plane = 0; plane < 3; ++plane) {
    const int shift = plane == 0 ? 0 : 1;
    const std::size_t row_bytes = to.layout.row_bytes(plane);
    std::uint8_t* corner =
        to.plane(plane) + ((area_.y >> shift) + field) * row_bytes + (area_.x >> shift) * area.sample_bytes();
    av_image_copy_plane(corner, static_cast<int>(row_bytes) * fields, planes[plane], strides[plane],
                        static_cast<int>(area.row_bytes(plane)), rows_in_field(area.plane_height(plane)));
  }
}

}  // namespace libav

RawConverter make_raw_converter(const std::string& name, const std::string& pixel_format, VideoFormat& format,
                                const NoticeSink& on_notice) {
  libav::ErrorWatch::take_over_log();
  const AVPixelFormat source = av_get_pix_fmt(pixel_format.c_str());
  if (source == AV_PIX_FMT_NONE || source == AV_PIX_FMT_PAL8 || sws_isSupportedInput(source) == 0) {
    throw file_error(name, fmt::format("unknown pixel format '{}'; try yuv420p or yuv420p10le", pixel_format),
                     ErrorKind::kUsage);
  }
  const int width = format.layout.width;
  const int height = format.layout.height;
  const int size = av_image_get_buffer_size(source, width, height, 1);
  libav::check(size, name, "hold a frame");
  // swscale reads a little past the last row.
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>(size + AV_INPUT_BUFFER_PADDING_SIZE);
  const std::shared_ptr<AVFrame> picture = libav::own(av_frame_alloc());
  picture->width = width;
  picture->height = height;
  picture->format = source;
  picture->color_range = static_cast<AVColorRange>(format.color.range);
  libav::set_field_order(*picture, format.field_order);
  av_image_fill_arrays(picture->data, picture->linesize, bytes->data(), source, width, height, 1);
  const auto converter = std::make_shared<libav::Converter>(name, *picture, format, on_notice);
  return {std::span(*bytes).first(size),
          [bytes, picture, converter](const Frame& to) { converter->convert(*picture, to); }};
}

}  // namespace nvc
