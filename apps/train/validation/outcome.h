// What coding a clip came to.
#pragma once

#include <array>

namespace nvc::train {

// A plane without error counts as this.
constexpr double kExactPsnr = 100;

struct Outcome {
  double bits = 0;               // of the symbols alone, without motion and headers
  double cost = 0;               // the mean of the frames' training costs
  std::array<double, 3> psnr{};  // by plane: the mean over the frames

  [[nodiscard]] double weighted_psnr() const { return (6 * psnr[0] + psnr[1] + psnr[2]) / 8; }
};

}  // namespace nvc::train
