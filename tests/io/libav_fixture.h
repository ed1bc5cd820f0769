// Makes inputs with the ffmpeg command, and passes them from a reader to a writer without the codec.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "io/video_writer.h"
#include "tests/io/read_all.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/y4m_text.h"

namespace nvc::test {

constexpr FrameLayout kLayout{64, 48};

class Libav : public testing::Test, protected ScratchFolder {
 protected:
  void SetUp() override {
    if (!libav_version()) GTEST_SKIP() << "built without libav";
    write("in.y4m", y4m_text(kLayout, 10));
  }

  // Returns what the script printed.
  std::string run(const std::string& script) const {  // NOLINT(modernize-use-nodiscard)
    const ShellResult result = shell(script);
    EXPECT_EQ(result.code, 0) << script << "\n" << result.err;
    return result.out;
  }
  void ffmpeg(const std::string& arguments) const { run("ffmpeg -v error -y -i in.y4m " + arguments); }
  // Its inputs are 25 fps of video and a tone, of these lengths in seconds.
  void film(double video, double sound, const std::string& arguments) const {
    run("ffmpeg -v error -y -f lavfi -i testsrc2=s=32x32:d=" + std::to_string(video) +
        " -f lavfi -i sine=r=48000:d=" + std::to_string(sound) + " " + arguments);
  }
  // As mono of 16 bits.
  [[nodiscard]] std::string sound_of(const std::string& name) const {
    return run("ffmpeg -v error -i " + name + " -map 0:a:0 -ac 1 -f s16le -");
  }

  [[nodiscard]] Video read_tracks(const std::string& name, ReaderOptions options = {}) const {
    options.keep_tracks = true;
    return read_all(path(name), options);
  }

  // Returns the writer's notices.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  std::string save(const Video& video, const std::string& name, WriterOptions options = {}) const {
    std::string notices;
    options.overwrite = true;
    options.on_notice = [&](const std::string& line) { notices += line + '\n'; };
    options.metadata = video.metadata;
    options.threads = 1;
    const auto writer = open_video_writer(path(name), video.format, options);
    for (const TrackPacket& packet : video.packets) writer->write_packet(packet);
    for (std::size_t i = 0; i < video.samples.size(); ++i)
      writer->write(frame_of(video.format.layout, video.samples[i], video.timestamps[i]));
    writer->finish(video.last_duration, false);
    return notices;
  }

  [[nodiscard]] Video round_trip(const std::string& name, const VideoFormat& format,
                                 const std::vector<std::int64_t>& timestamps = {0, 1}) const {
    save({format, std::vector(timestamps.size(), wave_samples(format.layout, 0)), timestamps}, name);
    return read_all(path(name));
  }
};

// Of the bytes.
inline double mean_difference(const std::string& a, const std::string& b) {
  if (a.empty() || a.size() != b.size()) return 255;
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i)
    sum += std::abs(static_cast<std::uint8_t>(a[i]) - static_cast<std::uint8_t>(b[i]));
  return sum / static_cast<double>(a.size());
}

// When each packet of a track starts, in seconds from the first frame.
inline std::vector<double> times_of(const Video& video, std::size_t track = 0) {
  std::vector<double> times;
  for (const TrackPacket& packet : video.packets) {
    if (packet.track == track)
      times.push_back(static_cast<double>(packet.timestamp) *
                      video.metadata.tracks.at(track).time_base.value());
  }
  return times;
}

}  // namespace nvc::test
