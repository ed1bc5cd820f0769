#include "apps/eval/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "apps/eval/comparison.h"
#include "apps/eval/evaluation.h"
#include "apps/eval/report/export.h"
#include "apps/eval/report/report.h"
#include "apps/eval/system/files.h"
#include "io/output_file.h"
#include "kernels/runtime/device.h"

namespace nvc::eval {
namespace {

namespace fs = std::filesystem;

constexpr const char* kJsonFile = "results.json";
constexpr const char* kPointsFile = "results.csv";
constexpr const char* kFramesFile = "frames.csv";
constexpr const char* kReportFile = "report.html";
constexpr const char* kDcvcFolder = "dcvc";

void refuse_foreign_files(const fs::path& output) {
  const fs::path results = output / kJsonFile;
  std::error_code unknown;
  if (fs::is_regular_file(results, unknown) &&
      read_file(results).find("\"nvc-results\"") != std::string::npos)
    return;
  for (const char* name : {kJsonFile, kPointsFile, kFramesFile, kReportFile, kDcvcFolder}) {
    if (!fs::exists(output / name, unknown)) continue;
    throw Error(ErrorKind::kFailed,
                (output / name).string() + ": exists, and is not from nvc eval; give -y to replace it");
  }
}

void refuse_replacing_inputs(const SessionOptions& options, const std::vector<ClipRequest>& clips) {
  std::vector<std::string> inputs = options.inputs;
  inputs.push_back(options.model);
  for (const ClipRequest& clip : clips) std::ranges::copy(input_files(clip.path), std::back_inserter(inputs));
  std::vector<fs::path> outputs;
  for (const char* name : {kJsonFile, kPointsFile, kFramesFile, kReportFile})
    outputs.push_back(options.output / name);
  std::error_code absent;
  if (options.with_dcvc)
    outputs.insert(outputs.end(), fs::directory_iterator(options.output / kDcvcFolder, absent), {});
  for (const fs::path& output : outputs) {
    for (const std::string& input : inputs) refuse_same_file(input, output);
  }
}

// A wrong path in a long list should not come to light hours later. A pipe can be opened only once.
void check_readable(ClipRequest clip) {
  std::error_code unknown;
  if (clip.path == "-" || fs::is_other(clip.path, unknown)) return;
  clip.reader.on_notice = ignore_notice;
  const VideoReader reader(clip.path, clip.reader);
}

void open_anchors(const SessionOptions& options, const Ffmpeg& ffmpeg, Evaluation& evaluation,
                  Results& results) {
  if (options.anchors.empty()) return;
  const std::string hardware = open_device({DeviceChoice::kCpu, options.threads})->description();
  for (AnchorSpec spec : options.anchors) {
    spec.threads = options.threads;
    try {
      evaluation.codecs.push_back(
          spec.commands ? open_command_codec(*spec.commands, spec.threads, hardware, evaluation.monitor)
                        : open_anchor(spec, ffmpeg, hardware));
    } catch (const Error& error) {
      evaluation.monitor.throw_if_cancelled();
      results.failures.push_back({.codec = spec.name(), .message = error.what(), .of_anchor = true});
      evaluation.monitor.notice("skipped " + results.failures.back().text());
    }
  }
}

void write_outputs(const SessionOptions& options, const Results& results) {
  write_file(options.output / kJsonFile, results_json(results));
  write_points_csv(results, options.output / kPointsFile);
  write_frames_csv(results, options.output / kFramesFile);
  if (options.with_report) write_file(options.output / kReportFile, report_html(results));
  if (!options.with_dcvc) return;
  make_folder(options.output / kDcvcFolder);
  for (std::size_t codec = 0; codec < results.codecs.size(); ++codec) {
    write_file(options.output / kDcvcFolder / (results.codecs[codec].name + ".json"),
               dcvc_json(results, codec));
  }
}

}  // namespace

Results run_session(const SessionOptions& options, const Monitor& monitor) {
  Evaluation evaluation{.clips = list_clips(options.inputs, options.dataset),
                        .with_samples = options.with_report,
                        .monitor = monitor};
  for (const ClipRequest& clip : evaluation.clips) check_readable(clip);
  refuse_replacing_inputs(options, evaluation.clips);
  if (!options.overwrite) refuse_foreign_files(options.output);
  const fs::path cache = options.cache.empty() ? options.output / "cache" : options.cache;
  make_folder(options.output);
  make_folder(cache);

  const ScratchFolder scratch(cache);
  const Ffmpeg ffmpeg(options.ffmpeg, scratch.path(), monitor);
  const Meter meter(options.metrics, ffmpeg, options.threads, monitor);
  Results results{.command = options.command, .methods = meter.methods()};
  if (options.open_subject) evaluation.codecs.push_back(options.open_subject());
  open_anchors(options, ffmpeg, evaluation, results);
  if (!evaluation.codecs.empty()) evaluation.run(PointCache(cache, meter), scratch.path(), results);
  if (!is_measured(results, kPsnrYuv)) {
    throw Error(ErrorKind::kFailed, results.failures.empty()
                                        ? "there is no codec to evaluate"
                                        : "nothing was measured: " + results.failures[0].text());
  }
  write_outputs(options, results);
  return results;
}

}  // namespace nvc::eval
