#include "apps/eval/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "apps/eval/comparison.h"
#include "apps/eval/report/chart.h"
#include "apps/eval/report/tables.h"
#include "apps/eval/system/text.h"

namespace nvc::eval {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Rate-distortion report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2024; background: #fff; max-width: 1260px; margin: 0 auto; padding: 16px 24px 48px; }
h1, h2, li, a, code, figcaption { overflow-wrap: anywhere; }
h2 { margin: 40px 0 2px; padding-top: 16px; border-top: 1px solid #d5d9de; }
h3 { font-size: 15px; margin: 24px 0 6px; }
p { margin: 4px 0; }
a { color: #0072b2; }
nav, .legend { display: flex; flex-wrap: wrap; gap: 2px 20px; margin: 10px 0; }
.note, figcaption { color: #59616a; font-size: 13px; }
.failures { background: #fff4e5; border-left: 4px solid #e69f00; padding: 8px 8px 8px 28px; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; border-block: 1.5px solid #1c2024; }
th { border-bottom: 1px solid #1c2024; font-weight: 600; }
th, td { padding: 3px 10px; text-align: left; vertical-align: top; }
tr:hover td { background: #f2f5f8; }
.mean td { border-top: 1px solid #1c2024; font-weight: 600; }
.figure { text-align: right; white-space: nowrap; }
.mark { display: inline-block; width: 0; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 440px), 1fr)); gap: 12px 24px; }
svg text { font-size: 13px; fill: #30363c; text-anchor: middle; }
svg text.end { text-anchor: end; dominant-baseline: central; }
polyline { fill: none; stroke-width: 1.6; stroke-linejoin: round; }
.grid { stroke: #e6e9ed; }
.axis { stroke: #59616a; fill: none; }
.crops { display: flex; flex-wrap: wrap; gap: 10px; }
figure { margin: 0; width: 240px; }
figure img { display: block; image-rendering: pixelated; margin-bottom: 4px; }
figcaption b { color: #1c2024; }
details { margin-top: 14px; }
summary { cursor: pointer; }
code { font-size: 12.5px; }
@media print { section { break-before: page; } nav { display: none; } }
</style>
<h1>Rate-distortion report</h1>
)";

constexpr const char* kAv1Note =
    "<p class=\"note\">AV1 sends a reordered frame in the packet of an earlier one, and its bytes count "
    "there.</p>\n";

std::string cell_html(std::string_view tag, std::string text, bool is_figure) {
  if (!is_figure) return fmt::format("<{0}>{1}</{0}>", tag, escape_html(text));
  const bool marked = text.ends_with('*');
  if (marked) text.pop_back();
  return fmt::format(R"(<{0} class="figure">{1}{2}</{0}>)", tag, escape_html(text),
                     marked ? R"(<span class="mark">*</span>)" : "");
}

std::string table_html(const Table& table) {
  std::string html = fmt::format("<h3>{}</h3>\n<div class=\"scroll\"><table>\n", escape_html(table.title));
  for (const Words& row : table.rows) {
    html += table.ends_with_mean && &row == &table.rows.back() ? "<tr class=\"mean\">" : "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      html += cell_html(&row == table.rows.data() ? "th" : "td", row[i], i >= table.text_columns);
    }
    html += "</tr>\n";
  }
  html += "</table></div>\n";
  for (const std::string& note : table.notes)
    html += fmt::format("<p class=\"note\">{}</p>\n", escape_html(note));
  return html;
}

// nvc has the first style, whether or not it takes part.
std::size_t style_of(const Results& results, std::size_t codec) {
  return codec + (results.codecs[0].is_anchor ? 1 : 0);
}

std::string draw(const Results& results, const ClipResults& entry, Chart chart,
                 const std::function<void(const Curve&, Series&)>& fill) {
  for (std::size_t codec = 0; codec < results.codecs.size(); ++codec) {
    fill(entry.curves[codec],
         chart.series.emplace_back(Series{results.codecs[codec].name, style_of(results, codec)}));
  }
  return chart_svg(chart);
}

std::string legend_html(const Results& results, const ClipResults& entry) {
  std::string html = "<div class=\"legend\">";
  for (std::size_t codec = 0; codec < results.codecs.size(); ++codec) {
    if (entry.curves[codec].points.empty()) continue;
    html += fmt::format("<span>{} {}</span>", swatch_svg(style_of(results, codec)),
                        escape_html(results.codecs[codec].name));
  }
  return html + "</div>\n";
}

std::string curves_html(const Results& results, const ClipResults& entry) {
  std::string html = legend_html(results, entry) + "<div class=\"charts\">\n";
  for (const Metric metric : {kPsnrYuv, kMsSsimY, kVmaf, kVmafNeg}) {
    const Axis quality{fmt::format("{}{}", kMetricNames[metric].label, metric < kVmaf ? " (dB)" : "")};
    const Axis rate{"Rate (bits per pixel)", true};
    html += draw(results, entry, {rate, quality}, [&](const Curve& curve, Series& series) {
      for (const CurvePoint& point : curve_points(entry.clip, curve, metric))
        series.points.emplace_back(point.rate, point.quality);
    });
  }
  return html + "</div>\n";
}

std::string frames_html(const Results& results, const ClipResults& entry) {
  const auto per_frame = [&](const Axis& axis, double (*value)(const Point&, std::size_t)) {
    const Axis frame{"Frame", false, true};
    return draw(results, entry, {frame, axis, false}, [&](const Curve& curve, Series& series) {
      if (!curve.sample || (axis.logarithmic && !curve.sample->has_frame_sizes())) return;
      for (std::size_t i = 0; i < curve.sample->coded.size(); ++i)
        series.points.emplace_back(i, value(*curve.sample, i));
    });
  };
  const auto size = [](const Point& point, std::size_t i) {
    return std::max(1.0, static_cast<double>(point.coded[i].bytes));
  };
  const auto psnr = [](const Point& point, std::size_t i) { return point.scores[i][kPsnrYuv]; };
  const bool with_av1 = std::any_of(results.codecs.begin(), results.codecs.end(), [](const CodecInfo& codec) {
    return codec.name.starts_with("svtav1") || codec.name.starts_with("aom");
  });
  return fmt::format("<h3>Each frame, at the rates above</h3>\n{}<div class=\"charts\">\n{}{}</div>\n{}",
                     legend_html(results, entry), per_frame({"Size (bytes)", true}, size),
                     per_frame({"PSNR YUV (dB)"}, psnr), with_av1 ? kAv1Note : "");
}

std::string crops_html(const Results& results, const ClipResults& entry) {
  const CropWindow& window = entry.window;
  const auto figure = [&](const std::string& url, const std::string& name, const std::string& caption) {
    return fmt::format(
        R"(<figure><img src="{0}" width="{1}" height="{2}" alt="{3}"><figcaption><b>{3}</b>{4}</figcaption></figure>)",
        escape_html(url), 2 * window.width, 2 * window.height, escape_html(name), caption);
  };
  std::string html = fmt::format(
      "<h3>Frame {}, as near to one rate as each codec's settings come</h3>\n<div class=\"crops\">\n",
      window.frame);
  html += figure(
      entry.source_crop, "source",
      fmt::format("<br>{}x{} at {}, {}, enlarged twice", window.width, window.height, window.x, window.y));
  for (std::size_t codec = 0; codec < results.codecs.size(); ++codec) {
    const std::optional<Point>& sample = entry.curves[codec].sample;
    if (!sample) continue;
    html += figure(sample->crop, results.codecs[codec].name,
                   fmt::format(" at {} {}<br>{:.4f} bpp; this frame {:.2f} dB",
                               results.codecs[codec].is_anchor ? "setting" : "quality", sample->setting,
                               sample->bpp(entry.clip), sample->scores[window.frame][kPsnrYuv]));
  }
  return html + "</div>\n";
}

std::string details_html(const Results& results, const ClipResults& entry) {
  std::string html =
      "<details><summary>Points and commands</summary>\n" + table_html(points_table(results, entry));
  for (const Curve& curve : entry.curves) {
    for (const Point& point : curve.points)
      html += fmt::format("<p><code>{}</code></p>\n", escape_html(point.encode_command));
  }
  return html + "</details>\n";
}

std::string method_html(const Results& results) {
  Table table{"Metrics and versions", {{"", "method or version"}}, 2};
  for (const MetricMethod& method : results.methods) table.rows.push_back({method.family, method.text});
  table.rows.push_back(
      {"rate", "all bytes of the .nvc file or of the anchor's bare stream, over the unpadded pixels"});
  table.rows.push_back(
      {"BD-rate", "PCHIP of log rate against quality over the shared range; per clip, then the mean"});
  for (const CodecInfo& codec : results.codecs) table.rows.push_back({codec.name, codec.version});
  return fmt::format("<h2 id=\"method\">Method</h2>\n<p><code>{}</code></p>\n{}",
                     escape_html(results.command), table_html(table));
}

}  // namespace

std::string report_html(const Results& results) {
  std::string html(kHead);
  html += "<nav>";
  for (std::size_t i = 0; i < results.clips.size(); ++i) {
    html += fmt::format(R"(<a href="#clip-{}">{}</a>)", i, escape_html(results.clips[i].clip.name));
  }
  html += "<a href=\"#method\">Method</a></nav>\n";
  std::string failures;
  for (const Failure& failure : results.failures)
    failures += fmt::format("<li>Skipped {}</li>\n", escape_html(failure.text()));
  if (!failures.empty()) html += fmt::format("<ul class=\"failures\">\n{}</ul>\n", failures);
  for (const Table& table : summary_tables(results)) html += table_html(table);
  for (std::size_t i = 0; i < results.clips.size(); ++i) {
    const ClipResults& entry = results.clips[i];
    html +=
        fmt::format("<section>\n<h2 id=\"clip-{}\">{}</h2>\n<p class=\"note\">{}</p>\n{}{}{}{}</section>\n",
                    i, escape_html(entry.clip.name), describe(entry.clip), curves_html(results, entry),
                    crops_html(results, entry), frames_html(results, entry), details_html(results, entry));
  }
  return html + method_html(results) + "</html>\n";
}

}  // namespace nvc::eval
