// Runs every codec on every clip.
#pragma once

#include <memory>

#include "apps/eval/codecs/point_cache.h"

namespace nvc::eval {

struct Evaluation {
  std::vector<ClipRequest> clips;
  std::vector<std::unique_ptr<Codec>> codecs;
  // Whether to code each clip once more with each codec, at one rate, for the report.
  bool with_samples = true;
  Monitor monitor;

  // Adds the codecs, clips and failures to `results`. What fails is reported and left out; only an
  // interruption throws. `scratch` is on the cache's file system.
  void run(const PointCache& cache, const std::filesystem::path& scratch, Results& results) const;
};

}  // namespace nvc::eval
