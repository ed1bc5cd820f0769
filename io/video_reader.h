// Any video as frames of one layout.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "codec/common/frame.h"
#include "codec/common/track.h"
#include "io/notice.h"

namespace nvc {

struct PictureSize {
  int width = 0;
  int height = 0;
};

// In seconds from the first frame. It holds the frames that start in it.
struct TimeRange {
  double start = 0;
  std::optional<double> duration;
};

// For ReaderOptions::convert: 4:2:0 without alpha, at 8 bits if the input has 8, and otherwise at 10.
constexpr const char* kBasicFormat = "420";

struct ReaderOptions {
  // Giving a size makes the input raw YUV, unless it starts like Y4M or a common container.
  std::optional<PictureSize> raw_size;
  std::string raw_pixel_format;  // FFmpeg's name for it; empty means yuv420p
  // Replaces the input's own rate and timestamps, and drops the tracks that would be out of step.
  std::optional<Rational> frame_rate;
  std::optional<std::int64_t> max_frames;
  // Once it is set, the input ends, even if it is a pipe that has gone silent.
  const std::atomic<bool>* cancel = nullptr;
  NoticeSink on_notice = ignore_notice;
  // The frames before this one are passed over, and time starts at it.
  std::int64_t first_frame = 0;
  // Without it, only the pictures are read, and metadata() is empty.
  bool keep_tracks = false;
  bool drop_audio = false;
  // Leaves out all that may be private, but not what is needed to show the video rightly.
  bool drop_metadata = false;
  // Like FFmpeg's -map, in order: "a:1" takes streams, "-s" leaves them out, "s?" may match none.
  std::vector<std::string> maps;
  int threads = 0;  // for libav and large raw frames; 0 lets them choose
  // Like `first_frame` and `max_frames`, and counted from that frame if there is no start.
  TimeRange times;
  // An FFmpeg filter graph. It gets the range's frames, turned as they are shown.
  std::string filter;
  // The frames' pixel format, by FFmpeg's name or kBasicFormat. If empty, the nearest to the input's own.
  std::string convert;
  int max_bit_depth = 12;
  // Keeps 16 bits, and refuses an input whose samples would change.
  bool lossless = false;

  [[nodiscard]] bool has_range() const {
    return first_frame > 0 || max_frames || times.start > 0 || times.duration;
  }
};

using FrameAllocator = std::function<Frame(const FrameLayout&)>;

class FrameFilter;
class FrameSource;
class TrackCutter;

// Errors name the file.
class VideoReader {
 public:
  // Y4M is recognised by content and raw YUV by its options or extension; libav reads the rest.
  // "-" is standard input.
  explicit VideoReader(const std::string& path, const ReaderOptions& options = {});
  ~VideoReader();
  VideoReader(const VideoReader&) = delete;
  VideoReader& operator=(const VideoReader&) = delete;

  [[nodiscard]] const VideoFormat& format() const;
  // A hint for progress reports.
  [[nodiscard]] std::optional<std::int64_t> expected_frames() const;

  // The next frame, which may be kept, or nothing at the end. Timestamps rise from 0. A cut or damaged input
  // throws ErrorKind::kDamaged after its usable frames; one without any throws kFailed.
  [[nodiscard]] std::optional<Frame> read();
  // How long the frame last read is shown, in the format's time base.
  [[nodiscard]] std::int64_t last_duration() const;

  // Every file that the input reads, such as each image of a sequence.
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  // A batch of the packets that start no later than the frame last read, and once read() has ended, of all
  // that go with the frames. Call it until it gives none.
  [[nodiscard]] std::vector<TrackPacket> take_packets();

  // From any thread: a wait for more input ends, and no frames follow.
  void abandon() { stop_.request_stop(); }

  // Replaces the reader's own recycled buffers, for instance by memory that a GPU copies faster.
  void set_allocator(FrameAllocator allocate) { allocate_ = std::move(allocate); }

 private:
  [[nodiscard]] bool cancelled() const;
  [[nodiscard]] std::int64_t source_duration() const;
  std::optional<Frame> read_range(const FrameAllocator& allocate);
  bool skip_frame();
  bool skip_to_first_frame();
  bool is_at_limit();
  void keep_frame_data(std::int64_t time);
  void end_tracks();
  void report_end() const;

  std::string name_;
  ReaderOptions options_;
  std::vector<std::string> files_;
  std::stop_source stop_;
  std::unique_ptr<FrameSource> source_;
  VideoFormat format_;  // before the filter
  FrameAllocator allocate_;
  Metadata metadata_;
  std::unique_ptr<TrackCutter> cutter_;
  std::optional<std::int64_t> origin_;  // the source's time of its own first frame
  std::int64_t skipped_ = 0;
  std::int64_t frames_ = 0;
  std::int64_t zero_ = 0;  // the source's time of the first frame
  std::int64_t last_time_ = 0;
  bool at_limit_ = false;
  bool ended_ = false;
  std::unique_ptr<FrameFilter> filter_;
};

// The images that a name like "f_%03d.png" stands for, in the order of their numbers, or else just the path.
[[nodiscard]] std::vector<std::string> input_files(const std::string& path);

// Whether this build reads and writes formats other than Y4M and raw YUV; if so, libav's version.
[[nodiscard]] std::optional<std::string> libav_version();

}  // namespace nvc
