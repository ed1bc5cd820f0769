// Frames in, packets out.
#pragma once

#include <memory>

#include "codec/engine.h"
#include "codec/packet.h"
#include "kernels/stage_clock.h"

namespace nvc {

constexpr int kMaxQuality = 100;

struct EncoderOptions {
  int quality = 50;        // 0 to kMaxQuality; higher is better, and the highest is not lossless
  int keyint = 0;          // frames from one keyframe to the next; 0: about ten seconds; -1: one keyframe
  bool low_delay = false;  // P frames only, and each packet leaves before send() returns
  // If set, frames are coded one at a time and each stage's time is added here.
  StageSeconds* profile = nullptr;
};

// The same frames and options give the same packets on every device and thread count.
class Encoder {
 public:
  // Packets come in coding order. `on_reconstruction` gets, in display order, what a decoder will give.
  Encoder(const Engine& engine, const VideoFormat& format, const EncoderOptions& options,
          PacketSink on_packet, FrameSink on_reconstruction = {});
  ~Encoder();
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  // Shares the frame's samples until it is coded, so do not write to them again. Blocks when enough
  // frames are in flight.
  void send(const Frame& frame);
  // Codes and delivers all that is left.
  void finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nvc
