#include "apps/nvc/measuring/measuring.h"

#include "apps/common/console.h"
#include "apps/common/interrupt.h"

namespace nvc::cli {

void declare_metrics(Arguments& arguments, std::optional<eval::MetricChoice>& metrics, std::string& ffmpeg) {
  arguments.value("--metrics", "LIST",
                  "Of psnr, ssim (with MS-SSIM) and vmaf (default: all that are available)",
                  [&metrics](const std::string& text) { metrics = eval::parse_metric_choice(text); });
  arguments.value("--ffmpeg", "PATH", "The FFmpeg program to run, 5.1 or later (default: the one in PATH)",
                  text_into(ffmpeg));
}

eval::Monitor console_monitor() {
  const auto start_stage = [](const std::string& verb, std::int64_t frames) {
    const auto progress = std::make_shared<Progress>(verb, frames > 0 ? std::optional(frames) : std::nullopt);
    return [progress](std::int64_t done) { progress->update(done); };
  };
  return {notice, start_stage, &interrupt_flag()};
}

}  // namespace nvc::cli
