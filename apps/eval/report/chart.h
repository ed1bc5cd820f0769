// Line charts as SVG, for the report's style sheet.
#pragma once

#include <string>
#include <vector>

namespace nvc::eval {

struct Axis {
  std::string label;
  bool logarithmic = false;
  bool whole_numbers = false;
};

struct Series {
  std::string name;
  std::size_t style = 0;  // picks the colour and the marker
  std::vector<std::pair<double, double>> points;
};

struct Chart {
  Axis x;
  Axis y;
  bool markers = true;
  std::vector<Series> series;
};

// Empty if there is no point to draw.
[[nodiscard]] std::string chart_svg(const Chart& chart);
// A short line with its marker, for a legend.
[[nodiscard]] std::string swatch_svg(std::size_t style);

}  // namespace nvc::eval
