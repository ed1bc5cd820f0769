// Frames in, packets out.
#pragma once

#include <memory>

#include "codec/common/engine.h"
#include "codec/common/packet.h"
#include "kernels/runtime/stage_clock.h"

namespace nvc {

constexpr int kMaxQuality = 100;

// kPlain is for nvc-train: it uses only the tools that the trainer imitates.
enum class Preset { kFast, kMedium, kSlow, kSlower, kPlain };

// By the names that users give.
[[nodiscard]] const std::map<std::string, Preset>& named_presets();

constexpr std::int64_t kMaxBitrate = 100'000'000'000;

// What an encode has learnt about its frames.
struct FirstPass {
  struct Frame {
    double cost = 0;  // the networks' bits, scaled to a QP code of zero
    double seconds = 0;
    double exact_cost = 0;  // the same of its exact layers
  };
  std::vector<Frame> frames;  // in coding order
};

struct EncoderOptions {
  int quality = 50;        // 0 to kMaxQuality; higher is better, and the highest is not lossless
  int keyint = 0;          // most frames from one keyframe to the next; 0: about ten seconds; -1: no limit
  bool low_delay = false;  // P frames only, and each packet leaves before send() returns
  Preset preset = Preset::kMedium;
  // In bits a second, by the frames' timestamps. If set, it replaces the quality.
  std::int64_t bitrate = 0;
  // Set both or neither. A decoder's buffer of this size, which starts nine tenths full and fills at this
  // rate, never runs dry, as long as packets with nothing in them fit. Alpha that does not fit is an error.
  std::int64_t max_bitrate = 0;
  std::int64_t buffer_bits = 0;
  // With a bitrate: keep Encoder::first_pass(), or use that of an earlier encode of the same frames to hold
  // the quality steady.
  bool record_first_pass = false;
  FirstPass first_pass;
  // Every sample decodes exactly. The quality then has no effect, and no rate may be set.
  bool lossless = false;
  // It is part of a longer video, so even a short one is coded as it would be there.
  bool is_segment = false;
  // Otherwise soft footage of at least so many pixels may be coded at half size.
  bool full_size = false;
  int least_pixels_to_halve = 1 << 19;
  // If set, frames are coded one at a time and each stage's time is added here.
  StageSeconds* profile = nullptr;
};

// The same frames and options give the same packets on every device and thread count.
class Encoder {
 public:
  // Packets come in coding order. `on_reconstruction` gets, in output order, what a decoder will give.
  Encoder(const Engine& engine, const VideoFormat& format, const EncoderOptions& options,
          PacketSink on_packet, FrameSink on_reconstruction = {});
  ~Encoder();
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  // Shares the frame's samples for a while, so do not write to them again. They may be the device's memory.
  // Blocks when enough frames are in flight.
  void send(const Frame& frame);
  // Makes the next frame that is sent a keyframe.
  void force_keyframe();
  // Takes a new quality, or a new bitrate if there was one, for the frames that have no QP yet.
  void retarget(const EncoderOptions& options);
  // Codes and delivers all that is left.
  void finish();
  [[nodiscard]] const FirstPass& first_pass() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nvc
