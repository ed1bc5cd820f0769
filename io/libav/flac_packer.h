// Packs PCM as FLAC, without loss, for containers that do not take PCM.
#pragma once

#include "codec/common/track.h"
#include "io/libav/common.h"

namespace nvc::libav {

class FlacPacker {
 public:
  // Nothing unless the parameters are of PCM that FLAC holds exactly. `name` is for errors.
  [[nodiscard]] static std::unique_ptr<FlacPacker> open(const std::string& name, const AVCodecParameters& pcm,
                                                        Rational time_base);

  [[nodiscard]] const AVCodecContext& encoder() const { return *encoder_; }
  // The packets that are ready, with times in samples. Null ends the track.
  [[nodiscard]] std::vector<Owned<AVPacket>> pack(const AVPacket* pcm);

 private:
  void add_samples(const AVPacket& pcm);
  void encode(int samples);
  [[nodiscard]] int held_samples() const { return static_cast<int>(held_.size()) / sample_bytes_; }

  std::string name_;
  Rational time_base_;
  Owned<AVCodecContext> decoder_;
  Owned<AVCodecContext> encoder_;
  int sample_bytes_ = 1;  // of all channels
  std::vector<std::uint8_t> held_;
  std::optional<std::int64_t> time_;  // of the first sample held
  std::vector<Owned<AVPacket>> ready_;
};

}  // namespace nvc::libav
