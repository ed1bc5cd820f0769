// A recovering decoder that leaves hidden frames out, and numbers frames and losses without them.
#pragma once

#include "codec/container/packet_clock.h"
#include "codec/decoder/recovering_decoder.h"

namespace nvc {

// A concealed frame is the last good picture, in the place of a lost one.
using ShownFrameSink = std::function<void(const Frame&, std::int64_t number, bool concealed)>;

class ShownFrames {
 public:
  // The clock must have each packet before the decoder does.
  ShownFrames(const Engine& engine, const VideoFormat& format, const PacketClock& clock,
              ShownFrameSink on_frame, LossSink on_loss, const DecoderOptions& options)
      : clock_(clock),
        on_frame_(std::move(on_frame)),
        on_loss_(std::move(on_loss)),
        decoder_(
            engine, format, [this](const Frame& frame, std::int64_t place) { show(frame, place); },
            [this](const Loss& loss) { report(loss); }, options) {}

  [[nodiscard]] RecoveringDecoder& decoder() { return decoder_; }

 private:
  void show(const Frame& frame, std::int64_t place) {
    // If a lost frame was a hidden one, a number comes twice.
    const std::int64_t number = clock_.number_of(place);
    if (clock_.is_hidden(place) || number < next_number_) return;
    next_number_ = number + 1;
    on_frame_(frame, number, place < loss_end_);
  }

  void report(Loss loss) {
    loss_end_ = loss.end.value_or(INT64_MAX);
    loss.first = clock_.number_of(loss.first);
    if (loss.end) loss.end = clock_.number_of(*loss.end);
    on_loss_(loss);
  }

  const PacketClock& clock_;
  ShownFrameSink on_frame_;
  LossSink on_loss_;
  std::int64_t next_number_ = 0;
  std::int64_t loss_end_ = 0;
  RecoveringDecoder decoder_;
};

}  // namespace nvc
