// What the eval and compare commands share.
#pragma once

#include "apps/common/arguments.h"
#include "apps/eval/metrics/meter.h"

namespace nvc::cli {

// --metrics and --ffmpeg
void declare_metrics(Arguments& arguments, std::optional<eval::MetricChoice>& metrics, std::string& ffmpeg);

// Reports to the console and stops at Ctrl-C.
[[nodiscard]] eval::Monitor console_monitor();

}  // namespace nvc::cli
