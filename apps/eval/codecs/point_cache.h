// Makes rate points, and keeps each on disk so that it is made only once.
#pragma once

#include "apps/eval/codecs/codec.h"

namespace nvc::eval {

// Streams and their scores are kept apart, so that asking for another metric codes nothing again.
// Several processes may share a folder, and any file in it may be deleted.
class PointCache {
 public:
  // The meter must outlive it.
  PointCache(std::filesystem::path folder, const Meter& meter);

  [[nodiscard]] Point get(const Codec& codec, const Source& source, double setting) const;

 private:
  void measure(const Codec& codec, const Source& source, Point& point) const;

  std::filesystem::path folder_;
  const Meter& meter_;
  std::string methods_;
};

}  // namespace nvc::eval
