// Between frames, padded pictures and the network's tensors.
#pragma once

#include "kernels/gemm/tensor_view.h"
#include "kernels/motion/field.h"
#include "kernels/picture/view.h"

namespace nvc {

class Queue;

// A cell's samples as channels: 8x8 luma, 4x4 U and 4x4 V, each in raster order.
constexpr int kCellLumaChannels = kCellSize * kCellSize;
constexpr int kCellChannels = plane_start(kCellSize, kCellSize, kPlanes);
constexpr int kSideChannels = 32;  // 12 are used
// The decoder mixes six filtered copies of the references into the picture, with a gate for each 4x4 patch.
constexpr int kBases = 6;
constexpr int kGateChannels = 32;  // 30 are used
// After the quarters of a cell's luma. U and V share it.
constexpr int kChromaPatch = 4;

NVC_INLINE constexpr int gate_channel(int basis, int patch) {
  return patch == kChromaPatch ? 4 * kBases + basis : 4 * basis + patch;
}

constexpr int kStepBlock = 32;

// The index of a cell's block, in raster order.
NVC_INLINE int step_block_of(const PictureView& picture, int cell_x, int cell_y) {
  constexpr int kCells = kStepBlock / kCellSize;
  return cell_y / kCells * ceil_div(picture.width, kStepBlock) + cell_x / kCells;
}

NVC_INLINE int step_block_count(const PictureView& picture) {
  return ceil_div(picture.width, kStepBlock) * ceil_div(picture.height, kStepBlock);
}

// An unpadded frame, its planes back to back: bytes at 8 bits, 16-bit words at 10.
struct FrameView {
  void* samples = nullptr;
  int width = 0;
  int height = 0;
  int bit_depth = 8;

  [[nodiscard]] NVC_INLINE int plane_width(int plane) const { return plane_extent(width, plane); }
  [[nodiscard]] NVC_INLINE int plane_height(int plane) const { return plane_extent(height, plane); }
  template <class T>
  [[nodiscard]] NVC_INLINE T* row(int plane, int y) const {
    return static_cast<T*>(samples) + plane_start(width, height, plane) + row_offset(y, plane_width(plane));
  }
};

// The two motion-compensated pictures, whose mean predicts the frame.
struct Prediction {
  PictureView l0;
  PictureView l1;
  float step = 1;  // the quantiser's, in 8-bit sample values
  // If set, a raster of steps that replace `step`: one for each kStepBlock samples a side.
  const float* block_steps = nullptr;

  // How many times finer the steps of U and V are.
  float u_gain = 1;
  float v_gain = 1;
  // If set, a raster of flags like `block_steps`. The kernels below write nothing for a skip block.
  const std::uint8_t* skips = nullptr;

  [[nodiscard]] NVC_INLINE bool is_skipped(int cell_x, int cell_y) const {
    return skips != nullptr && skips[step_block_of(l0, cell_x, cell_y)] != 0;
  }
  [[nodiscard]] NVC_INLINE float luma_step(int cell_x, int cell_y) const {
    return block_steps == nullptr ? step : block_steps[step_block_of(l0, cell_x, cell_y)];
  }
  // In samples.
  [[nodiscard]] NVC_INLINE float step_at(int cell_x, int cell_y, int plane) const {
    const float luma = 64 * luma_step(cell_x, cell_y);
    return plane == 0 ? luma : luma / (plane == 1 ? u_gain : v_gain);
  }
};

// What the network sees of the prediction, as bf16 in units of the step.
struct FeatureArgs {
  Prediction prediction;
  const MotionCell* motion = nullptr;
  TensorView detail;      // the prediction less its cell's mean
  TensorView difference;  // L0 less L1
  TensorView side;        // means, motion and the size of the difference
};

// What only the encoder sees.
struct ResidualArgs {
  Prediction prediction;
  PictureView source;
  TensorView residual;  // float, in units of the step
  TensorView fit;       // bf16: the gate with which each basis alone would best explain the residual
};

struct ReconstructArgs {
  Prediction prediction;
  TensorView residual;  // float
  TensorView gates;     // float
  PictureView output;
};

// In layers.h, weights.h and resampling.h, so that only their users compile their arithmetic.
struct SplitLayersArgs;
struct JoinLayersArgs;
struct WeighArgs;
struct ResampleArgs;

struct LayerKernels {
  void (*split)(Queue&, const SplitLayersArgs&);
  void (*join)(Queue&, const JoinLayersArgs&);
  void (*weigh)(Queue&, const WeighArgs&);
  void (*resample)(Queue&, const ResampleArgs&);
};

struct PictureKernels {
  // Pads by repeating the last row and column.
  void (*import_frame)(Queue&, const FrameView& from, const PictureView& to);
  void (*export_frame)(Queue&, const PictureView& from, const FrameView& to);
  void (*features)(Queue&, const FeatureArgs&);
  void (*residual)(Queue&, const ResidualArgs&);
  void (*reconstruct)(Queue&, const ReconstructArgs&);
};

}  // namespace nvc
