#include "io/libav/converter.h"

extern "C" {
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
#include "io/frame_source.h"
#include "io/libav/video_format.h"
#include "io/pixel_format.h"

namespace nvc::libav {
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
  bool half_width_chroma;
  bool half_height_chroma;
};

Traits traits_of(AVPixelFormat format) {
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(format);
  const ChromaFormat chroma = nearest_layout(format).chroma;
  const bool rgb = chroma == ChromaFormat::kRgb;
  return {
      .rgb = rgb,
      .fixed_matrix = rgb && (av_get_bits_per_pixel(&info) <= 8 || (info.flags & AV_PIX_FMT_FLAG_BAYER) != 0),
      .grey = chroma == ChromaFormat::kGrey,
      .half_width_chroma = info.log2_chroma_w == 1,
      .half_height_chroma = info.log2_chroma_h == 1};
}

bool is_full(const ColorDescription& color) { return color.range == ColorRange::kFull; }

// One name for each matrix. Where there is no tag, players go by the size.
std::uint8_t matrix_used(std::uint8_t tag, int height) {
  if (tag == AVCOL_SPC_RGB) tag = AVCOL_SPC_UNSPECIFIED;
  if (tag == AVCOL_SPC_UNSPECIFIED && height >= 720) return AVCOL_SPC_BT709;
  return tag == AVCOL_SPC_UNSPECIFIED || tag == AVCOL_SPC_BT470BG ? std::uint8_t{AVCOL_SPC_SMPTE170M} : tag;
}

// Whether import_plane() does all that is needed, given one size, range and matrix.
bool is_direct(AVPixelFormat from, AVPixelFormat to) {
  const FrameLayout source = nearest_layout(from);
  const FrameLayout target = nearest_layout(to);
  if (!is_importable(from)) return false;
  if (target.chroma == ChromaFormat::kGrey) return source.chroma != ChromaFormat::kRgb;
  if (target.chroma == ChromaFormat::kRgb) return !source.is_chroma(1);
  return source.chroma == target.chroma && source.bit_depth == target.bit_depth;
}

void fill_black(const Frame& frame, bool full_range) {
  const FrameLayout& layout = frame.layout;
  const int shift = layout.bit_depth - 8;
  for (int plane = 0; plane < layout.planes(); ++plane) {
    const int luma = full_range ? 0 : 16;
    const int level =
        layout.is_alpha(plane) ? layout.max_value() : (layout.is_chroma(plane) ? 128 : luma) << shift;
    const std::size_t samples = layout.plane_bytes(plane) / layout.sample_bytes();
    if (shift == 0) std::fill_n(frame.plane(plane), samples, level);
    if (shift != 0) std::fill_n(reinterpret_cast<std::uint16_t*>(frame.plane(plane)), samples, level);
  }
}

}  // namespace

Converter::Converter(std::string name, const AVFrame& first, const VideoFormat& from, const VideoFormat& to)
    : name_(std::move(name)),
      first_(shape_of(first)),
      first_format_(from),
      layout_(to.layout),
      target_{layout_.width, layout_.height, carrier_of(layout_), to.color} {
  if (layout_.chroma == ChromaFormat::kGrey && to.color.range == ColorRange::kUnspecified)
    target_.color.range = ColorRange::kFull;
  prepare(first_);
}

Converter Converter::for_input(const std::string& name, const AVFrame& first, VideoFormat& format,
                               const ReaderOptions& options, const std::optional<FrameLayout>& widest) {
  check_picture_size(name, first.width, first.height);
  const Shape shape = shape_of(first);
  format.layout = nearest_layout(first);
  if (is_full(shape.color)) format.color.range = ColorRange::kFull;
  const VideoFormat from = format;
  const bool is_widened = widest.value_or(from.layout) != from.layout;
  format =
      choose_format(name, is_widened ? pixel_format_name(*widest) : av_get_pix_fmt_name(shape.pixel_format),
                    converted_format(from, widest.value_or(from.layout)),
                    is_exact(shape.pixel_format) || is_indexed(shape.pixel_format), options);
  Converter converter(name, first, from, format);
  converter.on_notice_ = options.on_notice;
  converter.is_lossless_ = options.lossless;
  return converter;
}

Converter::Shape Converter::shape_of(const AVFrame& picture) {
  Shape shape{picture.width,
              picture.height,
              static_cast<AVPixelFormat>(picture.format),
              {ColorRange::kLimited, static_cast<std::uint8_t>(picture.color_primaries),
               static_cast<std::uint8_t>(picture.color_trc), static_cast<std::uint8_t>(picture.colorspace)},
              from_av(picture.sample_aspect_ratio),
              field_order_of(picture) != FieldOrder::kProgressive,
              nearest_layout(picture).alpha};
  const Traits traits = traits_of(shape.pixel_format);
  if (picture.color_range == AVCOL_RANGE_JPEG || traits.rgb ||
      (picture.color_range == AVCOL_RANGE_UNSPECIFIED && traits.grey))
    shape.color.range = ColorRange::kFull;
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
    if (color.*tag == first_.color.*tag) color.*tag = first_format_.color.*tag;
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
  const bool same_tag = from.color.matrix == first_format_.color.matrix;
  to.color.matrix = matrix_used(to.color.matrix, target_.height);
  from.color.matrix = matrix_used(from.color.matrix, same_tag ? first_.height : from.height);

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
    if (traits_of(format).rgb) next.color.range = ColorRange::kFull;
    steps.push_back(make_step(std::exchange(from, next), next, field));
  };
  const auto changes_range = [&] { return is_full(from.color) != is_full(to.color); };
  const Traits traits = traits_of(from.pixel_format);
  const Traits target = traits_of(to.pixel_format);
  const bool changes_matrix =
      !traits.rgb && !traits.grey && !target.rgb && !target.grey && from.color.matrix != to.color.matrix;
  if (traits.fixed_matrix) go_through(from.alpha ? AV_PIX_FMT_RGBA : AV_PIX_FMT_RGB24);
  if (traits.grey && is_indexed(from.pixel_format)) go_through(AV_PIX_FMT_GRAY8);
  // Only as YUV can grey change its range.
  if (traits.grey && (regrader_ || changes_range())) go_through(AV_PIX_FMT_YUVA444P16);
  if (regrader_ || changes_matrix) {
    go_through(AV_PIX_FMT_RGBA64);
    steps.back().regrades = regrader_.has_value();
  }
  if (target.grey && changes_range()) {
    Shape levels = to;
    levels.pixel_format = AV_PIX_FMT_YUVA444P16;
    steps.push_back(make_step(std::exchange(from, levels), levels, field));
  }
  if (from.width != to.width || from.height != to.height || changes_range() ||
      !is_direct(from.pixel_format, to.pixel_format))
    steps.push_back(make_step(from, to, field));
  return steps;
}

