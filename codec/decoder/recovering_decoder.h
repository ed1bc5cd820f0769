// The decoder: packets of either version in, frames out. Damage costs only the frames that depend on it.
#pragma once

#include <optional>
#include <string>

#include "codec/decoder/decoder.h"

namespace nvc {

// Frames are numbered in output order, from the start of the stream.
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

// Each frame is delivered or named in a loss, in order. With DecoderOptions::conceal, the frames that a loss
// names are delivered after it too, as the last good picture or else black.
class RecoveringDecoder {
 public:
  RecoveringDecoder(const Engine& engine, const VideoFormat& format, NumberedFrameSink on_frame,
                    LossSink on_loss, const DecoderOptions& options = {});
  ~RecoveringDecoder();
  RecoveringDecoder(const RecoveringDecoder&) = delete;
  RecoveringDecoder& operator=(const RecoveringDecoder&) = delete;

  // `number` is how many of the stream's packets stand before this one, if that is known. It must be exact
  // for a keyframe; for other packets, a jump only says that some may be missing. Blocks when enough are in
  // flight.
  void send(const Packet& packet, std::optional<std::int64_t> number = std::nullopt);
  // In place of send(), for an intact packet whose frame is not wanted and that no sent packet refers to. The
  // frame is neither delivered nor lost.
  void pass(const Packet& packet, std::int64_t number);
  // The frames before this one are not wanted. Only before the first packet.
  void skip_to(std::int64_t keyframe);
  // The input was damaged here, and this much of it was passed over.
  void note_damage(const std::string& cause, std::size_t skipped_bytes = 0);
  // `frames` is the stream's length, if that is known.
  void finish(std::optional<std::int64_t> frames);
  // Delivers what needs no further packet. It takes the place of finish() when the rest is not wanted.
  void flush();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nvc
