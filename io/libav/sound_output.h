// Sound into MP4 or Matroska, so that only the samples that should be played are.
#pragma once

#include "io/libav/track_output.h"

namespace nvc::libav {

// Times its packets in samples.
class SoundOutput : public TrackOutput {
 public:
  SoundOutput(const Track& track, Owned<AVCodecParameters> coded);
  void push(TrackPacket packet, const TrackSink& sink) final;

 protected:
  // The packet's duration is all that it decodes to, and its skips are within that.
  virtual void take(TrackPacket packet, const TrackSink& sink) = 0;

  Owned<AVCodecParameters> source_;
  std::int64_t rounding_;       // of the track's own times, in samples
  std::int64_t shortfall_ = 0;  // by how much the latest packet's stated duration was less

 private:
  Rational source_base_;
  std::int64_t hidden_until_ = -kMaxTime;
};

// Both give null if libav cannot do it. `name` is the output's. A converter's packets have the rate and
// channels of `like`, and are timed in its samples.
[[nodiscard]] std::unique_ptr<TrackOutput> open_sound_copy(const Track& track, bool mp4);
[[nodiscard]] std::unique_ptr<TrackOutput> open_sound_converter(const std::string& name, const Track& track,
                                                                const Track& like, const char* encoder_name);
[[nodiscard]] bool is_too_deep_for_flac(const Track& track);

// How many samples Matroska's readers drop at the start of this track, because its header says so.
[[nodiscard]] inline int codec_delay_in_matroska(const AVCodecParameters& coded) {
  return LIBAVFORMAT_VERSION_MAJOR >= 60 || coded.codec_id == AV_CODEC_ID_OPUS ? coded.initial_padding : 0;
}

}  // namespace nvc::libav
