// The work on a single frame, in each direction.
#pragma once

#include "codec/common/engine.h"
#include "codec/decoder/frame_job.h"
#include "kernels/runtime/stage_clock.h"

namespace nvc {

// If `profile` is set, each stage's time is added to it.
[[nodiscard]] std::unique_ptr<FrameCoder> make_frame_encoder(const Engine& engine, const FrameLayout& layout,
                                                             StageSeconds* profile);
[[nodiscard]] std::unique_ptr<FrameCoder> make_frame_decoder(const Engine& engine, const FrameLayout& layout,
                                                             StageSeconds* profile);

// The part of decoding that needs no references. A decoder does it if it has not been done.
void parse_motion(const Engine& engine, const FrameLayout& layout, FrameJob& job);

}  // namespace nvc
