// One frame's passage through the encoder or the decoder.
#pragma once

#include <functional>
#include <memory>

#include "codec/frame_order.h"
#include "kernels/picture_view.h"

namespace nvc {

// A padded picture on the device.
struct Picture {
  Buffer memory;
  PictureView view;

  [[nodiscard]] static Picture allocate(Device& device, int width, int height) {
    PictureView view{nullptr, width, height};
    Buffer memory = device.allocate(view.sample_count() * sizeof(Sample));
    view.samples = memory.data<Sample>();
    return {std::move(memory), view};
  }
};

struct Reference {
  Picture picture;
  int qp_code = 0;
  bool ready = false;  // the pipeline's lock guards it
};

struct FrameJob {
  FramePlace place;
  CodedFrame coded;                  // an encoder is given its header and QP map, and fills in the rest
  std::size_t max_bytes = SIZE_MAX;  // an encoder raises the QP until its packet fits
  int raised_by = 0;
  Buffer search_start;   // the lookahead's motion, if there is any
  Buffer parsed_motion;  // for a decoder, in host memory
  Picture source;        // for an encoder

  // The pipeline sets these. An intra frame has no references.
  std::shared_ptr<Reference> past;
  std::shared_ptr<Reference> future;
  std::shared_ptr<Reference> own;

  bool keep_on_device = false;
  Frame output;
  std::uint64_t output_hash = 0;

  [[nodiscard]] FrameKind kind() const { return coded.header.kind; }
  // The kinds are numbered by their usual count of references.
  [[nodiscard]] int references() const { return coded.header.second ? 2 : static_cast<int>(kind()); }
};

// Codes one frame at a time, on a queue and with working memory of its own.
class FrameCoder {
 public:
  virtual ~FrameCoder() = default;
  // Calls `publish` as soon as other frames may read the job's own picture.
  virtual void code(FrameJob& job, const std::function<void()>& publish) = 0;
};

}  // namespace nvc
