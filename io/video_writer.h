// Frames into Y4M, raw YUV, MP4 or Matroska.
#pragma once

#include <memory>
#include <string>

#include "codec/common/frame.h"
#include "codec/common/track.h"
#include "io/notice.h"
#include "io/output_file.h"

namespace nvc {

struct WriterOptions {
  bool overwrite = false;
  NoticeSink on_notice = ignore_notice;
  Metadata metadata;  // with times from the same zero as the frames'
  int threads = 0;    // for libav; 0 lets it choose
};

// Without finish(), no file appears and an older one stays as it was.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;
  [[nodiscard]] virtual OutputFile& file() = 0;
  // Does not keep the frame.
  virtual void write(const Frame& frame) = 0;
  // A packet may come any time before the frames that it goes with, or up to a minute after them. The output
  // starts with the first frame, or with sound that comes before it.
  virtual void write_packet(const TrackPacket& /*packet*/) {}
  // The last frame's duration is in the format's time base; 0 means one period of the frame rate.
  virtual void finish(std::int64_t last_duration) = 0;
  // After a failure, makes a seekable file valid with the frames that have reached it, and returns their
  // number. The file is not committed.
  virtual std::int64_t end_early() = 0;
};

// The extension decides, in any case: .y4m, .yuv, .mp4 or .mkv. "-", pipes and devices get Y4M.
[[nodiscard]] std::unique_ptr<VideoWriter> open_video_writer(const std::string& path,
                                                             const VideoFormat& format,
                                                             const WriterOptions& options = {});

}  // namespace nvc
