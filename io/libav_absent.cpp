#include "io/file_error.h"
#include "io/libav.h"

namespace nvc {
namespace {

Error needs_libav(const std::string& name, const std::string& what) {
  return file_error(name, what + " needs libav, and this nvc was built without it; use 4:2:0 Y4M or raw YUV");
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
                                VideoFormat& /*format*/, const NoticeSink& /*on_notice*/) {
  throw needs_libav(name, "converting " + pixel_format);
}

}  // namespace nvc
