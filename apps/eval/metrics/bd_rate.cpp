#include "apps/eval/metrics/bd_rate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace nvc::eval {
namespace {

constexpr std::size_t kMinPoints = 4;
constexpr double kMinOverlap = 0.75;

// Sorts by quality and keeps the cheapest point of each.
void tidy(std::vector<CurvePoint>& curve) {
  std::erase_if(curve, [](const CurvePoint& p) { return !std::isfinite(p.quality) || !(p.rate > 0); });
  std::sort(curve.begin(), curve.end(), [](const CurvePoint& a, const CurvePoint& b) {
    return std::pair(a.quality, a.rate) < std::pair(b.quality, b.rate);
  });
  const auto same_quality = [](const CurvePoint& a, const CurvePoint& b) { return a.quality == b.quality; };
  curve.erase(std::unique(curve.begin(), curve.end(), same_quality), curve.end());
}

bool is_monotonic(const std::vector<CurvePoint>& curve) {
  return std::is_sorted(curve.begin(), curve.end(),
                        [](const CurvePoint& a, const CurvePoint& b) { return a.rate < b.rate; });
}

struct Segment {
  double width = 0;
  double slope = 0;
};

// Fritsch and Butland's weighted harmonic mean.
double inner_slope(Segment left, Segment right) {
  if (left.slope * right.slope <= 0) return 0;
  const double left_weight = 2 * right.width + left.width;
  const double right_weight = right.width + 2 * left.width;
  return (left_weight + right_weight) / (left_weight / left.slope + right_weight / right.slope);
}

// The three-point estimate, limited so that the end segment keeps its shape.
double end_slope(Segment end, Segment next) {
  const double slope =
      ((2 * end.width + next.width) * end.slope - end.width * next.slope) / (end.width + next.width);
  if (slope * end.slope <= 0) return 0;
  return std::abs(slope) > 3 * std::abs(end.slope) ? 3 * end.slope : slope;
}

double integrate_log_rate(const std::vector<CurvePoint>& curve, double low, double high) {
  std::vector<Segment> segments;
  for (std::size_t i = 1; i < curve.size(); ++i) {
    const double width = curve[i].quality - curve[i - 1].quality;
    segments.push_back({width, std::log(curve[i].rate / curve[i - 1].rate) / width});
  }
  const std::size_t last = segments.size() - 1;
  double area = 0;
  for (std::size_t i = 0; i <= last; ++i) {
    const Segment segment = segments[i];
    const double start = i == 0 ? end_slope(segment, segments[1]) : inner_slope(segments[i - 1], segment);
    const double end =
        i == last ? end_slope(segment, segments[i - 1]) : inner_slope(segment, segments[i + 1]);
    const double square = (3 * segment.slope - 2 * start - end) / segment.width;
    const double cube = (start + end - 2 * segment.slope) / (segment.width * segment.width);
    const auto area_up_to = [&](double quality) {
      const double t = std::clamp(quality - curve[i].quality, 0.0, segment.width);
      return t * (std::log(curve[i].rate) + t * (start / 2 + t * (square / 3 + t * cube / 4)));
    };
    area += area_up_to(high) - area_up_to(low);
  }
  return area;
}

}  // namespace

BdRate bd_rate(std::vector<CurvePoint> anchor, std::vector<CurvePoint> test) {
  tidy(anchor);
  tidy(test);
  if (std::min(anchor.size(), test.size()) < kMinPoints) {
    return {.warning = "a curve has fewer than four points"};
  }
  const auto [lowest, low] = std::minmax(anchor.front().quality, test.front().quality);
  const auto [high, highest] = std::minmax(anchor.back().quality, test.back().quality);
  if (high <= low) return {.overlap = 0, .warning = "the curves do not overlap"};

  const double gap = integrate_log_rate(test, low, high) - integrate_log_rate(anchor, low, high);
  BdRate result{.percent = 100 * std::expm1(gap / (high - low)),
                .overlap = (high - low) / (highest - lowest)};
  if (!is_monotonic(anchor) || !is_monotonic(test)) {
    result.warning = "a curve is not monotonic";
  } else if (result.overlap < kMinOverlap) {
    result.warning =
        fmt::format("the curves share only {:.0f}% of their range", std::floor(100 * result.overlap));
  }
  return result;
}

}  // namespace nvc::eval
