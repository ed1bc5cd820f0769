// Audio packets out of one container and into another, without decoding.
#pragma once

#include <map>

#include "codec/common/track.h"
#include "io/libav/flac_packer.h"
#include "io/notice.h"

namespace nvc::libav {

// Two 32-bit counts and two reasons.
constexpr std::size_t kSkipDataBytes = 10;

class AudioCollector {
 public:
  // False if a stream cannot carry it as a further track.
  bool add_track(const AVStream& stream);
  [[nodiscard]] const std::vector<Track>& tracks() const { return tracks_; }

  // Ignores other streams' packets. False if the packet had to be dropped.
  bool collect(const AVPacket& packet);
  // Whether every track has reached this many seconds of the input's own time.
  [[nodiscard]] bool has_reached(double seconds) const;
  // The packets since the last call. `zero` is the input's time that becomes 0.
  [[nodiscard]] std::vector<TrackPacket> take(std::int64_t zero, Rational time_base);

 private:
  struct Clock {
    std::int64_t shift = 0;
    std::optional<std::int64_t> next;
  };

  std::vector<Track> tracks_;
  std::vector<Clock> clocks_;
  std::map<int, std::size_t> track_of_stream_;
  std::size_t setup_bytes_ = 0;
  std::vector<TrackPacket> packets_;
};

class AudioMuxer {
 public:
  // Adds a stream for each track that the container takes, and tells of the others.
  AudioMuxer(const std::string& name, AVFormatContext& output, std::vector<Track> tracks,
             const NoticeSink& on_notice);

  // When the packet's first sample that is played starts. Nothing if its track is left out.
  [[nodiscard]] std::optional<std::int64_t> audible_time(const TrackPacket& packet, Rational time_base) const;
  // `zero` is the time that becomes 0. Returns libav's result.
  [[nodiscard]] int write(const TrackPacket& packet, std::int64_t zero, Rational time_base);
  [[nodiscard]] int finish();

 private:
  struct Output {
    AVStream* stream = nullptr;
    std::unique_ptr<FlacPacker> packer;
    std::int64_t last_time = -kMaxTime;
    std::optional<std::int64_t> audible_from;
  };

  Output add_output(const std::string& name, const Track& track, const NoticeSink& on_notice);
  int pack(Output& output, const AVPacket* pcm);
  int mux(Output& output, AVPacket& packet, AVRational time_base);

  AVFormatContext& context_;
  std::vector<Track> tracks_;
  std::vector<Output> outputs_;
};

}  // namespace nvc::libav
