// The reference picture buffer (DPB): the decoded pictures that later frames may be predicted from.
#pragma once

#include <map>
#include <memory>

#include "codec/common/picture.h"
#include "codec/syntax/frame_order.h"

namespace nvc {

struct ReferencePicture {
  enum class State { kPending, kReady, kLost };

  Picture picture;
  int qp_code = 0;
  KeyframeParameters keyframe;    // of the last keyframe
  State state = State::kPending;  // the frame scheduler's lock guards it
};

// What one frame reads and writes. An intra frame reads nothing, or else its own base layer.
struct References {
  std::shared_ptr<ReferencePicture> l0;
  std::shared_ptr<ReferencePicture> l1;
  std::shared_ptr<ReferencePicture> own;

  [[nodiscard]] bool any_is(ReferencePicture::State state) const {
    return l0 && (l0->state == state || l1->state == state);
  }
};

// It holds only the frames that it is given, so a decoder may leave out all but one frame's ancestors.
// Frames in flight share their pictures, and keep them after the buffer lets go.
class ReferenceBuffer {
 public:
  // Takes frames in coding order. A reference that is not here comes back as a lost one.
  [[nodiscard]] References add(FrameKind kind, const FramePlace& place);
  [[nodiscard]] std::size_t size() const { return pictures_.size(); }

 private:
  [[nodiscard]] std::shared_ptr<ReferencePicture> find(std::int64_t index) const;

  std::map<std::int64_t, std::shared_ptr<ReferencePicture>> pictures_;  // by index in output order
  FramePlace anchor_;
};

}  // namespace nvc
