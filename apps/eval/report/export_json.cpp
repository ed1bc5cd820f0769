#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/eval/comparison.h"
#include "apps/eval/report/export.h"
#include "io/pixel_format.h"

namespace nvc::eval {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

std::string dump(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json with_scores(Json record, const Scores& scores) {
  for (int metric = 0; metric < kMetricCount; ++metric)
    record[std::string(kMetricNames[metric].key)] = scores[metric];
  return record;
}

Json methods_json(const std::vector<MetricMethod>& methods) {
  Json json;
  for (const MetricMethod& method : methods) json[method.family] = method.text;
  return json;
}

Json clip_json(const Clip& clip) {
  return {{"name", clip.name},
          {"dataset", clip.dataset},
          {"file", clip.file},
          {"width", clip.layout.width},
          {"height", clip.layout.height},
          {"bit_depth", clip.layout.bit_depth},
          {"frames", clip.frames},
          {"fps", clip.frame_rate.value()},
          {"keyint", clip.keyint},
          {"xxh128", clip.hash},
          {"pixel_format", pixel_format_name(clip.layout)}};
}

Json point_json(const Clip& clip, const CodecInfo& codec, const Point& point) {
  Json json = with_scores({{"codec", codec.name},
                           {"clip", clip.name},
                           {"setting", point.setting},
                           {"bytes", point.bytes},
                           {"bpp", point.bpp(clip)},
                           {"kbps", point.kbps(clip)}},
                          point.mean());
  json["encode_fps"] = static_cast<double>(clip.frames) / point.encode_seconds;
  json["decode_fps"] = static_cast<double>(clip.frames) / point.decode_seconds;
  json["hardware"] = point.hardware;
  json["encode_command"] = point.encode_command;
  json["decode_command"] = point.decode_command;
  return json;
}

Json comparison_json(const Results& results, const Comparison& comparison) {
  const MeanBdRate mean = comparison.mean(results);
  Json json{{"codec", results.codecs[comparison.codec].name},
            {"anchor", results.codecs[comparison.anchor].name},
            {"metric", kMetricNames[comparison.metric].key},
            {"mean", mean.percent},
            {"clips_in_mean", mean.counted}};
  for (std::size_t i = 0; i < results.clips.size(); ++i) {
    const BdRate& bd = comparison.clips[i];
    json["clips"].push_back({{"clip", results.clips[i].clip.name},
                             {"percent", bd.percent},
                             {"overlap", bd.overlap},
                             {"warning", text_or_null(bd.warning)}});
  }
  return json;
}

// DCVC writes 0 for what it has not measured.
double or_zero(double value) { return std::isnan(value) ? 0 : value; }

constexpr std::array<std::pair<const char*, Metric>, 8> kDcvcMetrics{{{"psnr", kPsnrYuv},
                                                                      {"psnr_y", kPsnrY},
                                                                      {"psnr_u", kPsnrU},
                                                                      {"psnr_v", kPsnrV},
                                                                      {"msssim", kMsSsimYuv},
                                                                      {"msssim_y", kMsSsimY},
                                                                      {"msssim_u", kMsSsimU},
                                                                      {"msssim_v", kMsSsimV}}};

// `kind` is i, p or all.
void add_dcvc_means(Json& json, std::string_view kind, const Clip& clip, const Point& point) {
  std::vector<Scores> scores;
  double bits = 0;
  for (std::size_t i = 0; i < point.coded.size(); ++i) {
    if (kind == (point.coded[i].keyframe ? "p" : "i")) continue;
    scores.push_back(point.scores[i]);
    bits += 8 * static_cast<double>(point.coded[i].bytes);
  }
  if (kind != "all") json[fmt::format("{}_frame_num", kind)] = scores.size();
  json[fmt::format("ave_{}_frame_bpp", kind)] =
      kind == "all" ? point.bpp(clip)
                    : or_zero(bits / static_cast<double>(scores.size()) / clip.frame_pixels());
  const Scores mean = mean_scores(scores);
  for (const auto& [name, metric] : kDcvcMetrics)
    json[fmt::format("ave_{}_frame_{}", kind, name)] = or_zero(mean[metric]);
}

Json dcvc_point(const Clip& clip, const Point& point, std::size_t index) {
  const auto frames = static_cast<double>(clip.frames);
  Json json{{"ds_name", clip.dataset},
            {"seq", clip.file},
            {"rate_idx", index},
            {"frame_pixel_num", clip.layout.width * clip.layout.height},
            {"test_time", or_zero(point.encode_seconds + point.decode_seconds)},
            {"avg_frame_encoding_time", or_zero(point.encode_seconds / frames)},
            {"avg_frame_decoding_time", or_zero(point.decode_seconds / frames)}};
  for (const std::string_view kind : {"i", "p", "all"}) add_dcvc_means(json, kind, clip, point);
  for (std::size_t i = 0; i < point.coded.size(); ++i) {
    json["frame_bpp"].push_back(8 * static_cast<double>(point.coded[i].bytes) / clip.frame_pixels());
    json["frame_psnr"].push_back(point.scores[i][kPsnrYuv]);
    json["frame_msssim"].push_back(or_zero(point.scores[i][kMsSsimYuv]));
    json["frame_type"].push_back(point.coded[i].keyframe ? 0 : 1);
  }
  return json;
}

}  // namespace

std::string results_json(const Results& results) {
  Json json{{"format", "nvc-results"},
            {"version", kFormatVersion},
            {"commands", Json::array({results.command})},
            {"methods", methods_json(results.methods)}};
  for (const char* list : {"codecs", "clips", "points", "bd_rates", "failures"}) json[list] = Json::array();
  for (const CodecInfo& codec : results.codecs) {
    json["codecs"].push_back(
        {{"name", codec.name}, {"version", codec.version}, {"load_seconds", codec.load_seconds}});
  }
  for (const ClipResults& entry : results.clips) json["clips"].push_back(clip_json(entry.clip));
  results.for_each_point([&](const Clip& clip, const CodecInfo& codec, const Point& point) {
    json["points"].push_back(point_json(clip, codec, point));
  });
  for (const Comparison& comparison : compare_codecs(results))
    json["bd_rates"].push_back(comparison_json(results, comparison));
  for (const Failure& failure : results.failures) {
    json["failures"].push_back({{"codec", text_or_null(failure.codec)},
                                {"clip", text_or_null(failure.clip)},
                                {"message", failure.message}});
  }
  return dump(json);
}

std::string dcvc_json(const Results& results, std::size_t codec) {
  Json json = Json::object();
  for (const ClipResults& entry : results.clips) {
    const Clip& clip = entry.clip;
    const std::vector<Point>& points = entry.curves[codec].points;
    if (points.empty()) continue;
    Json& dataset = json[clip.dataset];
    Json& sequence = dataset[dataset.contains(clip.file) ? clip.name : clip.file];
    for (std::size_t i = 0; i < points.size(); ++i)
      sequence[fmt::format("{:03}", i)] = dcvc_point(clip, points[i], i);
  }
  return dump(json);
}

std::string scores_json(const FrameLayout& layout, const std::vector<MetricMethod>& methods,
                        const std::vector<Scores>& frames) {
  Json json = with_scores({{"width", layout.width},
                           {"height", layout.height},
                           {"bit_depth", layout.bit_depth},
                           {"pixel_format", pixel_format_name(layout)},
                           {"frames", frames.size()}},
                          mean_scores(frames));
  json["psnr_alpha"] = mean_scores(frames).alpha_psnr;
  json["identical"] = mean_scores(frames).is_identical;
  json["methods"] = methods_json(methods);
  Json& lists = json["per_frame"];
  for (int metric = 0; metric < kMetricCount; ++metric) {
    if (std::isnan(frames[0][metric])) continue;
    Json& list = lists[std::string(kMetricNames[metric].key)];
    for (const Scores& frame : frames) list.push_back(frame[metric]);
  }
  return dump(json);
}

}  // namespace nvc::eval
