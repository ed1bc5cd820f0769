#include <fmt/core.h>

#include "apps/eval/report/export.h"
#include "apps/eval/system/text.h"
#include "io/output_file.h"

namespace nvc::eval {
namespace {

using RowMaker = std::function<std::string(const std::string& start, const Clip&, const Point&)>;

std::string score_cells(const Scores& scores) {
  std::string cells;
  for (int metric = 0; metric < kMetricCount; ++metric) {
    cells += ',';
    cells += fixed(scores[metric], is_similarity(metric) ? 8 : 5, "");
  }
  return cells + "\n";
}

void write_csv(const Results& results, const std::filesystem::path& path, std::string_view columns,
               const RowMaker& make_rows) {
  OutputFile file(path.string(), {.overwrite = true, .text = true});
  std::string header = fmt::format("codec,dataset,clip,setting,{}", columns);
  for (const MetricName& name : kMetricNames) header += fmt::format(",{}", name.key);
  file.write(header + "\n");
  results.for_each_point([&](const Clip& clip, const CodecInfo& codec, const Point& point) {
    const std::string start = fmt::format("{},{},{},{}", csv_cell(codec.name), csv_cell(clip.dataset),
                                          csv_cell(clip.name), point.setting);
    file.write(make_rows(start, clip, point));
  });
  file.commit();
}

}  // namespace

void write_points_csv(const Results& results, const std::filesystem::path& path) {
  write_csv(results, path, "bytes,bpp,kbps,encode_fps,decode_fps",
            [](const std::string& start, const Clip& clip, const Point& point) {
              const auto frames = static_cast<double>(clip.frames);
              return fmt::format("{},{},{:.8f},{:.4f},{},{}{}", start, point.bytes, point.bpp(clip),
                                 point.kbps(clip), fixed(frames / point.encode_seconds, 2, ""),
                                 fixed(frames / point.decode_seconds, 2, ""), score_cells(point.mean()));
            });
}

void write_frames_csv(const Results& results, const std::filesystem::path& path) {
  write_csv(results, path, "frame,keyframe,bytes",
            [](const std::string& start, const Clip& /*clip*/, const Point& point) {
              std::string rows;
              for (std::size_t i = 0; i < point.coded.size(); ++i) {
                const CodedFrame& frame = point.coded[i];
                rows += fmt::format(
                    "{},{},{}{}", start, i,
                    point.has_frame_sizes() ? fmt::format("{:d},{}", frame.keyframe, frame.bytes) : ",",
                    score_cells(point.scores[i]));
              }
              return rows;
            });
}

}  // namespace nvc::eval
