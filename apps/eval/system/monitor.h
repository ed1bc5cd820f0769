// How long work reports to its caller, and learns that it should stop.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "io/notice.h"
#include "kernels/runtime/error.h"

namespace nvc::eval {

// Told how many frames are done. The stage ends when it is destroyed.
using FrameCounter = std::function<void(std::int64_t)>;

struct Monitor {
  NoticeSink notice = ignore_notice;
  // Takes a verb like "encoding" and the number of frames to come, or 0 if that is unknown.
  std::function<FrameCounter(const std::string&, std::int64_t)> start_stage =
      [](const std::string& /*verb*/, std::int64_t /*frames*/) { return [](std::int64_t /*done*/) {}; };
  const std::atomic<bool>* cancel = nullptr;
  // A program that has been all but idle for this long has stalled.
  double stall_seconds = 60;

  void throw_if_cancelled() const {
    if (cancel != nullptr && *cancel) throw Error(ErrorKind::kFailed, "cancelled");
  }
};

}  // namespace nvc::eval
