#include "codec/common/keyframe_colour.h"

#include <algorithm>
#include <vector>

#include "kernels/picture/arithmetic.h"
#include "kernels/search/lookahead.h"

namespace nvc {
namespace {

// A plain background that covers half of the picture becomes the ground, and then costs nothing.
std::uint16_t median_level(const PictureView& picture, int plane) {
  std::vector<Sample> corners;
  for (int y = 0; y < picture.plane_height(plane); y += cell_side(plane)) {
    for (int x = 0; x < picture.plane_width(plane); x += cell_side(plane))
      corners.push_back(picture.row(plane, y)[x]);
  }
  const auto middle = corners.begin() + (std::ssize(corners) - 1) / 2;
  std::nth_element(corners.begin(), middle, corners.end());
  std::uint16_t level = 0;
  export_sample(*middle, level);
  return level;
}

// The squares of the Hadamard coefficients of some patches, in 8-bit levels.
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
        const float level = static_cast<float>(coefficient) / (2 * kPatch * 64);
        energies.push_back(level * level);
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

KeyframeColour choose_keyframe_colour(const PictureView& picture, float step) {
  KeyframeColour colour;
  for (int plane = 0; plane < 3; ++plane) colour.ground.at(plane) = median_level(picture, plane);
  // In (6Y + U + V) / 8 dB, a chroma sample's error counts two thirds as much as a luma sample's, each
  // relative to its plane's mean error. Its weight is the square of its gain.
  constexpr float kChromaWeight = 2.0F / 3;
  const float luma_error = expected_error(sampled_energies(picture, 0), step);
  for (const int plane : {1, 2}) {
    const std::vector<float> energies = sampled_energies(picture, plane);
    std::uint8_t& boost = colour.chroma_boosts.at(plane - 1);
    for (boost = 0; boost < kMaxChromaBoost; ++boost) {
      const float gain = colour.gain(plane);
      if (gain * gain * expected_error(energies, step / gain) >= kChromaWeight * luma_error) break;
    }
  }
  return colour;
}

}  // namespace nvc
