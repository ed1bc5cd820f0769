// The BD-rates of an evaluation.
#pragma once

#include "apps/eval/metrics/bd_rate.h"
#include "apps/eval/results.h"

namespace nvc::eval {

struct MeanBdRate {
  double percent = kMissing;  // over the clips that have a figure
  int counted = 0;
  bool doubtful = false;  // a clip has a warning or no figure
};

// One codec against one anchor on one metric.
struct Comparison {
  std::size_t codec = 0;
  std::size_t anchor = 0;
  int metric = kPsnrYuv;
  std::vector<BdRate> clips;

  // Over one dataset, or all clips.
  [[nodiscard]] MeanBdRate mean(const Results& results, const std::optional<std::string>& dataset = {}) const;
};

// Every codec against the baseline, then nvc against each other anchor, each on every measured metric.
[[nodiscard]] std::vector<Comparison> compare_codecs(const Results& results);

[[nodiscard]] std::vector<CurvePoint> curve_points(const Clip& clip, const Curve& curve, int metric);
[[nodiscard]] bool is_measured(const Results& results, int metric);
// In the order of their first clips.
[[nodiscard]] std::vector<std::string> dataset_names(const Results& results);

}  // namespace nvc::eval
