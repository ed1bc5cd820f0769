// Results as JSON and CSV. docs/evaluation.md describes the fields.
#pragma once

#include <filesystem>

#include "apps/eval/results.h"

namespace nvc::eval {

[[nodiscard]] std::string results_json(const Results& results);
// One codec's points, in the layout of DCVC's test script.
[[nodiscard]] std::string dcvc_json(const Results& results, std::size_t codec);
// One video's scores against another.
[[nodiscard]] std::string scores_json(const FrameLayout& layout, const std::vector<MetricMethod>& methods,
                                      const std::vector<Scores>& frames);

// A row for each point.
void write_points_csv(const Results& results, const std::filesystem::path& path);
// A row for each frame of each point.
void write_frames_csv(const Results& results, const std::filesystem::path& path);

}  // namespace nvc::eval
