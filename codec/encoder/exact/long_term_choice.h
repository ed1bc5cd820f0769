// Chooses the anchors that stay as long-term references, and the frames that use them: windows come back.
#pragma once

#include <map>

#include "codec/encoder/exact/screen_probe.h"
#include "codec/encoder/gop.h"
#include "codec/syntax/packet_syntax.h"

namespace nvc {

class LongTermChoice {
 public:
  // Takes the frames in coding order, and sets the header's fields.
  void choose(const PlannedFrame& plan, ScreenTraits traits, FrameHeader& header);

 private:
  using Runs = std::vector<std::uint32_t>;
  struct Kept {
    std::int64_t index;
    Runs runs;
  };

  void keep(const PlannedFrame& plan, const ScreenTraits& traits, FrameHeader& header);

  std::map<std::int64_t, Runs> recent_;  // by index
  std::vector<Kept> slots_;
};

}  // namespace nvc
