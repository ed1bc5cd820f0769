#include "apps/eval/report/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "apps/eval/comparison.h"
#include "apps/eval/system/text.h"
#include "io/pixel_format.h"

namespace nvc::eval {
namespace {

std::vector<int> shown_metrics(const Results& results) {
  std::vector<int> metrics{kPsnrYuv, kPsnrY, kPsnrU, kPsnrV, kSsimY, kMsSsimY, kMsSsimYuv, kVmaf, kVmafNeg};
  std::erase_if(metrics, [&](int metric) { return !is_measured(results, metric); });
  return metrics;
}

std::string score_cell(const Scores& scores, int metric) {
  return fixed(scores[metric], is_similarity(metric) ? 6 : 3);
}

// The space keeps figures with and without a mark in line.
std::string percent_cell(double percent, bool doubtful) {
  return std::isnan(percent) ? "n/a " : fmt::format("{:+.1f}{}", percent, doubtful ? '*' : ' ');
}

std::string percent_cell(const MeanBdRate& mean) { return percent_cell(mean.percent, mean.doubtful); }

Table speed_table(const Results& results) {
  Table table{"Speed over all points", {{"codec", "hardware", "encode fps", "decode fps"}}, 2};
  for (const CodecInfo& codec : results.codecs) {
    double frames = 0;
    double encode_seconds = 0;
    double decode_seconds = 0;
    std::set<std::string> hardware;
    results.for_each_point([&](const Clip& clip, const CodecInfo& owner, const Point& point) {
      if (&owner != &codec) return;
      frames += static_cast<double>(clip.frames);
      encode_seconds += point.encode_seconds;
      decode_seconds += point.decode_seconds;
      hardware.insert(point.hardware);
    });
    if (hardware.empty()) continue;
    table.rows.push_back({codec.name, fmt::format("{}", fmt::join(hardware, "; ")),
                          fixed(frames / encode_seconds, 1), fixed(frames / decode_seconds, 1)});
    if (!std::isnan(codec.load_seconds)) {
      table.notes.push_back(fmt::format("Opening the device and loading the model took {} another {:.2f} s.",
                                        codec.name, codec.load_seconds));
    }
  }
  return table;
}

Table per_clip_table(const Results& results, std::vector<Comparison> columns) {
  const std::size_t baseline = columns[0].anchor;
  std::erase_if(columns, [&](const Comparison& c) { return c.anchor != baseline || c.metric != kPsnrYuv; });
  Table table{fmt::format("BD-rate in % against {}, on PSNR YUV; negative is a saving",
                          results.codecs[baseline].name)};
  const auto add_row = [&](const std::string& label, const auto& cell) {
    Words& row = table.rows.emplace_back(Words{label});
    for (const Comparison& column : columns) row.push_back(cell(column));
  };
  add_row("clip", [&](const Comparison& c) { return results.codecs[c.codec].name + " "; });
  for (std::size_t i = 0; i < results.clips.size(); ++i) {
    const std::string& clip = results.clips[i].clip.name;
    add_row(clip, [&](const Comparison& c) {
      const BdRate& bd = c.clips[i];
      if (!bd.warning.empty())
        table.notes.push_back(fmt::format("* {} on {}: {}", results.codecs[c.codec].name, clip, bd.warning));
      return percent_cell(bd.percent, !bd.warning.empty());
    });
  }
  const Words datasets = dataset_names(results);
  for (const std::string& dataset : datasets.size() > 1 ? datasets : Words{}) {
    add_row("mean of " + dataset,
            [&](const Comparison& c) { return percent_cell(c.mean(results, dataset)); });
  }
  add_row("mean", [&](const Comparison& c) { return percent_cell(c.mean(results)); });
  table.ends_with_mean = true;
  if (std::any_of(columns.begin(), columns.end(),
                  [&](const Comparison& c) { return c.mean(results).counted < std::ssize(results.clips); })) {
    table.notes.emplace_back("* A mean leaves out the clips without a figure.");
  }
  return table;
}

Table per_metric_table(const Results& results, const std::vector<Comparison>& comparisons) {
  const std::vector<int> metrics = shown_metrics(results);
  Table table{"Mean BD-rate in %", {{"codec", "against"}}, 2};
  for (const int metric : metrics) table.rows[0].push_back(fmt::format("{} ", kMetricNames[metric].label));
  for (const Comparison& pair : comparisons) {
    if (pair.metric != kPsnrYuv) continue;
    Words& row =
        table.rows.emplace_back(Words{results.codecs[pair.codec].name, results.codecs[pair.anchor].name});
    for (const int metric : metrics) {
      const MeanBdRate mean = std::find_if(comparisons.begin(), comparisons.end(), [&](const Comparison& c) {
                                return c.codec == pair.codec && c.anchor == pair.anchor && c.metric == metric;
                              })->mean(results);
      row.push_back(percent_cell(mean));
      if (mean.doubtful)
        table.notes = {"* A clip's figure is missing or doubtful; bd_rates in results.json says why."};
    }
  }
  return table;
}

std::size_t character_count(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string describe(const Clip& clip) {
  return fmt::format(
      "{}, {:.5g} fps, {} frames, {}", layout_text(clip.layout), clip.frame_rate.value(), clip.frames,
      clip.keyint < 0 ? "no keyframe interval" : fmt::format("keyframes at most {} apart", clip.keyint));
}

Table points_table(const Results& results, const ClipResults& entry) {
  const Clip& clip = entry.clip;
  const std::vector<int> metrics = shown_metrics(results);
  Table table{fmt::format("{}: {}", clip.name, describe(clip)), {{"codec", "setting", "bpp", "kb/s"}}};
  for (const int metric : metrics) table.rows[0].emplace_back(kMetricNames[metric].label);
  for (std::size_t codec = 0; codec < results.codecs.size(); ++codec) {
    for (const Point& point : entry.curves[codec].points) {
      Words& row = table.rows.emplace_back(Words{results.codecs[codec].name, fmt::format("{}", point.setting),
                                                 fixed(point.bpp(clip), 5), fixed(point.kbps(clip), 1)});
      const Scores mean = point.mean();
      for (const int metric : metrics) row.push_back(score_cell(mean, metric));
    }
  }
  return table;
}

std::vector<Table> summary_tables(const Results& results) {
  const std::vector<Comparison> comparisons = compare_codecs(results);
  if (comparisons.empty()) return {speed_table(results)};
  return {per_clip_table(results, comparisons), per_metric_table(results, comparisons), speed_table(results)};
}

Table scores_table(const FrameLayout& layout, const std::vector<Scores>& frames) {
  const Scores mean = mean_scores(frames);
  Table table{fmt::format("Mean of {} frame{}", frames.size(), frames.size() == 1 ? "" : "s"),
              {layout.chroma == ChromaFormat::kRgb ? Words{"", "G", "B", "R", "RGB"}
                                                   : Words{"", "Y", "U", "V", "YUV"}}};
  if (layout.alpha) table.notes.push_back("PSNR of alpha: " + fixed(mean.alpha_psnr, 3));
  if (mean.is_identical) table.notes.emplace_back("All samples are identical.");
  for (const auto& [label, first, count] : {std::tuple("PSNR", kPsnrY, 4),
                                            {"SSIM", kSsimY, 4},
                                            {"MS-SSIM", kMsSsimY, 4},
                                            {"VMAF", kVmaf, 1},
                                            {"VMAF NEG", kVmafNeg, 1}}) {
    if (std::isnan(mean[first])) continue;
    Words& row = table.rows.emplace_back(Words{label});
    for (int i = 0; i < count; ++i) row.push_back(score_cell(mean, first + i));
  }
  return table;
}

std::string as_text(const Table& table) {
  std::vector<std::size_t> widths(table.rows[0].size());
  for (const Words& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], character_count(row[i]));
  }
  std::string text = table.title + "\n";
  for (const Words& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - character_count(row[i]), ' ');
      text += "  " + (i < table.text_columns ? row[i] + padding : padding + row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  for (const std::string& note : table.notes) text += "  " + note + "\n";
  return text;
}

}  // namespace nvc::eval
