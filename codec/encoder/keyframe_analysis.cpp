#include "codec/encoder/keyframe_analysis.h"

#include <algorithm>
#include <vector>

#include "kernels/picture/arithmetic.h"
#include "kernels/search/lookahead.h"

namespace nvc {
namespace {

// A plain background that covers half of the picture becomes the DC predictor, and then costs nothing.
std::uint16_t median_value(const PictureView& picture, int plane) {
  std::vector<Sample> corners;
  for (int y = 0; y < picture.plane_height(plane); y += cell_side(plane)) {
    for (int x = 0; x < picture.plane_width(plane); x += cell_side(plane))
      corners.push_back(picture.row(plane, y)[x]);
  }
  const auto middle = corners.begin() + (std::ssize(corners) - 1) / 2;
  std::nth_element(corners.begin(), middle, corners.end());
  std::uint16_t value = 0;
  export_sample(*middle, value);
  return value;
}

// The squares of the Hadamard coefficients of some patches, in 8-bit values.
std::vector<float> sampled_energies(const PictureView& picture, int plane) {
  constexpr int kPatches = 1024;
  const int columns = picture.plane_width(plane) / kPatch;
  const int patches = columns * (picture.plane_height(plane) / kPatch);
  std::vector<float> energies;
  for (int at = 0; at < patches; at += (patches / kPatches) | 1) {
    const auto patch =
        PredictedSource{picture}.coefficients(plane, at % columns * kPatch, at / columns * kPatch, false);
    for (const auto& row : patch.at) {
      for (const int coefficient : row) {
        const float value = static_cast<float>(coefficient) / (2 * kPatch * 64);
        energies.push_back(value * value);
      }
    }
  }
  return energies;
}

// What is smaller than the quantiser's error is lost whole.
float expected_error(const std::vector<float>& energies, float step) {
  const float noise = step * step / 12;
  float sum = 0;
  for (const float energy : energies) sum += energy * noise / (energy + noise);
  return sum / static_cast<float>(energies.size()) + 1.0F / 12;
}

}  // namespace

KeyframeParameters choose_keyframe_parameters(const PictureView& picture, float step) {
  KeyframeParameters keyframe;
  for (int plane = 0; plane < kPlanes; ++plane) keyframe.dc.at(plane) = median_value(picture, plane);
  // What a chroma sample's error counts beside a luma sample's, each relative to its plane's mean error.
  // Its weight is the square of its gain. (6Y + U + V) / 8 dB alone would ask for two thirds, which on
  // held-out clips saves 0.4% of the bits by that measure and costs 3% by luma's.
  constexpr float kChromaWeight = 0.55F;
  const float luma_error = expected_error(sampled_energies(picture, 0), step);
  for (const int plane : {1, 2}) {
    const std::vector<float> energies = sampled_energies(picture, plane);
    std::uint8_t& offset = keyframe.chroma_qp_offsets.at(plane - 1);
    for (offset = 0; offset < kMaxChromaQpOffset; ++offset) {
      const float gain = keyframe.gain(plane);
      if (gain * gain * expected_error(energies, step / gain) >= kChromaWeight * luma_error) break;
    }
  }
  return keyframe;
}

}  // namespace nvc
