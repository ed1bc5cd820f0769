// Measures one video against another, with the metrics that were asked for or are to be had.
#pragma once

#include "apps/eval/metrics/vmaf.h"

namespace nvc::eval {

// PSNR is always measured. "ssim" includes MS-SSIM, and "vmaf" VMAF NEG.
struct MetricChoice {
  bool ssim = false;
  bool vmaf = false;
};

// From a list like "psnr,ssim".
[[nodiscard]] MetricChoice parse_metric_choice(const std::string& list);

struct MetricMethod {
  std::string family;
  bool measured = false;
  std::string text;  // how it is measured, or why it is not
};

struct FrameStream {
  std::string name;  // for errors
  std::function<std::optional<Frame>()> read;
};

class Meter {
 public:
  // Without a choice it takes what is available and says what is not; a chosen metric must be available.
  // 0 threads means all processors. `ffmpeg` must outlive it.
  Meter(std::optional<MetricChoice> choice, const Ffmpeg& ffmpeg, int threads, Monitor monitor);

  [[nodiscard]] const std::vector<MetricMethod>& methods() const { return methods_; }

  // Pairs the frames by index. Unequal counts are an error. `frames` is for the progress report.
  [[nodiscard]] std::vector<Scores> measure(const FrameLayout& layout, const FrameStream& reference,
                                            const FrameStream& distorted, std::int64_t frames) const;

 private:
  bool offer(const std::string& family, std::optional<bool> wanted, const std::string& problem,
             const std::string& method);

  const Ffmpeg& ffmpeg_;
  int threads_;
  Monitor monitor_;
  MetricChoice active_;
  std::vector<MetricMethod> methods_;
};

}  // namespace nvc::eval
