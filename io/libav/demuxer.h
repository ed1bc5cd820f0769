// Gives the packets of the video stream, and sets those of the other tracks aside, all on one clock.
#pragma once

#include <map>

#include "codec/common/packet_spool.h"
#include "io/libav/clock.h"
#include "io/libav/survey.h"

namespace nvc::libav {

// How far sound may lie from its frames in a file.
constexpr std::int64_t kMaxLagSeconds = 60;

class Demuxer {
 public:
  // Without a file, the input is these images.
  Demuxer(const std::string& path, std::unique_ptr<InputFile> file, const std::vector<std::string>& images,
          const ReaderOptions& options);

  [[nodiscard]] const Input& input() const { return input_; }
  // Knows the streams that start late, and every file that the input refers to.
  [[nodiscard]] const Input& surveyed() const { return scout_ ? *scout_ : input_; }
  [[nodiscard]] AVStream& stream() const { return *stream_; }
  [[nodiscard]] const Cadence& cadence() const { return cadence_; }
  [[nodiscard]] const std::vector<Track>& tracks() const { return tracks_; }
  // One for each track, and a spare one.
  [[nodiscard]] std::span<PacketSpool> spools() { return spools_; }

  Arrival read();
  // Goes by the index to a keyframe from which all that plays at this time of the video is still to come.
  // False if it stays where it is.
  bool seek_before(std::int64_t time);
  // Whether all sound has been read up to this time.
  [[nodiscard]] bool has_reached(double seconds) const;

 private:
  struct Route {
    std::size_t track = 0;
    AVRational time_base{};  // the stream's
    Owned<AVCodecParameters> coded;
    std::optional<std::int64_t> next;  // where the last packet ended
    std::int64_t hidden_until = -kMaxTime;
    bool begun = false;
    std::int64_t last_pts = AV_NOPTS_VALUE;
    std::int64_t shortest_step = kMaxTime;

    void complete_duration(AVPacket& packet);
  };

  Arrival read_wanted();
  void collect(Route& route, const AVPacket& packet);
  bool time_sound(Route& route, const AVPacket& packet, TrackPacket& copy) const;

  NoticeSink on_notice_;
  Input input_;
  std::optional<Input> scout_;
  AVStream* stream_ = nullptr;
  Cadence cadence_;
  std::vector<Track> tracks_;
  std::map<int, Route> routes_;  // by stream index
  std::vector<PacketSpool> spools_;
  std::optional<int> streams_known_;  // if a later one is to be announced
  Clock clock_;
};

}  // namespace nvc::libav
