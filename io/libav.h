// What io asks of libav. A build without it has versions of these that throw.
#pragma once

#include <functional>

#include "io/frame_source.h"
#include "io/video_writer.h"

namespace nvc {

// Without a file, the input is these images.
std::unique_ptr<FrameSource> open_libav_source(const std::string& path, std::unique_ptr<InputFile> file,
                                               const std::vector<std::string>& images,
                                               const ReaderOptions& options);

// `muxer` is "mp4" or "matroska".
std::unique_ptr<VideoWriter> open_libav_writer(const std::string& path, const char* muxer,
                                               const VideoFormat& format, const WriterOptions& options);

// Makes `to` a FLAC track of its rate and channels. The result takes `from`'s packets, and then nothing.
std::function<void(std::optional<TrackPacket>)> open_flac_converter(const Track& from, Track& to,
                                                                    const TrackSink& sink);

// Turns raw frames of another pixel format into 4:2:0.
struct RawConverter {
  std::span<std::uint8_t> input;                 // one frame; lives as long as `convert`
  std::function<void(const Frame& to)> convert;  // from `input`
};

// `format` describes the input's size and colour, and is changed to describe the converted frames.
RawConverter make_raw_converter(const std::string& name, const std::string& pixel_format, VideoFormat& format,
                                const NoticeSink& on_notice);

}  // namespace nvc