Converter::Step Converter::make_step(const Shape& from, const Shape& to, std::optional<int> field) const {
  const Traits source = traits_of(from.pixel_format);
  const Traits target = traits_of(to.pixel_format);
  // swscale takes all grey for full range, so levels stay only if the other side is called full too.
  const int source_range = source.grey || target.grey || is_full(from.color) ? 1 : 0;
  const int target_range = source.grey || target.grey || is_full(to.color) ? 1 : 0;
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
  if (source.half_width_chroma && !target.half_width_chroma &&
      first_format_.chroma_siting == ChromaSiting::kLeft)
    settings.emplace_back("src_h_chr_pos", 0);
  Step step{{sws_alloc_context(), sws_freeContext}, make_picture(to.width, to.height, to.pixel_format)};
  if (!step.scaler) throw std::bad_alloc();
  for (const auto& [key, value] : settings)
    check(av_opt_set_int(step.scaler.get(), key, value, 0), name_, "set up the conversion");
  if (sws_init_context(step.scaler.get(), nullptr, nullptr) < 0)
    throw file_error(name_, fmt::format("cannot convert {} to {}", av_get_pix_fmt_name(from.pixel_format),
                                        av_get_pix_fmt_name(to.pixel_format)));
  const int* matrix = sws_getCoefficients((target.rgb ? from : to).color.matrix);
  sws_setColorspaceDetails(step.scaler.get(), matrix, source_range, matrix, target_range, 0, kFixedOne,
                           kFixedOne);
  return step;
}

// Grey is RGB with equal planes, opaque is alpha at its peak, and 16 bits of full range hold 8.
bool Converter::keeps_samples() const {
  const FrameLayout own = nearest_layout(source_.pixel_format);
  const std::size_t lookups = is_indexed(source_.pixel_format) ? 1 : 0;
  return fields_[0].size() == lookups && (lookups > 0 || is_exact(source_.pixel_format)) &&
         own.bit_depth <= layout_.bit_depth && own.colour_planes() <= layout_.colour_planes() &&
         (layout_.alpha || !source_.alpha);
}

void Converter::announce_change(const Shape& before) const {
  if (keeps_samples()) return;
  const auto refuse = [&](const std::string& change) {
    throw file_error(name_, fmt::format("{} at frame {}, which --lossless cannot follow", change, frames_));
  };
  const auto announce = [&](const std::string& change, const std::string& remedy) {
    if (is_lossless_) return refuse(change);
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
  if (is_lossless_) refuse("the picture changes");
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
  Pixels pixels{source_.pixel_format, is_full(target_.color)};
  const int plane_count = av_pix_fmt_count_planes(source_.pixel_format);
  for (int plane = 0; plane < 4; ++plane) {
    // What follows the planes is a palette.
    pixels.planes[plane] = picture.data[plane] + (plane < plane_count ? field * picture.linesize[plane] : 0);
    pixels.strides[plane] = picture.linesize[plane] * fields;
  }
  const auto rows_in_field = [&](int rows) { return (rows + fields - 1 - field) / fields; };
  int rows = rows_in_field(picture.height);
  for (const Step& step : fields_[field]) {
    AVFrame& result = *step.result;
    check(sws_scale(step.scaler.get(), pixels.planes.data(), pixels.strides.data(), 0, rows, result.data,
                    result.linesize),
          name_, "convert a frame");
    if (step.regrades) regrader_->apply(result);
    pixels.format = static_cast<AVPixelFormat>(result.format);
    std::copy_n(result.data, 4, pixels.planes.begin());
    std::copy_n(result.linesize, 4, pixels.strides.begin());
    rows = result.height;
  }
  FrameLayout area = layout_;
  area.width = area_.width;
  area.height = area_.height;
  for (int plane = 0; plane < layout_.planes(); ++plane) {
    const auto row_bytes = static_cast<std::ptrdiff_t>(layout_.row_bytes(plane));
    std::uint8_t* corner = to.plane(plane) + ((area_.y >> area.shift_y(plane)) + field) * row_bytes +
                           (area_.x >> area.shift_x(plane)) * area.sample_bytes();
    import_plane(
        pixels, layout_, plane,
        {corner, row_bytes * fields, area.plane_width(plane), rows_in_field(area.plane_height(plane))});
  }
}

}  // namespace nvc::libav
