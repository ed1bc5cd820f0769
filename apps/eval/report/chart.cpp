#include "apps/eval/report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "apps/eval/system/text.h"

namespace nvc::eval {
namespace {

constexpr double kWidth = 600;
constexpr double kHeight = 350;
constexpr double kLeft = 64;
constexpr double kRight = kWidth - 14;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 46;

// Okabe and Ito's colours, which stay apart for colour-blind readers; the markers do so in grey.
constexpr std::array kColors{"#d55e00", "#7f7f7f", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
constexpr std::array kMarkers{"m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z", "m0-5l4.5 8h-9z",
                              "m0-5l5 5l-5 5l-5-5z", "m0 5l4.5-8h-9z"};

const char* color(std::size_t style) { return kColors[style % kColors.size()]; }

std::string marker(std::size_t style, double x, double y, const std::string& title) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}{}" fill="{}"><title>{}</title></path>)", x, y,
                     kMarkers[style % kMarkers.size()], color(style), escape_html(title));
}

// Maps one axis's values to the page.
class Scale {
 public:
  Scale(Axis axis, const std::vector<double>& values, double start, double end)
      : axis_(std::move(axis)), start_(start), end_(end) {
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    const double span = warp(*most) - warp(*least);
    const double margin = span > 1e-9 ? span / 25 : 0.5;
    low_ = warp(*least) - margin;
    high_ = warp(*most) + margin;
  }

  double operator()(double value) const {
    return std::lerp(start_, end_, (warp(value) - low_) / (high_ - low_));
  }

  [[nodiscard]] std::vector<double> ticks() const {
    if (!axis_.logarithmic) return even_ticks(low_, high_);
    if (high_ - low_ < 1) return even_ticks(std::pow(10, low_), std::pow(10, high_));
    std::vector<double> values;
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
      for (const int digit : {1, 2, 5}) {
        const double value = digit * std::pow(10, power);
        if (warp(value) >= low_ && warp(value) <= high_ && (digit == 1 || high_ - low_ < 3.5))
          values.push_back(value);
      }
    }
    return values;
  }

 private:
  [[nodiscard]] double warp(double value) const { return axis_.logarithmic ? std::log10(value) : value; }

  [[nodiscard]] std::vector<double> even_ticks(double low, double high) const {
    const double least = std::max((high - low) / 9, axis_.whole_numbers ? 1.0 : 0.0);
    const double power = std::pow(10, std::floor(std::log10(least)));
    const double step = power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
    std::vector<double> values;
    for (auto i = std::llround(std::ceil(low / step)); static_cast<double>(i) * step <= high; ++i) {
      values.push_back(static_cast<double>(i) * step);
    }
    return values;
  }

  Axis axis_;
  double start_;
  double end_;
  double low_;
  double high_;
};

std::string draw_axes(const Chart& chart, const Scale& x, const Scale& y) {
  std::string svg;
  for (const double tick : x.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}">{4:.7g}</text>)",
                       x(tick), kTop, kBottom, kBottom + 17, tick);
  }
  for (const double tick : y.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text class="end" x="{3}" y="{0:.1f}">{4:.7g}</text>)",
        y(tick), kLeft, kRight, kLeft - 7, tick);
  }
  svg += fmt::format(R"(<path class="axis" d="M{} {}V{}H{}"/>)", kLeft, kTop, kBottom, kRight);
  svg += fmt::format(R"(<text x="{}" y="{}">{}</text>)", (kLeft + kRight) / 2, kHeight - 7,
                     escape_html(chart.x.label));
  return svg + fmt::format(R"svg(<text transform="translate(13 {}) rotate(-90)">{}</text>)svg",
                           (kTop + kBottom) / 2, escape_html(chart.y.label));
}

std::string draw_series(const Series& series, bool with_markers, const Scale& x, const Scale& y) {
  std::string line;
  std::string markers;
  for (const auto& [across, up] : series.points) {
    line += fmt::format("{:.1f},{:.1f} ", x(across), y(up));
    if (!with_markers && series.points.size() > 1) continue;
    markers +=
        marker(series.style, x(across), y(up), fmt::format("{}: {:.4g}, {:.5g}", series.name, across, up));
  }
  return fmt::format(R"(<polyline points="{}" stroke="{}"><title>{}</title></polyline>{})", line,
                     color(series.style), escape_html(series.name), markers);
}

}  // namespace

std::string chart_svg(const Chart& chart) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Series& series : chart.series) {
    for (const auto& [across, up] : series.points) {
      xs.push_back(across);
      ys.push_back(up);
    }
  }
  if (xs.empty()) return {};
  const Scale x(chart.x, xs, kLeft, kRight);
  const Scale y(chart.y, ys, kBottom, kTop);
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">)", kWidth,
                                kHeight, escape_html(chart.y.label), escape_html(chart.x.label));
  svg += draw_axes(chart, x, y);
  // The first series is drawn last, on top.
  for (auto series = chart.series.rbegin(); series != chart.series.rend(); ++series) {
    svg += draw_series(*series, chart.markers, x, y);
  }
  return svg + "</svg>\n";
}

std::string swatch_svg(std::size_t style) {
  return fmt::format(R"(<svg width="28" height="12"><polyline points="0,6 28,6" stroke="{}"/>{}</svg>)",
                     color(style), marker(style, 14, 6, ""));
}

}  // namespace nvc::eval
