#include "apps/eval/metrics/meter.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>
#include <thread>

#include "apps/eval/metrics/ssim.h"
#include "apps/eval/system/text.h"

namespace nvc::eval {
namespace {

// Frames being scored hold about 15 bytes a pixel.
constexpr std::int64_t kMaxPixelsInFlight = 32 << 20;

std::optional<FramePair> read_pair(const FrameStream& reference, const FrameStream& distorted,
                                   std::int64_t index, const Monitor& monitor) {
  std::optional<Frame> first = reference.read();
  std::optional<Frame> second = distorted.read();
  if (first && second) return FramePair{*first, *second};
  std::int64_t longer = index + 1;
  while ((first || second) && (first ? reference : distorted).read()) ++longer;
  // An interrupted reader looks like one at its end.
  monitor.throw_if_cancelled();
  if (!first && !second) return std::nullopt;
  throw Error(ErrorKind::kFailed,
              fmt::format("{} has {} frames but {} has {}", reference.name, first ? longer : index,
                          distorted.name, first ? index : longer));
}

// Scores several frames at a time and keeps their order.
class ParallelScorer {
 public:
  ParallelScorer(std::size_t workers, bool with_ssim) : workers_(workers), with_ssim_(with_ssim) {}

  void add(const FramePair& pair) {
    collect_down_to(workers_ - 1);
    running_.push_back(
        std::async(std::launch::async, score_frame, pair.reference, pair.distorted, with_ssim_));
  }
  std::vector<Scores> finish() {
    collect_down_to(0);
    return std::move(done_);
  }

 private:
  void collect_down_to(std::size_t count) {
    for (; running_.size() > count; running_.pop_front()) done_.push_back(running_.front().get());
  }

  std::size_t workers_;
  bool with_ssim_;
  std::deque<std::future<Scores>> running_;
  std::vector<Scores> done_;
};

}  // namespace

MetricChoice parse_metric_choice(const std::string& list) {
  MetricChoice choice;
  for (const std::string& name : split(list, ",")) {
    if (name == "ssim") {
      choice.ssim = true;
    } else if (name == "vmaf") {
      choice.vmaf = true;
    } else if (name != "psnr") {
      throw Error(ErrorKind::kUsage, "expected a list of psnr, ssim (which includes MS-SSIM) and vmaf");
    }
  }
  return choice;
}

Meter::Meter(std::optional<MetricChoice> choice, const Ffmpeg& ffmpeg, int threads, Monitor monitor)
    : ffmpeg_(ffmpeg),
      threads_(threads > 0 ? threads : std::max(1, static_cast<int>(std::thread::hardware_concurrency()))),
      monitor_(std::move(monitor)) {
  offer("PSNR", true, "",
        "per plane and frame, peak 2^bits - 1, at most 99.9 dB; YUV is (6Y+U+V)/8, or for RGB (G+B+R)/3; "
        "mean over frames");
  active_.ssim = offer(
      "SSIM and MS-SSIM", choice ? std::optional(choice->ssim) : std::nullopt,
      opencv_version().empty() ? "this nvc was built without OpenCV" : "",
      "per plane and frame, 11x11 Gaussian window; five scales from 176 samples a side, four from 88, none "
      "below; YUV is (6Y+U+V)/8; mean over frames; curves use -10 log10(1-x)");
  active_.vmaf = offer("VMAF", choice ? std::optional(choice->vmaf) : std::nullopt,
                       !choice || choice->vmaf ? vmaf_problem(ffmpeg, monitor_) : "",
                       fmt::format("models vmaf_v0.6.1 and vmaf_v0.6.1neg, by FFmpeg {}, from {} samples a "
                                   "side; mean over frames",
                                   ffmpeg.version(), kMinVmafSide));
}

bool Meter::offer(const std::string& family, std::optional<bool> wanted, const std::string& problem,
                  const std::string& method) {
  if (!wanted.value_or(true)) {
    methods_.push_back({family, false, "not asked for"});
  } else if (problem.empty()) {
    methods_.push_back({family, true, method});
  } else {
    const std::string message = fmt::format("{} unavailable: {}", family, problem);
    if (wanted) throw Error(ErrorKind::kFailed, message);
    monitor_.notice(message);
    methods_.push_back({family, false, "unavailable: " + problem});
  }
  return methods_.back().measured;
}

std::vector<Scores> Meter::measure(const FrameLayout& layout, const FrameStream& reference,
                                   const FrameStream& distorted, std::int64_t frames) const {
  const std::int64_t fitting = kMaxPixelsInFlight / (std::int64_t{layout.width} * layout.height);
  ParallelScorer scorer(std::clamp<std::int64_t>(fitting, 1, threads_), active_.ssim);
  const FrameCounter count = monitor_.start_stage("measuring", frames);
  std::int64_t index = 0;
  const PairSource next = [&] {
    monitor_.throw_if_cancelled();
    count(index);
    std::optional<FramePair> pair = read_pair(reference, distorted, index++, monitor_);
    if (pair) scorer.add(*pair);
    return pair;
  };
  if (!active_.vmaf || std::min(layout.width, layout.height) < kMinVmafSide) {
    while (next()) {
    }
    return scorer.finish();
  }
  const std::vector<Scores> vmaf = measure_vmaf(ffmpeg_, layout, next, threads_, monitor_);
  std::vector<Scores> scores = scorer.finish();
  for (std::size_t i = 0; i < scores.size(); ++i) {
    for (const Metric metric : {kVmaf, kVmafNeg}) scores[i][metric] = vmaf[i][metric];
  }
  return scores;
}

}  // namespace nvc::eval
