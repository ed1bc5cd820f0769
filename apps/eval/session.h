// A whole evaluation, from a list of inputs to the files in an output folder.
#pragma once

#include "apps/eval/codecs/anchor.h"

namespace nvc::eval {

struct SessionOptions {
  std::vector<std::string> inputs;
  std::string model;  // the subject's file, if it has one; no output may replace it
  DatasetOptions dataset;
  std::filesystem::path output;
  std::filesystem::path cache;  // empty means "cache" in the output folder
  bool overwrite = false;       // an earlier evaluation's files are replaced even without it
  std::vector<AnchorSpec> anchors;
  std::string ffmpeg;
  std::optional<MetricChoice> metrics;
  int threads = 0;
  bool with_report = true;
  bool with_dcvc = false;
  std::string command;  // for the record
  // Opens the codec to compare with the anchors, once all else has been checked. May be empty.
  std::function<std::unique_ptr<Codec>()> open_subject;
};

// Throws if it is interrupted, cannot start, or ends without a single point. The output files are then
// as they were, and the finished points are in the cache.
[[nodiscard]] Results run_session(const SessionOptions& options, const Monitor& monitor);

}  // namespace nvc::eval
