// Frames into Y4M, raw YUV, MP4, Matroska, PNG or JPEG.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codec/common/frame.h"
#include "codec/common/track.h"
#include "io/notice.h"
#include "io/output_file.h"

namespace nvc {

constexpr const char* kContainerNames = "y4m|yuv|mp4|mkv|png|jpg";
constexpr const char* kCodecNames = "h264|hevc|av1|vp9|ffv1|raw";

struct WriterOptions {
  bool overwrite = false;
  NoticeSink on_notice = ignore_notice;
  Metadata metadata;      // with times from the same zero as the frames'
  int threads = 0;        // for libav; 0 lets it choose
  std::string container;  // one of kContainerNames; if empty, the extension decides
  // FFmpeg's name. If empty, it is the frames' own where the output holds that, but 4:2:0 in a lossy MP4.
  std::string pixel_format;
  // For MP4 and Matroska.
  std::string codec;  // one of kCodecNames; if empty, the first that fits
  std::optional<int> crf;
  // Refuses an output that would change a sample, other than by `pixel_format`.
  bool lossless = false;
};

// Without finish(), no file appears and an older one stays as it was. The images of a series appear one by
// one.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;
  // For messages. It changes if a shorter video goes beside an older file.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual bool takes_one_frame() const { return false; }
  // Does not keep the frame.
  virtual void write(const Frame& frame) = 0;
  // A packet may come any time before the frames that it goes with, or up to a minute after them. The output
  // starts with the first frame, or with sound that comes before it.
  virtual void write_packet(const TrackPacket& /*packet*/) {}
  // The last frame's duration is in the format's time base; 0 means one period of the frame rate. A video
  // that is shorter than was asked for never replaces an older file.
  virtual void finish(std::int64_t last_duration, bool is_shorter) = 0;
  // After a failure, closes a valid, shorter video of the frames that have reached the disk, and returns
  // their number.
  virtual std::int64_t keep_written_frames() = 0;
};

// An extension counts in any case. "-", pipes and devices without one get Y4M. Options that the output has no
// use for throw ErrorKind::kUsage.
[[nodiscard]] std::unique_ptr<VideoWriter> open_video_writer(const std::string& path,
                                                             const VideoFormat& format,
                                                             const WriterOptions& options = {});

// The path, and the existing images that it stands for.
[[nodiscard]] std::vector<std::string> output_files(const std::string& path);

}  // namespace nvc
