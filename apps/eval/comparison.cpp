#include "apps/eval/comparison.h"

#include <algorithm>
#include <cmath>

namespace nvc::eval {
namespace {

void add_pair(const Results& results, std::size_t codec, std::size_t anchor, std::vector<Comparison>& all) {
  for (int metric = 0; metric < kMetricCount; ++metric) {
    if (!is_measured(results, metric)) continue;
    Comparison& comparison = all.emplace_back(Comparison{codec, anchor, metric});
    for (const ClipResults& entry : results.clips) {
      comparison.clips.push_back(bd_rate(curve_points(entry.clip, entry.curves[anchor], metric),
                                         curve_points(entry.clip, entry.curves[codec], metric)));
    }
  }
}

}  // namespace

std::optional<std::size_t> baseline_codec(const std::vector<CodecInfo>& codecs) {
  for (const std::string_view prefix : {"x265", ""}) {
    for (std::size_t i = 0; i < codecs.size(); ++i) {
      if (codecs[i].is_anchor && codecs[i].name.starts_with(prefix)) return i;
    }
  }
  return std::nullopt;
}

MeanBdRate Comparison::mean(const Results& results, const std::optional<std::string>& dataset) const {
  MeanBdRate mean;
  double sum = 0;
  for (std::size_t i = 0; i < clips.size(); ++i) {
    if (dataset && results.clips[i].clip.dataset != *dataset) continue;
    mean.doubtful = mean.doubtful || !clips[i].warning.empty();
    if (std::isnan(clips[i].percent)) continue;
    sum += clips[i].percent;
    mean.percent = sum / ++mean.counted;
  }
  return mean;
}

std::vector<Comparison> compare_codecs(const Results& results) {
  std::vector<Comparison> all;
  const std::optional<std::size_t> baseline = baseline_codec(results.codecs);
  if (!baseline) return all;
  const std::size_t count = results.codecs.size();
  for (std::size_t codec = 0; codec < count; ++codec) {
    if (codec != *baseline) add_pair(results, codec, *baseline, all);
  }
  for (std::size_t codec = 0; codec < count; ++codec) {
    for (std::size_t anchor = 0; anchor < count && !results.codecs[codec].is_anchor; ++anchor) {
      if (results.codecs[anchor].is_anchor && anchor != *baseline) add_pair(results, codec, anchor, all);
    }
  }
  return all;
}

std::vector<CurvePoint> curve_points(const Clip& clip, const Curve& curve, int metric) {
  std::vector<CurvePoint> points;
  for (const Point& point : curve.points) {
    const double quality = curve_quality(point.mean(), metric);
    if (!std::isnan(quality)) points.push_back({point.bpp(clip), quality});
  }
  return points;
}

bool is_measured(const Results& results, int metric) {
  bool found = false;
  results.for_each_point([&](const Clip& /*clip*/, const CodecInfo& /*codec*/, const Point& point) {
    found = found || !std::isnan(point.scores[0][metric]);
  });
  return found;
}

std::vector<std::string> dataset_names(const Results& results) {
  std::vector<std::string> names;
  for (const ClipResults& entry : results.clips) {
    if (std::find(names.begin(), names.end(), entry.clip.dataset) == names.end())
      names.push_back(entry.clip.dataset);
  }
  return names;
}

}  // namespace nvc::eval
