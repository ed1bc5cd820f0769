// Shows how well the trainer's arithmetic stands for the real codec's. This header is free of libtorch.
#pragma once

#include "apps/train/validation/outcome.h"
#include "codec/encoder/encoder.h"
#include "io/video_reader.h"

namespace nvc::train {

struct Comparison {
  Outcome trainer;
  Outcome codec;  // without a cost
};

// Codes up to 33 frames of a video both ways, at 8 bits and with one keyframe.
[[nodiscard]] Comparison compare_with_codec(const std::shared_ptr<Device>& device,
                                            const std::shared_ptr<const Model>& model,
                                            const std::string& path, ReaderOptions reader,
                                            EncoderOptions options);

}  // namespace nvc::train
