// Packets in, frames out.
#pragma once

#include <memory>

#include "codec/common/engine.h"
#include "codec/common/packet.h"
#include "kernels/runtime/stage_clock.h"

namespace nvc {

struct DecoderOptions {
  // If set, frames are decoded one at a time and each stage's time is added here.
  StageSeconds* profile = nullptr;
  bool keep_on_device = false;  // frames have `device_samples` too
};

// On a bad packet, or pictures that differ from the encoder's, send() or finish() delivers the good frames
// that come before it in display order and throws ErrorKind::kDamaged. Go on with a new decoder.
class Decoder {
 public:
  // Frames come in display order, and may be kept.
  Decoder(const Engine& engine, const VideoFormat& format, FrameSink on_frame,
          const DecoderOptions& options = {});
  ~Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // The first packet is a keyframe. Blocks when enough frames are in flight.
  void send(const Packet& packet);
  // Delivers all that is left. If packets are missing at the end, it stops at the first gap and throws.
  void finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Reads the headers of all a stream's packets, in order, without a model. Throws ErrorKind::kDamaged.
[[nodiscard]] std::function<FrameInfo(const Packet&)> make_packet_inspector(const VideoFormat& format);

}  // namespace nvc
