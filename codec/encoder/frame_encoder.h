// Encodes one frame at a time, on a queue and with working memory of its own.
#pragma once

#include "codec/encoder/exact/exact_encoder.h"
#include "codec/encoder/network_encoder.h"

namespace nvc {

class FrameEncoder {
 public:
  using Job = FrameJob;

  // If `profile` is set, each stage's time is added to it.
  FrameEncoder(const Engine& engine, const FrameLayout& layout, bool halved, StageSeconds* profile);
  // After an error, work that uses the members' memory may still be queued.
  ~FrameEncoder() { queue_.reset(); }
  FrameEncoder(const FrameEncoder&) = delete;
  FrameEncoder& operator=(const FrameEncoder&) = delete;

  void code(Job& job, const std::function<void()>& publish);

 private:
  void code_once(Job& job, const std::function<void()>& publish);

  const Engine& engine_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  NetworkEncoder networks_;
  ExactEncoder exact_;
};

}  // namespace nvc
