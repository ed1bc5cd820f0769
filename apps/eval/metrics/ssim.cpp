#include "apps/eval/metrics/ssim.h"

#include <algorithm>
#include <cmath>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

namespace nvc::eval {
namespace {

constexpr int kWindow = 11;
constexpr int kMargin = kWindow / 2;
constexpr double kSigma = 1.5;
constexpr float kC1 = 0.01F * 0.01F;
constexpr float kC2 = 0.03F * 0.03F;
constexpr std::array kFiveScaleWeights{0.0448, 0.2856, 0.3001, 0.2363, 0.1333};
constexpr std::array kFourScaleWeights{0.0517, 0.3295, 0.3462, 0.2726};
// Filtering this many rows at a time keeps the intermediate maps in the cache.
constexpr int kStripRows = 64;

// Two planes x and y, scaled to [0, 1]. Their sum and difference need four filtered maps, not five, and
// give 1 - SSIM without cancellation, which matters once it is turned into decibels.
struct PlanePair {
  cv::Mat sum;         // x + y - 1
  cv::Mat difference;  // x - y
};

struct ScaleMeans {
  double ssim = 0;
  double contrast_structure = 0;
};

template <class T>
PlanePair make_plane_pair(const Frame& reference, const Frame& distorted, int plane) {
  const cv::Size size(reference.layout.plane_width(plane), reference.layout.plane_height(plane));
  PlanePair pair{cv::Mat(size, CV_32F), cv::Mat(size, CV_32F)};
  const auto* x = reinterpret_cast<const T*>(reference.plane(plane));
  const auto* y = reinterpret_cast<const T*>(distorted.plane(plane));
  auto* sum = pair.sum.ptr<float>();
  auto* difference = pair.difference.ptr<float>();
  const int peak = (1 << reference.layout.bit_depth) - 1;
  const float scale = 1 / static_cast<float>(peak);
  for (int i = 0, count = size.area(); i < count; ++i) {
    sum[i] = static_cast<float>(x[i] + y[i] - peak) * scale;
    difference[i] = static_cast<float>(x[i] - y[i]) * scale;
  }
  return pair;
}

struct LocalMoments {
  cv::Mat mean;
  cv::Mat mean_square;
  cv::Mat square;

  void measure(const cv::Mat& strip) {
    static const cv::Mat taps = cv::getGaussianKernel(kWindow, kSigma, CV_32F);
    cv::multiply(strip, strip, square);
    cv::sepFilter2D(strip, mean, CV_32F, taps, taps);
    cv::sepFilter2D(square, mean_square, CV_32F, taps, taps);
  }
};

// Adds 1 - SSIM and 1 - CS of one row to each column's total.
void add_losses(const LocalMoments& sum, const LocalMoments& difference, int row, float* __restrict ssim_loss,
                float* __restrict structure_loss) {
  const auto* s = sum.mean.ptr<float>(row);
  const auto* ss = sum.mean_square.ptr<float>(row);
  const auto* d = difference.mean.ptr<float>(row);
  const auto* dd = difference.mean_square.ptr<float>(row);
  for (int x = kMargin, end = sum.mean.cols - kMargin; x < end; ++x) {
    const float shift = d[x] * d[x];
    const float noise = dd[x] - shift;
    const float structure = noise / ((ss[x] - s[x] * s[x] + noise) / 2 + kC2);
    const float luminance = shift / (((s[x] + 1) * (s[x] + 1) + shift) / 2 + kC1);
    ssim_loss[x] += structure + luminance - structure * luminance;
    structure_loss[x] += structure;
  }
}

// Averages over the windows that lie wholly inside the plane.
ScaleMeans measure_scale(const PlanePair& pair) {
  const int rows = pair.sum.rows - 2 * kMargin;
  const double windows = static_cast<double>(rows) * (pair.sum.cols - 2 * kMargin);
  LocalMoments sum;
  LocalMoments difference;
  ScaleMeans means{1, 1};
  for (int top = 0; top < rows; top += kStripRows) {
    const int count = std::min(kStripRows, rows - top);
    sum.measure(pair.sum.rowRange(top, top + count + 2 * kMargin));
    difference.measure(pair.difference.rowRange(top, top + count + 2 * kMargin));
    cv::Mat losses = cv::Mat::zeros(2, pair.sum.cols, CV_32F);
    for (int row = kMargin; row < kMargin + count; ++row) {
      add_losses(sum, difference, row, losses.ptr<float>(0), losses.ptr<float>(1));
    }
    means.ssim -= cv::sum(losses.row(0))[0] / windows;
    means.contrast_structure -= cv::sum(losses.row(1))[0] / windows;
  }
  return means;
}

// Means of 2x2 blocks. As in pytorch-msssim, an odd side first gets a leading row or column of zero samples.
cv::Mat halve(const cv::Mat& plane, double zero) {
  cv::Mat even = plane;
  if (plane.rows % 2 != 0 || plane.cols % 2 != 0) {
    cv::copyMakeBorder(plane, even, plane.rows % 2, 0, plane.cols % 2, 0, cv::BORDER_CONSTANT, zero);
  }
  cv::Mat half;
  cv::resize(even, half, even.size() / 2, 0, 0, cv::INTER_AREA);
  return half;
}

double combine_scales(PlanePair pair, ScaleMeans means, std::span<const double> weights) {
  double product = 1;
  for (const double weight : weights.first(weights.size() - 1)) {
    product *= std::pow(std::max(means.contrast_structure, 0.0), weight);
    pair = {halve(pair.sum, -1), halve(pair.difference, 0)};
    means = measure_scale(pair);
  }
  return product * std::pow(std::max(means.ssim, 0.0), weights.back());
}

}  // namespace

std::string opencv_version() { return cv::getVersionString(); }

Similarity plane_similarity(const Frame& reference, const Frame& distorted, int plane) {
  const FrameLayout& layout = reference.layout;
  const int side = std::min(layout.plane_width(plane), layout.plane_height(plane));
  if (side < kWindow) return {};
  const PlanePair pair = layout.bit_depth > 8 ? make_plane_pair<std::uint16_t>(reference, distorted, plane)
                                              : make_plane_pair<std::uint8_t>(reference, distorted, plane);
  const ScaleMeans full = measure_scale(pair);
  if (side >= kWindow << 4) return {full.ssim, combine_scales(pair, full, kFiveScaleWeights)};
  if (side >= kWindow << 3) return {full.ssim, combine_scales(pair, full, kFourScaleWeights)};
  return {full.ssim};
}

}  // namespace nvc::eval
