// Derives the fields from which a frame's coded vectors may count. See docs/motion.md.
#pragma once

#include "codec/decoder/reference_buffer.h"

namespace nvc {

// It only queues kernels. Call its steps in the order they are declared.
class MotionDeriver {
 public:
  MotionDeriver(Device& device, Queue& queue, CellGrid grid) : device_(device), queue_(queue), grid_(grid) {}

  // Whether the temporal field would be more than a still one.
  [[nodiscard]] static bool has_temporal_field(const References& references);
  // `l0` and `l1` are the references' weighted base layers.
  const DerivedFields& derive(const Derivation& derivation, const References& references, bool two_references,
                              const PictureView& l0, const PictureView& l1);
  // Makes the field's vectors count from zero, and returns a copy of it for later frames.
  [[nodiscard]] Buffer resolve(MotionCell* field);

 private:
  template <class T>
  T* cells_in(Buffer& buffer);

  Device& device_;
  Queue& queue_;
  CellGrid grid_;
  // All are made on demand.
  Buffer projected_;
  Buffer matched_;
  Buffer temporal_;
  Buffer global_;
  DerivedFields fields_;
};

}  // namespace nvc
