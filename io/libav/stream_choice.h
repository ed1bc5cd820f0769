// Which stream is coded, and which are carried beside it.
#pragma once

#include "io/libav/common.h"
#include "io/video_reader.h"

namespace nvc::libav {

struct StreamChoice {
  AVStream* video = nullptr;
  // With the stream that each comes from.
  std::vector<std::pair<const AVStream*, Track>> tracks;
};

// Announces what is left out.
[[nodiscard]] StreamChoice choose_streams(const std::string& name, AVFormatContext& context,
                                          const ReaderOptions& options);

}  // namespace nvc::libav
