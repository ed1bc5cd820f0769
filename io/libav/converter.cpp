#include "io/libav/converter.h"

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "io/file_error.h"
#include "io/libav.h"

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
  bool grey;
  bool alpha;
  bool half_width_chroma;
  bool half_height_chroma;
  int depth;
};

Traits traits_of(AVPixelFormat format) {
  const AVPixFmtDescriptor& info = *av_pix_fmt_desc_get(format);
  const bool rgb = (info.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0;
  return {.rgb = rgb,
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

}  // namespace

Converter::Converter(std::string name, const AVFrame& first, VideoFormat& format, NoticeSink on_notice)
    : name_(std::move(name)), on_notice_(std::move(on_notice)), source_(shape_of(first)) {
  check_picture_size(name_, first.width, first.height);
  const Traits traits = traits_of(source_.pixel_format);
  format.layout = {first.width, first.height, traits.depth > 8 ? 10 : 8};
  format.chroma_siting = converted_siting(traits, format.chroma_siting);
  if (source_.full_range) format.color.range = ColorRange::kFull;
  if (traits.grey && format.color.matrix == AVCOL_SPC_RGB) format.color.matrix = AVCOL_SPC_UNSPECIFIED;
  if (traits.rgb) {
    format.color.range = ColorRange::kLimited;
    format.color.matrix = format.color.primaries == AVCOL_PRI_BT2020 ? AVCOL_SPC_BT2020_NCL : AVCOL_SPC_BT709;
  }
  matrix_ = format.color.matrix;
  target_ = {first.width, first.height, pixel_format_of(format.layout),
             format.color.range == ColorRange::kFull};
  scaled_ = make_picture(format.layout);
  prepare(source_);

  if (!traits.half_width_chroma || !traits.half_height_chroma || traits.alpha || traits.depth > 10) {
    on_notice_(fmt::format("{}: converting {} to {}-bit 4:2:0{}{}", name_,
                           av_get_pix_fmt_name(source_.pixel_format), format.layout.bit_depth,
                           traits.rgb ? fmt::format(" with the {} matrix",
                                                    av_color_space_name(static_cast<AVColorSpace>(matrix_)))
                                      : "",
                           traits.alpha ? ", dropping alpha" : ""));
  }
}

Converter::Shape Converter::shape_of(const AVFrame& picture) {
  const auto format = static_cast<AVPixelFormat>(picture.format);
  for (const auto& [jpeg, plain] : kJpegFormats) {
    if (format == jpeg) return {picture.width, picture.height, plain, true};
  }
  const bool untagged_grey = picture.color_range == AVCOL_RANGE_UNSPECIFIED && traits_of(format).grey;
  return {picture.width, picture.height, format, picture.color_range == AVCOL_RANGE_JPEG || untagged_grey};
}

void Converter::prepare(const Shape& source) {
  source_ = source;
  scaler_.reset();
  if (source == target_) return;
  const Traits traits = traits_of(source.pixel_format);
  // swscale takes all grey for full range, so its levels stay only if the target is called full too.
  const int source_range = traits.grey || source.full_range ? 1 : 0;
  const int target_range = traits.grey || target_.full_range ? 1 : 0;
  const int flags = SWS_BICUBIC | SWS_ACCURATE_RND | SWS_BITEXACT |
                    (traits.rgb ? SWS_FULL_CHR_H_INT | SWS_FULL_CHR_H_INP : 0);
  const std::pair<const char*, int> settings[] = {{"srcw", source.width},
                                                  {"srch", source.height},
                                                  {"src_format", source.pixel_format},
                                                  {"src_range", source_range},
                                                  {"dstw", target_.width},
                                                  {"dsth", target_.height},
                                                  {"dst_format", target_.pixel_format},
                                                  {"dst_range", target_range},
                                                  {"sws_flags", flags}};
  scaler_.reset(sws_alloc_context(), sws_freeContext);
  if (!scaler_) throw std::bad_alloc();
  for (const auto& [key, value] : settings)
    check(av_opt_set_int(scaler_.get(), key, value, 0), name_, "set up the conversion");
  if (sws_init_context(scaler_.get(), nullptr, nullptr) < 0)
    throw file_error(name_,
                     fmt::format("cannot convert {} to 4:2:0", av_get_pix_fmt_name(source.pixel_format)));
  const int* matrix = sws_getCoefficients(matrix_);
  sws_setColorspaceDetails(scaler_.get(), matrix, source_range, matrix, target_range, 0, kFixedOne,
                           kFixedOne);
}

void Converter::convert(const AVFrame& picture, const Frame& to) {
  if (const Shape shape = shape_of(picture); shape != source_) {
    prepare(shape);
    if (shape != target_) {
      on_notice_(fmt::format("{}: the picture changes to {}x{} {} at frame {}; converting it to {}x{} {}",
                             name_, shape.width, shape.height, av_get_pix_fmt_name(shape.pixel_format),
                             frames_, target_.width, target_.height,
                             av_get_pix_fmt_name(target_.pixel_format)));
    }
  }
  if (scaler_) {
    check(sws_scale(scaler_.get(), picture.data, picture.linesize, 0, picture.height, scaled_->data,
                    scaled_->linesize),
          name_, "convert a frame");
  }
  const AVFrame& ready = scaler_ ? *scaled_ : picture;
  for (int plane = 0; plane < 3; ++plane) {
    const int row_bytes = static_cast<int>(to.layout.row_bytes(plane));
    av_image_copy_plane(to.plane(plane), row_bytes, ready.data[plane], ready.linesize[plane], row_bytes,
                        to.layout.plane_height(plane));
  }
  ++frames_;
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
  av_image_fill_arrays(picture->data, picture->linesize, bytes->data(), source, width, height, 1);
  const auto converter = std::make_shared<libav::Converter>(name, *picture, format, on_notice);
  return {std::span(*bytes).first(size),
          [bytes, picture, converter](const Frame& to) { converter->convert(*picture, to); }};
}

}  // namespace nvc
