// nvc itself as a codec under test. Its rate is that of the whole .nvc file.
#pragma once

#include <memory>

#include "apps/eval/codecs/codec.h"
#include "codec/encoder/encoder.h"

namespace nvc::eval {

struct NvcSpec {
  std::string name = "nvc";
  std::vector<double> qualities{10, 25, 40, 55, 70};  // about the range of the anchors' default CRFs
  bool has_default_qualities = true;
  // Each point sets the quality, and each clip the keyframe interval.
  EncoderOptions options;
  // The command-line arguments that gave the other options and the engine. They are recorded, and key the
  // cache.
  Words encoder_arguments;
  Words engine_arguments;
};

[[nodiscard]] std::unique_ptr<Codec> open_nvc(const NvcSpec& spec, const std::function<Engine()>& open_engine,
                                              const Monitor& monitor);

}  // namespace nvc::eval
