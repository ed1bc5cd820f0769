// The reference picture buffer (DPB): the decoded pictures that later frames may be predicted from.
#pragma once

#include <map>
#include <memory>

#include "codec/decoder/layer_converter.h"
#include "codec/syntax/exact/exact_layer.h"
#include "codec/syntax/frame_order.h"

namespace nvc {

struct ExactMemory;

// It has its layers, its frame or both. What reads it converts one to the other where it needs to.
struct DecodedPicture {
  Layers layers;
  Frame frame;   // in host memory
  Buffer field;  // on the device: the motion by which the networks' layers were predicted, if any
  int qp_code = 0;
  KeyframeParameters keyframe;  // of the last keyframe
  std::array<ExactState, kPlaneGroups> exact;
  std::shared_ptr<const ExactMemory> memory;  // the encoder's
};

struct ReferencePicture : DecodedPicture {
  enum class State { kPending, kReady, kLost };

  State state = State::kPending;  // the frame scheduler's lock guards it
  FramePlace place;
};

// What one frame reads and writes. An intra frame reads nothing, or else its own hidden layer.
struct References {
  std::shared_ptr<ReferencePicture> l0;
  std::shared_ptr<ReferencePicture> l1;
  std::shared_ptr<ReferencePicture> own;
  std::shared_ptr<ReferencePicture> long_term;

  [[nodiscard]] bool any_is(ReferencePicture::State state) const {
    return (l0 && (l0->state == state || l1->state == state)) || (long_term && long_term->state == state);
  }
  // By ExactSource, without its own.
  [[nodiscard]] std::array<const ReferencePicture*, 3> all() const {
    return {l0.get(), l1.get(), long_term.get()};
  }
  // Gives its own picture what the frame inherits, and nothing else.
  void start(const CodedFrame& coded) const;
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
  std::array<std::int64_t, kLongTermSlots> long_term_{-1, -1, -1,
                                                      -1};  // the indexes of the frames in the slots
};

}  // namespace nvc
