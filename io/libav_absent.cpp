#include "io/file_error.h"
#include "io/libav.h"

namespace nvc {
namespace {

Error needs_libav(const std::string& name, const std::string& what) {
  return file_error(name, what + " needs libav, and this nvc was built without it; use Y4M or raw YUV");
}

}  // namespace

std::optional<std::string> libav_version() { return std::nullopt; }

std::unique_ptr<FrameSource> open_libav_source(const std::string& path, std::unique_ptr<InputFile> /*file*/,
                                               const std::vector<std::string>& /*images*/,
                                               const ReaderOptions& /*options*/) {
  throw needs_libav(input_name(path), "reading this file");
}

std::unique_ptr<VideoWriter> open_libav_writer(const std::string& path, const char* muxer,
                                               const VideoFormat& /*format*/,
                                               const WriterOptions& /*options*/) {
  throw needs_libav(path, std::string("writing ") + muxer);
}

std::function<void(std::optional<TrackPacket>)> open_flac_converter(const Track& from, Track& /*to*/,
                                                                    const TrackSink& /*sink*/) {
  throw needs_libav(from.codec, "joining it to other audio");
}

RawConverter make_raw_converter(const std::string& name, const std::string& pixel_format,
                                VideoFormat& /*format*/, const ReaderOptions& /*options*/) {
  throw needs_libav(name, "converting " + pixel_format);
}

std::unique_ptr<VideoWriter> open_image_writer(const std::string& path, bool /*is_png*/,
                                               const VideoFormat& /*format*/,
                                               const WriterOptions& /*options*/) {
  throw needs_libav(path, "writing images");
}

std::optional<FrameLayout> packed_layout(const std::string& /*pixel_format*/) { return std::nullopt; }

RawPacker make_raw_packer(const std::string& name, const std::string& pixel_format,
                          const VideoFormat& /*format*/) {
  throw needs_libav(name, "writing " + pixel_format);
}

FrameConverter make_libav_converter(const std::string& name, const VideoFormat& /*from*/,
                                    const VideoFormat& /*to*/) {
  throw needs_libav(name, "converting the pixel format");
}

std::unique_ptr<FrameFilter> open_filter(const std::string& name, const VideoFormat& /*format*/,
                                         const ReaderOptions& /*options*/, const FilterInput& /*input*/) {
  throw needs_libav(name, "--filter");
}

}  // namespace nvc
