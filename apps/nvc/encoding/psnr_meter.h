// The PSNR that an encode reaches, measured as it goes.
#pragma once

#include <deque>
#include <vector>

#include "codec/common/frame.h"

namespace nvc::cli {

// As `compare` measures it, with two differences. Large pictures are measured on some of their rows, since
// the encoder holds many frames back. And a plane that comes out exact, such as a black frame's, does not
// count.
class PsnrMeter {
 public:
  // Both take the frames in output order.
  void add_source(const Frame& frame);
  void add_result(const Frame& frame);

  // In dB, and NaN where all is exact.
  [[nodiscard]] const std::vector<double>& frames() const { return frames_; }
  [[nodiscard]] double mean() const;

 private:
  std::deque<Frame> sources_;  // their rows
  std::vector<double> frames_;
};

}  // namespace nvc::cli
