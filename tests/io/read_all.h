// Everything that a VideoReader gives for a file.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "io/video_reader.h"
#include "kernels/runtime/error.h"

namespace nvc::test {

struct Video {
  VideoFormat format;
  std::vector<std::string> samples;
  std::vector<std::int64_t> timestamps;
  std::int64_t last_duration = 0;
  Metadata metadata;
  std::vector<TrackPacket> packets;
  std::string notices;
  std::string damage;

  [[nodiscard]] double seconds(std::size_t frame) const {
    return static_cast<double>(timestamps.at(frame)) * format.time_base.value();
  }
};

inline Video read_all(const std::string& path, ReaderOptions options = {}) {
  Video video;
  options.on_notice = [&](const std::string& line) { video.notices += line + '\n'; };
  VideoReader reader(path, options);
  video.format = reader.format();
  video.metadata = reader.metadata();
  // Holding every frame shows that no buffer is recycled too early.
  std::vector<Frame> frames;
  try {
    while (const auto frame = reader.read()) frames.push_back(*frame);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    video.damage = error.what();
  }
  for (std::vector<TrackPacket> batch; !(batch = reader.take_packets()).empty();)
    video.packets.insert(video.packets.end(), batch.begin(), batch.end());
  for (const Frame& frame : frames) {
    video.samples.emplace_back(frame.data(), frame.data() + frame.layout.bytes());
    video.timestamps.push_back(frame.timestamp);
  }
  video.last_duration = reader.last_duration();
  return video;
}

inline Frame frame_of(const FrameLayout& layout, const std::string& samples, std::int64_t timestamp) {
  Frame frame = Frame::allocate(layout);
  std::copy(samples.begin(), samples.end(), frame.data());
  frame.timestamp = timestamp;
  return frame;
}

}  // namespace nvc::test
