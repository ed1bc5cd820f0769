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

std::unique_ptr<VideoWriter> open_image_writer(const std::string& path, bool is_png,
                                               const VideoFormat& format, const WriterOptions& options);

// Makes `to` a FLAC track of its rate and channels. The result takes `from`'s packets, and then nothing.
std::function<void(std::optional<TrackPacket>)> open_flac_converter(const Track& from, Track& to,
                                                                    const TrackSink& sink);

// Turns raw frames of another pixel format into a layout.
struct RawConverter {
  std::span<std::uint8_t> input;                 // one frame; lives as long as `convert`
  std::function<void(const Frame& to)> convert;  // from `input`
};

// `format` describes the input's size and colour, and is changed to describe the converted frames.
RawConverter make_raw_converter(const std::string& name, const std::string& pixel_format, VideoFormat& format,
                                const ReaderOptions& options);

// Without a size. Nothing unless the format has a layout's very samples.
std::optional<FrameLayout> packed_layout(const std::string& pixel_format);

// Gives a frame's bytes in a pixel format that has its components.
using RawPacker = std::function<std::vector<std::uint8_t>(const Frame&)>;
RawPacker make_raw_packer(const std::string& name, const std::string& pixel_format,
                          const VideoFormat& format);

// To another layout and other colours, at one size.
using FrameConverter = std::function<Frame(const Frame&)>;
FrameConverter make_libav_converter(const std::string& name, const VideoFormat& from, const VideoFormat& to);

inline FrameConverter make_frame_converter(const std::string& name, const VideoFormat& from,
                                           const VideoFormat& to) {
  if (from.layout == to.layout && from.color == to.color) return [](const Frame& frame) { return frame; };
  return make_libav_converter(name, from, to);
}

// As VideoReader's members of these names.
struct FilterInput {
  std::function<std::optional<Frame>()> read;
  std::function<std::int64_t()> last_duration;
};

class FrameFilter {
 public:
  virtual ~FrameFilter() = default;
  [[nodiscard]] virtual const VideoFormat& format() const = 0;
  [[nodiscard]] virtual std::int64_t last_duration() const = 0;
  // Sets the samples and timestamp. False at the end.
  virtual bool read(Frame& frame) = 0;
};

// Applies the options' `filter`, and then their choice of pixel format. It reads the first frames at once.
std::unique_ptr<FrameFilter> open_filter(const std::string& name, const VideoFormat& format,
                                         const ReaderOptions& options, const FilterInput& input);

}  // namespace nvc
