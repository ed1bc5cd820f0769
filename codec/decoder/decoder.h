// Packets in, frames out, for callers to whom any damage is an error; and packets' headers without decoding.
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
  bool conceal = false;         // a RecoveringDecoder repeats the last good picture in place of lost frames
};

class RecoveringDecoder;

// After damage, send() or finish() delivers the frames before the first lost one and throws
// ErrorKind::kDamaged.
class Decoder {
 public:
  // Frames come in output order, and may be kept.
  Decoder(const Engine& engine, const VideoFormat& format, FrameSink on_frame,
          const DecoderOptions& options = {});
  ~Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // The first packet is a keyframe. Blocks when enough frames are in flight.
  void send(const Packet& packet);
  // Delivers all that is left.
  void finish();

 private:
  std::unique_ptr<RecoveringDecoder> decoder_;
};

// Reads the headers of a stream's packets, in order, without a model. Version 2 packets may be missing. For a
// packet that it cannot place it throws ErrorKind::kDamaged, and stays usable.
[[nodiscard]] std::function<FrameInfo(const Packet&)> make_packet_inspector(const VideoFormat& format);

}  // namespace nvc
