// Finds the quality that gives a mean PSNR, on samples, and corrects it by what the encode itself reaches.
#pragma once

#include <map>
#include <vector>

#include "apps/common/console.h"
#include "codec/encoder/encoder.h"
#include "io/video_reader.h"

namespace nvc::cli {

// In dB.
constexpr double kPsnrTolerance = 0.3;

class PsnrTarget {
 public:
  // Reads the whole input, and codes a short run of frames from each stretch of it.
  PsnrTarget(double target, const Engine& engine, VideoReader& reader, EncoderOptions options,
             Progress& progress);

  [[nodiscard]] int first_quality() const;
  // Call it before each frame of an encode that began at frame `first`, with the PSNRs that it has so far.
  // The result does not depend on how far the encoder is behind, and so not on the device.
  [[nodiscard]] int quality_at(std::int64_t frame, std::int64_t first, const std::vector<double>& reached);
  // For another encode, after one at a constant quality has reached this mean.
  [[nodiscard]] int corrected_quality(int quality, double reached);

 private:
  [[nodiscard]] double forecast(std::int64_t frame, double qp) const;
  [[nodiscard]] double qp_of_frame(std::int64_t frame) const;

  double target_;
  std::int64_t frames_ = 0;
  std::int64_t period_ = 0;  // frames in a stretch
  // For each stretch, the QP at which its sample would just reach the target.
  std::vector<double> fitting_qps_;
  double qp_;                          // their mean
  std::map<std::int64_t, int> steps_;  // the qualities chosen, by about the first frame that got each
  std::optional<std::pair<double, double>> last_try_;  // its QP and PSNR
};

}  // namespace nvc::cli
