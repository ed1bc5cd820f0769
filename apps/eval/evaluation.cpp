#include "apps/eval/evaluation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "apps/eval/comparison.h"
#include "apps/eval/report/crop.h"
#include "apps/eval/system/text.h"

namespace nvc::eval {
namespace {

// A low rate, where differences are visible, that as many curves as possible reach. It is a point of the
// baseline's, so that the anchors' samples stay in the cache when nvc changes.
std::int64_t sample_bytes(const std::vector<Curve>& curves, std::size_t baseline) {
  const auto has_points = [](const Curve& curve) { return !curve.points.empty(); };
  const auto lead = has_points(curves[baseline]) ? curves.begin() + static_cast<std::ptrdiff_t>(baseline)
                                                 : std::find_if(curves.begin(), curves.end(), has_points);
  if (lead == curves.end()) return 0;
  std::int64_t best = 0;
  std::ptrdiff_t most = 0;
  for (const Point& point : std::span(lead->points).subspan(lead->points.size() > 1 ? 1 : 0)) {
    const auto reaching = std::count_if(curves.begin(), curves.end(), [&](const Curve& curve) {
      return has_points(curve) && curve.points.front().bytes <= point.bytes &&
             point.bytes <= curve.points.back().bytes;
    });
    if (reaching > most) best = point.bytes;
    most = std::max(most, reaching);
  }
  return best;
}

// Log rate is close to linear in every codec's setting.
double setting_for(const std::vector<Point>& points, std::int64_t bytes, int settings_per_unit) {
  const auto above =
      std::find_if(points.begin(), points.end(), [&](const Point& p) { return p.bytes >= bytes; });
  if (above == points.end()) return points.back().setting;
  if (above == points.begin()) return above->setting;
  const Point& below = above[-1];
  const auto log_ratio = [&](std::int64_t size) {
    return std::log(static_cast<double>(size) / static_cast<double>(below.bytes));
  };
  const double setting = std::lerp(below.setting, above->setting, log_ratio(bytes) / log_ratio(above->bytes));
  return std::round(setting * settings_per_unit) / settings_per_unit;
}

// The settings, by extrapolation, at which a curve would reach the ends of those that it overlaps too little.
// `first` has the curves before any was widened, so that they cannot drive each other on.
std::set<double> widening_settings(const ClipResults& entry, const std::vector<Curve>& first,
                                   const Curve& curve, const std::pair<double, double>& limits) {
  // With a margin over the warning's, for the other metrics.
  constexpr double kWantedOverlap = 0.8;
  constexpr double kLeastGapDecibels = 0.5;
  const std::vector<Point>& own = curve.points;
  if (own.size() < 2) return {};
  const auto psnr = [](const Point& point) { return point.mean()[kPsnrYuv]; };
  double low = psnr(own.front());
  double high = psnr(own.back());
  for (std::size_t other = 0; other < first.size(); ++other) {
    const BdRate pair = bd_rate(curve_points(entry.clip, curve, kPsnrYuv),
                                curve_points(entry.clip, entry.curves[other], kPsnrYuv));
    if (!(pair.overlap < kWantedOverlap) || first[other].points.empty()) continue;
    low = std::min(low, psnr(first[other].points.front()));
    high = std::max(high, psnr(first[other].points.back()));
  }
  std::set<double> settings;
  const auto reach = [&](double quality, const Point& end, const Point& next) {
    // Curves steepen towards their ends.
    const double steps = 0.7 * (quality - psnr(end)) / (psnr(end) - psnr(next));
    if (std::abs(quality - psnr(end)) < kLeastGapDecibels || !(steps > 0)) return;
    // Through an integer, which has no negative zero.
    const auto setting = static_cast<double>(std::lround(end.setting + steps * (end.setting - next.setting)));
    settings.insert(std::clamp(setting, limits.first, limits.second));
  };
  reach(low, own[0], own[1]);
  reach(high, own.back(), own[own.size() - 2]);
  for (const Point& point : own) settings.erase(point.setting);
  return settings;
}

void sort_by_rate(Curve& curve) { std::ranges::stable_sort(curve.points, {}, &Point::bytes); }

class Run {
 public:
  Run(const Evaluation& plan, const PointCache& cache, Results& results)
      : plan_(plan), cache_(cache), results_(results) {
    for (const auto& codec : plan.codecs) {
      results.codecs.push_back(codec->traits().info);
      steps_per_clip_ += codec->traits().settings.size();
    }
  }

