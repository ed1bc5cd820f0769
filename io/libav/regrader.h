// Converts between primaries and transfer functions, which swscale does not do.
#pragma once

#include <array>
#include <vector>

#include "io/libav/common.h"

namespace nvc::libav {

class Regrader {
 public:
  // Not between the primaries of SD and HD, or the curves of standard range: players show those alike.
  [[nodiscard]] static bool is_needed(const ColorDescription& from, const ColorDescription& to);

  Regrader(const ColorDescription& from, const ColorDescription& to);
  // In place, on packed 16-bit RGBA. Reference white stays, and what the target cannot show is clipped.
  void apply(AVFrame& picture) const;

 private:
  std::vector<float> source_light_;  // for each code value
  std::vector<float> target_light_;
  std::array<std::array<double, 3>, 3> matrix_;
};

}  // namespace nvc::libav
