// Pictures and fields for the motion tests.
#pragma once

#include <cmath>
#include <vector>

#include "kernels/motion/field.h"
#include "kernels/picture/view.h"
#include "tests/support/random.h"

namespace nvc::test {

inline std::size_t picture_samples(int width, int height) {
  return PictureView{nullptr, width, height}.sample_count();
}

// An endless, smooth texture that does not repeat, between 0 and kSampleMax.
class Texture {
 public:
  explicit Texture(Random& random) {
    for (int k = 0; k < kWaves; ++k) {
      const float pitch = 0.03F + 0.8F * static_cast<float>(k * k) / (kWaves * kWaves);
      const float angle = random.real(0, 6.3F);
      waves_.push_back({pitch * std::cos(angle), pitch * std::sin(angle), random.real(0, 6.3F)});
    }
  }

  // The picture that the vector (x, y), in quarter pels, predicts from the one at (0, 0). The vectors grow by
  // `spread` pixels for each pixel across and down, as in a zoom.
  [[nodiscard]] std::vector<Sample> picture(int width, int height, int x, int y, double spread = 0) const {
    std::vector<Sample> samples(picture_samples(width, height));
    const PictureView view{samples.data(), width, height};
    for (int plane = 0; plane < 3; ++plane) {
      const int scale = plane == 0 ? 1 : 2;
      for (int row = 0; row < view.plane_height(plane); ++row) {
        for (int column = 0; column < view.plane_width(plane); ++column) {
          view.row(plane, row)[column] = at(column * (1 + spread) + x / (4.0 * scale) + 1000 * plane,
                                            row * (1 + spread) + y / (4.0 * scale));
        }
      }
    }
    return samples;
  }

 private:
  static constexpr int kWaves = 12;
  struct Wave {
    float across;
    float down;
    float phase;
  };

  [[nodiscard]] Sample at(double x, double y) const {
    double sum = 0;
    for (const Wave& wave : waves_) sum += std::sin(wave.across * x + wave.down * y + wave.phase);
    return static_cast<Sample>(kSampleMax / 2.0 * (1 + sum / kWaves));
  }

  std::vector<Wave> waves_;
};

// Squares of many sizes, painted over each other from a few vectors and from new ones.
inline std::vector<MotionCell> random_field(Random& random, int columns, int rows, bool two_references,
                                            int range, int origins = 1) {
  std::vector<MotionCell> field(row_offset(rows, columns), still_cell(two_references));
  for (int square = random.between(0, columns * rows); square > 0; --square) {
    const std::vector<int> v = random.integers<int>(4, -range, range);
    const auto mode = two_references ? static_cast<MotionMode>(random.between(0, 2)) : MotionMode::kL0;
    const MotionCell cell =
        random.one_in(3)
            ? field[random.between(0, columns * rows - 1)]
            : make_cell(mode, v[0], v[1], v[2], v[3],
                        static_cast<MotionOrigin>(origins > 1 ? random.between(0, origins - 1) : 0));
    const int size = random.pick({1, 1, 1, 1, 2, 2, 4, 8});
    const int left = random.between(0, columns - 1) / size * size;
    const int top = random.between(0, rows - 1) / size * size;
    for (int y = top; y < minimum(rows, top + size); ++y) {
      for (int x = left; x < minimum(columns, left + size); ++x) field[y * columns + x] = cell;
    }
  }
  return field;
}

}  // namespace nvc::test
