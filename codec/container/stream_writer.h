// Interleaves the other tracks with the video, however long the encoder holds frames back.
#pragma once

#include <deque>

#include "codec/container/packet_clock.h"
#include "codec/container/track_spool.h"

namespace nvc {

// An end record, and the offset at which it makes a valid stream of the bytes before it.
struct EarlyEnd {
  std::int64_t offset = 0;
  std::int64_t frames = 0;
  std::vector<std::uint8_t> record;
};

class StreamWriter {
 public:
  StreamWriter(ByteSink sink, const StreamHeader& header, std::span<const std::uint8_t> model_file = {});

  // Best before the packet of the first frame that starts after it, though any time will do.
  void add(TrackPacket packet);
  void write(const Packet& packet, bool hidden = false);
  void finish(std::int64_t last_duration);
  // After the sink has failed: the latest end that needs no more room than the bytes written.
  [[nodiscard]] std::optional<EarlyEnd> early_end() const;

  [[nodiscard]] const ContainerWriter& container() const { return container_; }
  // The time that the frames written so far cover, by their timestamps.
  [[nodiscard]] double seconds() const;

 private:
  // All frames before it can be decoded.
  struct Boundary {
    std::int64_t offset;
    std::int64_t frames;
    std::int64_t hidden;
  };
  struct Gop {
    std::int64_t keyframe;
    std::int64_t track_end;  // the latest of the packets written during it, with their preroll
  };

  void write_tracks_before(std::int64_t time);
  void start_gop(std::int64_t time);

  ContainerWriter container_;
  VideoFormat format_;
  std::vector<std::int64_t> prerolls_;  // of each track
  int packets_between_runs_;
  TrackSpool spool_;
  PacketClock clock_;
  std::int64_t first_time_ = kMaxTime;
  std::int64_t written_time_ = -kMaxTime;  // the latest of a frame
  std::int64_t last_duration_ = 0;
  Interleaving interleaving_;
  std::deque<Gop> gops_{{0, -kMaxTime}};  // from the first with a packet that may still play
  std::deque<Boundary> boundaries_;       // the latest ones
};

}  // namespace nvc
