// One frame's passage through the encoder or the decoder.
#pragma once

#include <functional>
#include <memory>

#include "codec/syntax/block_map.h"
#include "codec/syntax/frame_order.h"
#include "codec/syntax/motion_coding.h"
#include "kernels/picture/view.h"

namespace nvc {

// A padded picture on the device.
struct Picture {
  Buffer memory;
  PictureView view;

  [[nodiscard]] static Picture allocate(Device& device, int width, int height,
                                        Buffer (Device::*get_memory)(std::size_t) = &Device::allocate) {
    PictureView view{nullptr, width, height};
    Buffer memory = (device.*get_memory)(view.sample_count() * sizeof(Sample));
    view.samples = memory.data<Sample>();
    return {std::move(memory), view};
  }
  // A copy in host memory. It waits for the queue.
  [[nodiscard]] static Picture download(Device& device, Queue& queue, PictureView view) {
    Buffer memory = device.allocate_host(view.sample_count() * sizeof(Sample));
    queue.copy(memory.data(), view.samples, memory.size());
    queue.wait();
    view.samples = memory.data<Sample>();
    return {std::move(memory), view};
  }
};

struct Reference {
  Picture picture;
  int qp_code = 0;
  KeyframeColour colour;  // of the last keyframe
  bool ready = false;     // the pipeline's lock guards it
};

struct FrameJob {
  FramePlace place;
  CodedFrame coded;                  // an encoder is given its header, and fills in the rest
  BlockMap blocks;                   // an encoder is given its QP offsets
  std::size_t max_bytes = SIZE_MAX;  // an encoder raises the QP until its packet fits
  int raised_by = 0;
  FrameEffort effort;    // for an encoder
  Buffer search_start;   // the lookahead's motion, if there is any
  Buffer parsed_motion;  // for a decoder, in host memory
  Picture source;        // for an encoder

  // The pipeline sets these. An intra frame has no references, except for its own base layer.
  std::shared_ptr<Reference> past;
  std::shared_ptr<Reference> future;
  std::shared_ptr<Reference> own;

  bool keep_on_device = false;
  Frame output;
  std::uint64_t output_hash = 0;

  [[nodiscard]] FrameKind kind() const { return coded.header.kind; }
  [[nodiscard]] int references() const {
    return !past ? 0 : (coded.header.second || kind() == FrameKind::kBidirectional ? 2 : 1);
  }
  [[nodiscard]] FieldFormat field_format(const FrameLayout& layout) const {
    const auto cells = [](int samples) { return padded(samples) / kCellSize; };
    return {cells(layout.width), cells(layout.height), references() == 2, coded.header.motion_bands};
  }
  [[nodiscard]] bool repeats_base() const { return !coded.base_layer.empty(); }
};

// Codes one frame at a time, on a queue and with working memory of its own.
class FrameCoder {
 public:
  virtual ~FrameCoder() = default;
  // Calls `publish` as soon as other frames may read the job's own picture.
  virtual void code(FrameJob& job, const std::function<void()>& publish) = 0;
};

}  // namespace nvc
