// Takes the place of ssim.cpp in a build without OpenCV.
#include "apps/eval/metrics/ssim.h"

namespace nvc::eval {

std::string opencv_version() { return {}; }

Similarity plane_similarity(const Frame& /*reference*/, const Frame& /*distorted*/, int /*plane*/) {
  return {};
}

}  // namespace nvc::eval
