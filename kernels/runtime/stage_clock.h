// Attributes a queue's time to named stages.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>

#include "kernels/runtime/device.h"

namespace nvc {

using StageSeconds = std::map<std::string, double>;

// Without totals to add to it does nothing. With them it waits for the queue at each change of stage.
class StageClock {
 public:
  StageClock(Queue& queue, StageSeconds* totals) : queue_(queue), totals_(totals) {}

  // The name must outlive the stage.
  void enter(std::string_view stage) {
    if (totals_ == nullptr || stage == stage_) return;
    queue_.wait();
    const auto now = std::chrono::steady_clock::now();
    if (!stage_.empty())
      (*totals_)[std::string(stage_)] += std::chrono::duration<double>(now - began_).count();
    stage_ = stage;
    began_ = now;
  }
  void stop() { enter({}); }

 private:
  Queue& queue_;
  StageSeconds* totals_;
  std::string_view stage_;
  std::chrono::steady_clock::time_point began_;
};

}  // namespace nvc
