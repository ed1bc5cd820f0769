// The layers of the network, each one fused kernel.
#pragma once

#include "kernels/gemm/tensor_view.h"

namespace nvc {

class Queue;

constexpr int kMaxChannels = 512;
constexpr int kMaxLinearInputs = 8;
constexpr int kMaxLinearDepth = 1280;  // all inputs' channels together

// Int8 weights in -127..127, a row for each output, as NetworkKernels::pack_matrix laid them out.
struct MatrixView {
  const void* weights = nullptr;
  const float* scales = nullptr;  // one for each row
  bool sparse = false;            // laid out by pack_sparse_matrix instead
};

// Where an output at (x, y) reads its input. Outside the input's grid it reads zeros.
enum class Sampling : std::uint8_t {
  kChild0,  // (2x, 2y); the four children are in raster order
  kChild1,
  kChild2,
  kChild3,
  kSame,
  kParent,  // (x / 2, y / 2)
};

struct LinearInput {
  TensorView tensor;
  Sampling sampling = Sampling::kSame;
  bool absolute = false;  // reads magnitudes
  MatrixView matrix;

  // The index of the first channel that the output at (x, y) reads, or -1 for zeros.
  [[nodiscard]] NVC_INLINE std::ptrdiff_t index_for(int x, int y) const {
    if (sampling == Sampling::kParent) {
      x /= 2;
      y /= 2;
    } else if (sampling != Sampling::kSame) {
      x = 2 * x + static_cast<int>(sampling) % 2;
      y = 2 * y + static_cast<int>(sampling) / 2;
    }
    return tensor.contains(x, y) ? tensor.index(x, y) : -1;
  }
};

// output = bias + condition + addend + each input's product, added in that order.
struct LinearArgs {
  LinearInput inputs[kMaxLinearInputs];
  int input_count = 0;
  // With 4, each phase of the output grid has its own rows of every matrix and of the bias.
  int phases = 1;
  const float* bias = nullptr;
  const float* condition = nullptr;  // optional; one value a channel
  TensorView addend;                 // optional; shaped as the output
  TensorView output;

  [[nodiscard]] NVC_INLINE int first_row(int x, int y) const {
    return phases == 1 ? 0 : phase_of(x, y) * output.channels;
  }
};

// Where float_linear finds a weight in a matrix of `depth` columns: 32 rows at a time, column by column.
NVC_INLINE constexpr std::ptrdiff_t float_weight_index(int row, int column, int depth) {
  return row_offset(row / 32 * depth + column, 32) + row % 32;
}

NVC_INLINE constexpr bool is_block_width(int channels) {
  return channels == 32 || channels == 64 || channels == 128 || channels == 256;
}

// output = input + project(hardswish(expand(depthwise3x3(input)))), on two distinct bf16 tensors.
// The hidden layer is `groups` times as wide as the input, and each group is quantised by itself: every
// product is square, and no back end ever holds more than one group.
//
// With `mixed`, it is all of a hard DepthConv but the first product, which made that tensor:
//   u = input + mix_out(depthwise3x3(relu(mixed)))
//   output = u + project(hard_wsilu(expand0(u)) + hard_wsilu(expand1(u)))
// Each group then has two squares of `expand` and two rows of `bias`.
struct BlockArgs {
  TensorView input;
  TensorView output;
  int groups = 1;
  const float* depthwise = nullptr;  // [column][row][channel], summed in that order over zero padding
  MatrixView expand;                 // [group][hidden][channel]
  const float* bias = nullptr;       // [group][hidden]
  MatrixView project;                // [group][channel][hidden]
  TensorView mixed;                  // optional; shaped as the input
  MatrixView mix_out;                // never sparse

  [[nodiscard]] NVC_INLINE bool is_depth_conv() const { return mixed.data != nullptr; }
};

// Means over squares of `size` positions a side, cut off at the grid's edges.
struct PoolArgs {
  TensorView input;
  TensorView output;
  int size = 1;

  NVC_INLINE void compute(int x, int y, int channel) const {
    const int right = minimum(input.width, (x + 1) * size);
    const int bottom = minimum(input.height, (y + 1) * size);
    float sum = 0;
    for (int row = y * size; row < bottom; ++row) {
      for (int column = x * size; column < right; ++column)
        sum += input.load(input.index(column, row) + channel);
    }
    output.store(output.index(x, y) + channel,
                 sum / static_cast<float>((right - x * size) * (bottom - y * size)));
  }
};

struct NetworkKernels {
  // These two work on host memory. `weights` is row-major.
  std::size_t (*packed_matrix_bytes)(int rows, int depth);
  void (*pack_matrix)(void* packed, const std::int8_t* weights, int rows, int depth);

  // Each input is quantised to int8 with a scale for each position.
  void (*linear)(Queue&, const LinearArgs&);
  // For the paths that carry the signal itself: signed float inputs, float weights without scales, and one
  // FMA for each input channel in turn.
  void (*float_linear)(Queue&, const LinearArgs&);
  void (*block)(Queue&, const BlockArgs&);
  void (*pool)(Queue&, const PoolArgs&);

  // Optional, for a block's matrices. It stands in for pack_matrix and returns true, if the weights are 2:4
  // sparse and block() has instructions for them at this depth.
  bool (*pack_sparse_matrix)(void* packed, const std::int8_t* weights, int rows, int depth) = nullptr;
};

}  // namespace nvc
