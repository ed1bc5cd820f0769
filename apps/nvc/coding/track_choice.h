// Which of an input's tracks and tags reach the output.
#pragma once

#include <optional>

#include "apps/common/arguments.h"
#include "codec/common/track.h"

namespace nvc::cli {

// --map, --no-audio and --no-metadata
struct TrackChoice {
  std::vector<std::string> maps;
  bool no_audio = false;
  bool no_metadata = false;

  void declare(Arguments& arguments);
  // For a stream, since libav chooses among other inputs' tracks. Removes what is not wanted, and returns the
  // new number of each track.
  [[nodiscard]] std::vector<std::optional<std::size_t>> apply(Metadata& metadata) const;
  // Passes on the packets of the tracks that have a number.
  [[nodiscard]] TrackSink filter(std::vector<std::optional<std::size_t>> numbers, TrackSink sink) const;
};

}  // namespace nvc::cli
