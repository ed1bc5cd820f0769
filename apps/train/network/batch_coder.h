// Codes a batch of frames as the codec would, each from its own references, but only counts the bits.
#pragma once

#include "apps/train/network/network.h"
#include "codec/encoder/bit_price.h"
#include "codec/encoder/motion_search.h"

namespace nvc::train {

// Tensors of one value for each picture of a part, unless they are pictures.
struct CodedBatch {
  Tensor pictures;  // [picture, sample]
  Tensor bits;      // without motion and headers
  // Bits a pixel, with the distortion as bits, scaled so that all QPs count about alike.
  Tensor costs;
  Tensor loss;  // the part's share of the batch's mean cost, each times its weight
};

struct Compensated {
  Tensor field;
  Tensor l0;
  Tensor l1;
};

class BatchCoder {
 public:
  // The size is the padded one. `slots` reconstructions are kept, kUnusedSlot among them. The first
  // `keyframes` pictures never have references, which spares their motion search.
  BatchCoder(const Parameters& parameters, int width, int height, int count, int slots, int keyframes = 0);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  // Fill these before coding: [picture, sample].
  [[nodiscard]] const Tensor& sources() const { return sources_; }
  [[nodiscard]] PictureView view(const Tensor& pictures) const {
    return {data_of<Sample>(pictures), width_, height_};
  }

  // Neither of these waits for the device, and only the second uses the weights.
  Compensated compensate(const MotionPlan& plan);
  // `block_steps`, if given, are in device memory.
  CodedBatch code(const Compensated& motion, const BatchPart& part, const float* block_steps = nullptr);

 private:
  // Pictures of the DC predictors that codec/encoder/keyframe_analysis.h would choose.
  [[nodiscard]] Tensor dc_predictors() const;
  [[nodiscard]] Tensor integers(std::size_t offset) const {
    return settings_.field(offset, at::kInt).squeeze(1);
  }

  const Parameters& parameters_;
  const Compute& compute_;
  int width_;
  int height_;
  int keyframes_;
  Settings settings_;
  MotionSearch search_;
  Tensor sources_;
  Tensor store_;
};

}  // namespace nvc::train