  void add_clip(std::size_t index, const std::filesystem::path& scratch) {
    step_ = index * steps_per_clip_;
    std::optional<Source> source;
    attempt({.clip = plan_.clips[index].name},
            [&] { source = stage_source(plan_.clips[index], scratch, plan_.monitor); });
    if (!source) return;
    ClipResults& entry =
        results_.clips.emplace_back(ClipResults{.clip = source->clip, .window = source->window});
    for (const auto& codec : plan_.codecs) entry.curves.push_back(make_curve(*codec, *source));
    widen_curves(*source, entry);
    if (plan_.with_samples) add_samples(*source, entry);
  }

 private:
  void attempt(Failure failure, const std::function<void()>& work) {
    try {
      work();
    } catch (const std::runtime_error& error) {
      plan_.monitor.throw_if_cancelled();
      failure.message = printable(error.what());
      plan_.monitor.notice("skipped " + failure.text());
      results_.failures.push_back(std::move(failure));
    }
  }

  void attempt(const Codec& codec, const Source& source, const std::function<void()>& work) {
    const CodecInfo& info = codec.traits().info;
    attempt({.codec = info.name, .clip = source.clip.name, .of_anchor = info.is_anchor}, work);
  }

  Point make_point(const Codec& codec, const Source& source, double setting, const std::string& label) {
    plan_.monitor.throw_if_cancelled();
    Point point = cache_.get(codec, source, setting);
    plan_.monitor.notice(fmt::format("[{}] {}, {} at {}: {:.4f} bpp, {:.2f} dB{}", label, source.clip.name,
                                     codec.traits().info.name, setting, point.bpp(source.clip),
                                     point.mean()[kPsnrYuv], point.cached ? " (cached)" : ""));
    return point;
  }

  // A codec that fails on a clip is not tried at its other settings.
  Curve make_curve(const Codec& codec, const Source& source) {
    Curve curve;
    attempt(codec, source, [&] {
      for (const double setting : codec.traits().settings) {
        const std::string label =
            fmt::format("{}/{}", step_ + curve.points.size() + 1, plan_.clips.size() * steps_per_clip_);
        curve.points.push_back(make_point(codec, source, setting, label));
        std::string().swap(curve.points.back().crop);
      }
    });
    step_ += codec.traits().settings.size();
    sort_by_rate(curve);
    return curve;
  }

  // What a CRF gives depends on the content, so no fixed ladders cover the same qualities on every clip.
  void widen_curves(const Source& source, ClipResults& entry) {
    constexpr int kRounds = 3;
    const std::vector<Curve> first = entry.curves;
    std::vector<bool> has_failed(entry.curves.size());
    for (std::size_t turn = 0; turn < kRounds * entry.curves.size(); ++turn) {
      const std::size_t index = turn % entry.curves.size();
      const Codec& codec = *plan_.codecs[index];
      const auto& limits = codec.traits().setting_limits;
      if (!limits || has_failed[index]) continue;
      Curve& curve = entry.curves[index];
      has_failed[index] = true;
      attempt(codec, source, [&] {
        for (const double setting : widening_settings(entry, first, curve, *limits))
          curve.points.emplace_back(make_point(codec, source, setting, "overlap")).crop.clear();
        has_failed[index] = false;
      });
      sort_by_rate(curve);
    }
  }

  void add_samples(const Source& source, ClipResults& entry) {
    entry.source_crop = crop_url(source.frame_at(kSourceFile, source.clip.layout, source.window.frame),
                                 source.window, source.color);
    const std::int64_t bytes = sample_bytes(entry.curves, baseline_codec(results_.codecs).value_or(0));
    for (std::size_t i = 0; i < entry.curves.size(); ++i) {
      Curve& curve = entry.curves[i];
      const Codec& codec = *plan_.codecs[i];
      if (curve.points.empty()) continue;
      const double setting = setting_for(curve.points, bytes, codec.traits().settings_per_unit);
      attempt(codec, source, [&] { curve.sample = make_point(codec, source, setting, "equal rate"); });
    }
  }

  const Evaluation& plan_;
  const PointCache& cache_;
  Results& results_;
  std::size_t steps_per_clip_ = 0;
  std::size_t step_ = 0;
};

}  // namespace

void Evaluation::run(const PointCache& cache, const std::filesystem::path& scratch, Results& results) const {
  Run run(*this, cache, results);
  for (std::size_t index = 0; index < clips.size(); ++index) run.add_clip(index, scratch);
}

}  // namespace nvc::eval
