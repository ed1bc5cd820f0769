// The kinds of input behind VideoReader.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "codec/common/packet_spool.h"
#include "io/input_file.h"
#include "io/video_reader.h"

namespace nvc {

struct InputDamage {
  std::int64_t frames_before = 0;
  std::string cause;
};

class FrameSource {
 public:
  virtual ~FrameSource() = default;

  [[nodiscard]] virtual const VideoFormat& format() const = 0;
  [[nodiscard]] virtual std::optional<std::int64_t> expected_frames() const = 0;
  [[nodiscard]] virtual std::int64_t last_duration() const = 0;
  // Sets the samples and timestamp. False at the end.
  virtual bool read(Frame& frame) = 0;
  // Passes over a frame as cheaply as it can, and returns its timestamp. Nothing at the end.
  virtual std::optional<std::int64_t> skip() = 0;
  // The timestamp of the frame that read() or skip() would give. Nothing if it is known that there is none.
  virtual std::optional<std::int64_t> next_time() = 0;
  // Passes over frames before this time, as far as it can without decoding them. `tidy` may empty packets().
  virtual void approach(std::int64_t /*time*/, const std::function<void()>& /*tidy*/) {}
  // No more frames are wanted. Reads on until the other tracks have reached this time.
  virtual void read_tracks_until(std::int64_t /*time*/) {}

  // Times are the source's own.
  [[nodiscard]] virtual Metadata metadata() const { return {}; }
  // For each track, what has been read of it, which may be ahead of the frames or behind them.
  [[nodiscard]] virtual std::span<PacketSpool> packets() { return {}; }
  // Of the frame last read, for the track of kind kFrameData.
  [[nodiscard]] virtual std::vector<SideData> frame_data() { return {}; }
  // Those that the input refers to, as a playlist does.
  [[nodiscard]] virtual std::vector<std::string> other_files() const { return {}; }

  // The first that was met. A source reads on past it if it can.
  [[nodiscard]] const std::optional<InputDamage>& damage() const { return damage_; }

 protected:
  void note_damage(std::int64_t frames_before, const std::string& cause) {
    if (!damage_) damage_ = {frames_before, cause};
  }

 private:
  std::optional<InputDamage> damage_;
};

// Throws unless the codec takes pictures of this size.
void check_picture_size(const std::string& name, std::int64_t width, std::int64_t height);

// Those that an ffconcat or HLS playlist names, through any further lists. Other files name none.
void add_listed_files(const std::string& path, std::set<std::string>& files);

// Whether the file starts like an MP4 or QuickTime file.
[[nodiscard]] bool starts_like_mp4(InputFile& file);

std::unique_ptr<FrameSource> open_y4m_source(std::unique_ptr<InputFile> file, const ReaderOptions& options);
std::unique_ptr<FrameSource> open_raw_source(std::unique_ptr<InputFile> file, const ReaderOptions& options);

}  // namespace nvc
