// DepthConv and SubpelConv2x straight from their definitions, on the host.
#pragma once

#include <array>
#include <cmath>

#include "tests/ops/support.h"

namespace nvc::test {

struct PlainImage {
  Shape shape;  // (B, C, H, W)
  Values values;

  static PlainImage of(const Shape& shape, const std::function<double(int, int, int, int)>& value) {
    PlainImage image{shape, Values(count_elements(shape))};
    for (std::ptrdiff_t at = 0; at < std::ssize(image.values); ++at)
      image.values[at] = value(at / shape[3] / shape[2] / shape[1], at / shape[3] / shape[2] % shape[1],
                               at / shape[3] % shape[2], at % shape[3]);
    return image;
  }
  // Zero outside the picture.
  [[nodiscard]] float at(int b, int c, int h, int w) const {
    if (h < 0 || h >= shape[2] || w < 0 || w >= shape[3]) return 0;
    return values[((b * shape[1] + c) * shape[2] + h) * shape[3] + w];
  }
};

struct PlainConvolution {
  PlainImage weights;
  Values bias;

  [[nodiscard]] PlainImage of(const PlainImage& x, int padding = 0) const {
    const Shape& kernel = weights.shape;
    const bool depthwise = kernel[1] != x.shape[1];
    const int growth = 2 * padding + 1 - static_cast<int>(kernel[2]);
    return PlainImage::of(
        {x.shape[0], kernel[0], x.shape[2] + growth, x.shape[3] + growth}, [&](int b, int c, int h, int w) {
          double sum = bias[c];
          for (int input = 0; input < kernel[1]; ++input) {
            for (int tap = 0; tap < kernel[2] * kernel[3]; ++tap) {
              const int row = tap / kernel[3];
              const int column = tap % kernel[3];
              sum += weights.at(c, input, row, column) *
                     x.at(b, depthwise ? c : input, h + row - padding, w + column - padding);
            }
          }
          return sum;
        });
  }
};

inline PlainImage plain_depth_conv(const PlainImage& input, const std::array<PlainConvolution, 6>& parts,
                                   bool shortcut, const Values& step) {
  const auto w = [](double x) { return x / (1 + std::exp(-4 * x)); };
  const auto& [adaptor, mix_in, depthwise, mix_out, expand, project] = parts;
  const PlainImage x = adaptor.bias.empty() ? input : adaptor.of(input);
  PlainImage mixed = mix_in.of(x);
  for (float& value : mixed.values) value = w(value);
  PlainImage u = mix_out.of(depthwise.of(mixed, 1));
  for (std::size_t at = 0; at < u.values.size(); ++at) u.values[at] += x.values[at];
  const PlainImage t = expand.of(u);
  const int half = 2 * x.shape[1];
  const PlainImage projected =
      project.of(PlainImage::of({x.shape[0], half, x.shape[2], x.shape[3]}, [&](int b, int c, int i, int j) {
        return w(t.at(b, c, i, j)) + w(t.at(b, half + c, i, j));
      }));
  return PlainImage::of(x.shape, [&](int b, int c, int i, int j) {
    return (u.at(b, c, i, j) + projected.at(b, c, i, j) + (shortcut ? x.at(b, c, i, j) : 0)) * step[c];
  });
}

inline PlainImage plain_subpel_conv(const PlainImage& x, const PlainConvolution& convolution, int padding) {
  const PlainImage t = convolution.of(x, padding);
  return PlainImage::of(
      {t.shape[0], t.shape[1] / 4, 2 * t.shape[2], 2 * t.shape[3]},
      [&](int b, int c, int h, int w) { return t.at(b, 4 * c + 2 * (h % 2) + w % 2, h / 2, w / 2); });
}

inline PlainImage joined(const PlainImage& own, const PlainImage& extra, bool extra_in_front) {
  const PlainImage& first = extra_in_front ? extra : own;
  const PlainImage& second = extra_in_front ? own : extra;
  return PlainImage::of({own.shape[0], own.shape[1] + extra.shape[1], own.shape[2], own.shape[3]},
                        [&](int b, int c, int h, int w) {
                          return c < first.shape[1] ? first.at(b, c, h, w)
                                                    : second.at(b, c - first.shape[1], h, w);
                        });
}

}  // namespace nvc::test
