#include "io/libav/regrader.h"

extern "C" {
#include <libavutil/csp.h>
}

#include <algorithm>
#include <cmath>

namespace nvc::libav {
namespace {

using Vector = std::array<double, 3>;
using Matrix = std::array<Vector, 3>;

constexpr int kCodes = 1 << 16;
constexpr double kReferenceWhite = 203;  // cd/m², from ITU-R BT.2408

int gamut_of(const ColorDescription& color) {
  const bool wide = color.primaries == AVCOL_PRI_BT2020 || color.primaries == AVCOL_PRI_SMPTE431 ||
                    color.primaries == AVCOL_PRI_SMPTE432;
  return wide ? color.primaries : int{AVCOL_PRI_BT709};
}

int curve_of(const ColorDescription& color) {
  const bool special = color.transfer == AVCOL_TRC_SMPTE2084 || color.transfer == AVCOL_TRC_ARIB_STD_B67 ||
                       color.transfer == AVCOL_TRC_LINEAR;
  return special ? color.transfer : int{AVCOL_TRC_BT709};
}

// The displayed light, where reference white is 1. The curves are those of ITU-R BT.2100 and BT.1886.
double light_of(int curve, double signal) {
  if (curve == AVCOL_TRC_SMPTE2084) {
    const double root = std::pow(signal, 1 / 78.84375);
    const double ratio = std::max(root - 0.8359375, 0.0) / (18.8515625 - 18.6875 * root);
    return 10000 / kReferenceWhite * std::pow(ratio, 1 / 0.1593017578125);
  }
  if (curve == AVCOL_TRC_ARIB_STD_B67) {
    const double scene = signal <= 0.5 ? signal * signal / 3
                                       : (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
    return 1000 / kReferenceWhite * std::pow(scene, 1.2);
  }
  return curve == AVCOL_TRC_LINEAR ? signal : std::pow(signal, 2.4);
}

std::vector<float> light_table(const ColorDescription& color) {
  std::vector<float> table(kCodes);
  for (int code = 0; code < kCodes; ++code)
    table[code] = static_cast<float>(light_of(curve_of(color), code / (kCodes - 1.0)));
  return table;
}

// Cramer's rule: the weights with which the three columns add up to `sum`.
Vector solve(const Matrix& columns, const Vector& sum) {
  const auto volume = [](const Matrix& m) {
    double total = 0;
    for (int i = 0; i < 3; ++i)
      total += m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]);
    return total;
  };
  Vector weights{};
  for (int i = 0; i < 3; ++i) {
    Matrix replaced = columns;
    replaced[i] = sum;
    weights[i] = volume(replaced) / volume(columns);
  }
  return weights;
}

// The XYZ of full red, green and blue.
Matrix primaries_of(const ColorDescription& color) {
  const AVColorPrimariesDesc& gamut =
      *av_csp_primaries_desc_from_id(static_cast<AVColorPrimaries>(gamut_of(color)));
  const auto xyz = [](AVCIExy point) {
    const double x = av_q2d(point.x);
    const double y = av_q2d(point.y);
    return Vector{x / y, 1, (1 - x - y) / y};
  };
  Matrix columns{xyz(gamut.prim.r), xyz(gamut.prim.g), xyz(gamut.prim.b)};
  const Vector weights = solve(columns, xyz(gamut.wp));
  for (int i = 0; i < 9; ++i) columns[i / 3][i % 3] *= weights[i / 3];
  return columns;
}

}  // namespace

bool Regrader::is_needed(const ColorDescription& from, const ColorDescription& to) {
  return gamut_of(from) != gamut_of(to) || curve_of(from) != curve_of(to);
}

Regrader::Regrader(const ColorDescription& from, const ColorDescription& to)
    : source_light_(light_table(from)), target_light_(light_table(to)), matrix_(primaries_of(from)) {
  for (Vector& column : matrix_) column = solve(primaries_of(to), column);
}

void Regrader::apply(AVFrame& picture) const {
  for (std::ptrdiff_t y = 0; y < picture.height; ++y) {
    auto* pixel = reinterpret_cast<std::uint16_t*>(picture.data[0] + y * picture.linesize[0]);
    for (int x = 0; x < picture.width; ++x, pixel += 4) {
      const Vector light{source_light_[pixel[0]], source_light_[pixel[1]], source_light_[pixel[2]]};
      for (int i = 0; i < 3; ++i) {
        const double mixed = matrix_[0][i] * light[0] + matrix_[1][i] * light[1] + matrix_[2][i] * light[2];
        const auto code = std::lower_bound(target_light_.begin(), target_light_.end() - 1, mixed);
        pixel[i] = static_cast<std::uint16_t>(code - target_light_.begin());
      }
    }
  }
}

}  // namespace nvc::libav
