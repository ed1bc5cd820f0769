#include "apps/eval/metrics/vmaf.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "apps/eval/system/text.h"

namespace nvc::eval {
namespace {

// Both videos go through one pipe, frame about, so FFmpeg has no timestamps by which to mispair them.
constexpr std::string_view kFilter =
    "split[a][b];[a]select='not(mod(n,2))',setpts=N[distorted];[b]select='mod(n,2)',setpts=N[reference];"
    "[distorted][reference]libvmaf=model='version=vmaf_v0.6.1\\:name=vmaf|"
    "version=vmaf_v0.6.1neg\\:name=vmaf_neg':log_fmt=csv:log_path=vmaf.csv:n_threads={}";

std::vector<Scores> read_log(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  const Words header = split(line, ",");
  std::vector<Scores> frames;
  while (std::getline(file, line)) {
    const Words cells = split(line, ",");
    Scores& scores = frames.emplace_back();
    for (const Metric metric : {kVmaf, kVmafNeg}) {
      const std::size_t column =
          std::find(header.begin(), header.end(), kMetricNames[metric].key) - header.begin();
      if (column >= std::min(header.size(), cells.size())) {
        throw Error(ErrorKind::kFailed, fmt::format("libvmaf's log lacks {}", kMetricNames[metric].label));
      }
      scores[metric] = std::strtod(cells[column].c_str(), nullptr);
    }
  }
  return frames;
}

}  // namespace

std::string vmaf_problem(const Ffmpeg& ffmpeg, const Monitor& monitor) {
  if (!ffmpeg.problem().empty()) return ffmpeg.problem();
  if (ffmpeg.version_text().find("--enable-libvmaf") == std::string::npos) {
    return fmt::format(
        "FFmpeg {} was built without libvmaf; give another with --ffmpeg, such as the one in PyPI's "
        "imageio-ffmpeg",
        ffmpeg.version());
  }
  // Some builds have the library but not its models.
  const Frame frame = Frame::allocate({kMinVmafSide, kMinVmafSide, 8});
  std::fill_n(frame.data(), frame.layout.bytes(), 128);
  std::optional<FramePair> pair({frame, frame});
  try {
    std::ignore = measure_vmaf(
        ffmpeg, frame.layout, [&] { return std::exchange(pair, std::nullopt); }, 1, monitor);
  } catch (const Error& error) {
    monitor.throw_if_cancelled();
    return error.what();
  }
  return {};
}

std::vector<Scores> measure_vmaf(const Ffmpeg& ffmpeg, const FrameLayout& layout, const PairSource& next,
                                 int threads, const Monitor& monitor) {
  const std::filesystem::path log = ffmpeg.folder() / "vmaf.csv";
  std::filesystem::remove(log);
  FrameLayout colours = layout;
  colours.alpha = false;
  const Words command = Ffmpeg::command({Ffmpeg::raw_input(colours, {25, 1}, "pipe:0"),
                                         {"-lavfi", fmt::format(kFilter, threads), "-f", "null", "-"}});
  std::size_t pairs = 0;
  ffmpeg.run(command, [&](const Process& process) {
    while (const std::optional<FramePair> pair = next()) {
      ++pairs;
      for (const Frame& frame : {pair->distorted, pair->reference}) {
        if (!process.write({frame.data(), colours.bytes()}, monitor)) return;
      }
    }
  });
  std::vector<Scores> frames = read_log(log);
  if (frames.size() != pairs) {
    throw Error(ErrorKind::kFailed, fmt::format("libvmaf scored {} of {} frames", frames.size(), pairs));
  }
  return frames;
}

}  // namespace nvc::eval
