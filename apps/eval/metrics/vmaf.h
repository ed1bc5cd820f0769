// VMAF and VMAF NEG through an FFmpeg that has libvmaf.
#pragma once

#include <optional>

#include "apps/eval/metrics/metrics.h"
#include "apps/eval/system/ffmpeg.h"

namespace nvc::eval {

// libvmaf's coarsest scale needs some samples to work on.
constexpr int kMinVmafSide = 64;

struct FramePair {
  Frame reference;
  Frame distorted;
};

// Gives nothing at the end.
using PairSource = std::function<std::optional<FramePair>()>;

// Why this FFmpeg cannot measure VMAF; empty if it can.
[[nodiscard]] std::string vmaf_problem(const Ffmpeg& ffmpeg, const Monitor& monitor);

// One entry for each pair, with only the two VMAF figures set.
[[nodiscard]] std::vector<Scores> measure_vmaf(const Ffmpeg& ffmpeg, const FrameLayout& layout,
                                               const PairSource& next, int threads, const Monitor& monitor);

}  // namespace nvc::eval
