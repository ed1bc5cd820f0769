// A decoder that goes on at the next keyframe after damage, and tells what was lost.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "codec/decoder/decoder.h"

namespace nvc {

// Frames are numbered in display order, from the start of the stream.
struct Loss {
  std::int64_t first = 0;
  // One past the last lost frame: `first` if the damage cost none, and nothing if the stream just stops.
  std::optional<std::int64_t> end;
  std::string cause;

  // One line with the cause and the frames.
  [[nodiscard]] std::string describe() const;
};

using NumberedFrameSink = std::function<void(const Frame&, std::int64_t number)>;
using LossSink = std::function<void(const Loss&)>;

// Each frame is delivered or named in a loss, in order.
class RecoveringDecoder {
 public:
  RecoveringDecoder(const Engine& engine, const VideoFormat& format, NumberedFrameSink on_frame,
                    LossSink on_loss, const DecoderOptions& options = {});

  // `number` is how many of the stream's packets stand before this one.
  void send(Packet packet, std::int64_t number);
  // The frames before this one are not wanted. Only before the first packet.
  void skip_to(std::int64_t keyframe) { next_packet_ = next_frame_ = keyframe; }
  // Packets may be missing here, for this reason.
  void note_damage(const std::string& cause);
  // `frames` is the stream's length, if that is known.
  void finish(std::optional<std::int64_t> frames);

 private:
  struct Entry {
    Packet packet;
    std::int64_t number;
  };

  void feed();
  void drain();
  void start(std::int64_t keyframe);
  void fail(const std::string& cause);

  const Engine& engine_;
  VideoFormat format_;
  NumberedFrameSink on_frame_;
  LossSink on_loss_;
  DecoderOptions options_;

  // A decoder fails some packets after the bad one, so those may be needed again.
  std::deque<Entry> backlog_;
  std::size_t fed_ = 0;
  std::int64_t next_packet_ = 0;
  std::int64_t next_frame_ = 0;
  std::int64_t earliest_start_ = 0;
  std::int64_t decoder_start_ = 0;
  std::string input_damage_;
  std::string cause_;                 // of the loss that is still open
  std::unique_ptr<Decoder> decoder_;  // none while waiting for a keyframe
};

}  // namespace nvc
