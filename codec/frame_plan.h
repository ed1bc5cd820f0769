// The encoder's choice of frame kinds, order and QPs.
#pragma once

#include <vector>

#include "codec/encoder.h"

namespace nvc {

struct PlannedFrame {
  std::int64_t index = 0;
  FrameKind kind = FrameKind::kIntra;
  int qp_code = 0;
};

class FramePlanner {
 public:
  // Throws ErrorKind::kUsage if an option is out of range.
  FramePlanner(const VideoFormat& format, const EncoderOptions& options);

  // Whether the frames from `first` to `last` make up a whole group.
  [[nodiscard]] bool is_whole_group(std::int64_t first, std::int64_t last) const;
  // Those frames in coding order. A keyframe is a group by itself.
  [[nodiscard]] std::vector<PlannedFrame> plan_group(std::int64_t first, std::int64_t last) const;

 private:
  [[nodiscard]] bool is_keyframe(std::int64_t index) const;
  [[nodiscard]] int qp_code_at(int depth) const;
  void plan_between(std::int64_t past, std::int64_t future, int depth, std::vector<PlannedFrame>& plan) const;

  int quality_;
  std::int64_t keyint_;
  bool low_delay_;
};

}  // namespace nvc
