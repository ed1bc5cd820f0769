// The converter and the packings, for callers that know nothing of libav.
extern "C" {
#include <libavutil/imgutils.h>
#include <libswscale/swscale.h>
}

#include <fmt/core.h>

#include "io/file_error.h"
#include "io/libav.h"
#include "io/libav/converter.h"
#include "io/libav/video_format.h"

namespace nvc {

std::optional<FrameLayout> packed_layout(const std::string& pixel_format) {
  const AVPixelFormat format = av_get_pix_fmt(pixel_format.c_str());
  if (format == AV_PIX_FMT_NONE || !libav::is_exact(format) || pixel_format.starts_with("yuvj"))
    return std::nullopt;
  return libav::nearest_layout(format);
}

RawConverter make_raw_converter(const std::string& name, const std::string& pixel_format, VideoFormat& format,
                                const ReaderOptions& options) {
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
  libav::tag_picture(format, *picture);
  av_image_fill_arrays(picture->data, picture->linesize, bytes->data(), source, width, height, 1);
  const auto converter =
      std::make_shared<libav::Converter>(libav::Converter::for_input(name, *picture, format, options));
  return {std::span(*bytes).first(size),
          [bytes, picture, converter](const Frame& to) { converter->convert(*picture, to); }};
}

FrameConverter make_libav_converter(const std::string& name, const VideoFormat& from, const VideoFormat& to) {
  libav::ErrorWatch::take_over_log();
  const libav::Owned<AVFrame> like = libav::own(av_frame_alloc());
  like->width = from.layout.width;
  like->height = from.layout.height;
  like->format = libav::carrier_of(from.layout);
  libav::tag_picture(from, *like);
  const auto converter = std::make_shared<libav::Converter>(name, *like, from, to);
  return [converter, from, layout = to.layout](const Frame& frame) {
    Frame result = Frame::allocate(layout);
    result.timestamp = frame.timestamp;
    converter->convert(*libav::export_picture(frame, from, libav::carrier_of(from.layout)), result);
    return result;
  };
}

RawPacker make_raw_packer(const std::string& name, const std::string& pixel_format,
                          const VideoFormat& format) {
  return [name, format, packing = av_get_pix_fmt(pixel_format.c_str())](const Frame& frame) {
    const libav::Owned<AVFrame> picture = libav::export_picture(frame, format, packing);
    std::vector<std::uint8_t> bytes(av_image_get_buffer_size(packing, picture->width, picture->height, 1));
    libav::check(av_image_copy_to_buffer(bytes.data(), static_cast<int>(bytes.size()), picture->data,
                                         picture->linesize, packing, picture->width, picture->height, 1),
                 name, "pack a frame");
    return bytes;
  };
}

}  // namespace nvc
