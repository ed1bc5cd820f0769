// The codecs that nvc is compared with, run through FFmpeg.
#pragma once

#include <memory>

#include "apps/eval/codecs/command_codec.h"

namespace nvc::eval {

struct AnchorSpec {
  std::string encoder;  // x264, x265, svtav1, aom or vvenc
  std::string preset;
  bool tune_ssim = false;
  std::vector<double> crfs;
  bool has_default_crfs = true;
  bool low_delay = false;
  int threads = 0;            // 0 leaves it to the encoder
  bool pins_threads = false;  // the encoder has no option for them, so it gets only that many processors
  std::optional<CommandSpec> commands;  // in place of all the above but the threads

  // Like "x265-veryslow-ssim-lowdelay".
  [[nodiscard]] std::string name() const;
};

// From "none" or a list like "x264,x265:veryslow:ssim,svtav1:4:crf=20/30/40/50,vtm.json". Throws
// ErrorKind::kUsage.
[[nodiscard]] std::vector<AnchorSpec> parse_anchors(const std::string& list);

[[nodiscard]] Words anchor_encode_command(const AnchorSpec& spec, const Clip& clip, double crf);

// Tries the encoder on one frame, and throws if this FFmpeg cannot run it. `ffmpeg` must outlive the codec.
[[nodiscard]] std::unique_ptr<Codec> open_anchor(AnchorSpec spec, const Ffmpeg& ffmpeg,
                                                 const std::string& hardware);

}  // namespace nvc::eval
