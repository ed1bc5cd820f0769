// Elementwise operations on strided operands. Each is written once, for floats and SIMD vectors; a back end
// supplies only the loop, the loads and the stores.
#pragma once

#include "kernels/gemm/activations.h"
#include "kernels/tensor/elements.h"
#include "kernels/tensor/kernels.h"

namespace nvc::ops {

constexpr int kMaxMapOperands = 4;
constexpr int kMaxScaleBuckets = 1024;

// Finds a scale's index from its float bits. No bucket holds two thresholds, and its entry is such that the
// bits below `shift` carry into the index exactly at the threshold.
struct ScaleBuckets {
  const std::int32_t* entries = nullptr;
  int count = 0;
  int shift = 0;
  float lowest = 0;
  float highest = 0;

  [[nodiscard]] NVC_INLINE std::int32_t index_of(float clamped_scale) const {
    const auto key = reinterpret_bits<std::int32_t>(clamped_scale) - reinterpret_bits<std::int32_t>(lowest);
    return (entries[key >> shift] + key) >> shift;
  }
};

struct MapParameters {
  float threshold = 0;
  ScaleBuckets buckets;
};

enum class MapOp : std::uint8_t {
  kCopy,
  kAdd,
  kMultiply,
  kAddMultiply,
  kProductSum,
  kAddSaturate,
  kRound,
  kClampDivide,
  kQuantiseMasked,
  kIndexScales,
  kIndexSymbols,
};
constexpr int kMapOpCount = 11;

struct MapArity {
  int inputs;
  int outputs;
};

NVC_INLINE constexpr MapArity arity_of(MapOp op) {
  constexpr MapArity kArities[kMapOpCount] = {{1, 1}, {2, 1}, {2, 1}, {3, 1}, {4, 1}, {2, 1},
                                              {1, 2}, {2, 2}, {4, 4}, {1, 2}, {2, 2}};
  return kArities[static_cast<int>(op)];
}

template <class T>
NVC_INLINE T round_to_int8_range(T x) {
  return biased_integer(x, DType::kI8) - kRoundingBias;
}

template <class T>
NVC_INLINE T index_of_scale(T scale, const ScaleBuckets& buckets) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return static_cast<float>(buckets.index_of(scale));
  } else {
    const auto key =
        reinterpret_bits<typename LanesOf<T>::Ints>(scale) - reinterpret_bits<std::int32_t>(buckets.lowest);
    auto entries = key >> buckets.shift;
    for (unsigned lane = 0; lane < sizeof(T) / sizeof(float); ++lane)
      entries[lane] = buckets.entries[entries[lane]];
    return reinterpret_bits<T>(((entries + key) >> buckets.shift) + kRoundingBiasBits) - kRoundingBias;
  }
}

// A tuned loop passes a constant `op`, which leaves one branch.
template <class T>
NVC_INLINE void apply_map(MapOp op, const T* in, T* out, const MapParameters& parameters) {
  using M = Math<T>;
  if (op == MapOp::kCopy) {
    out[0] = in[0];
  } else if (op == MapOp::kAdd) {
    out[0] = in[0] + in[1];
  } else if (op == MapOp::kMultiply) {
    out[0] = in[0] * in[1];
  } else if (op == MapOp::kAddMultiply) {
    out[0] = (in[0] + in[1]) * in[2];
  } else if (op == MapOp::kProductSum) {
    out[0] = in[0] * in[1] + in[2] * in[3];
  } else if (op == MapOp::kAddSaturate) {
    out[0] = clamp_float(in[0] + in[1], 0, 1);
  } else if (op == MapOp::kRound) {
    out[0] = out[1] = round_to_int8_range(in[0]);
  } else if (op == MapOp::kClampDivide) {
    out[0] = M::max(in[0], M::splat(parameters.threshold));
    out[1] = in[1] * (1.0F / out[0]);
  } else if (op == MapOp::kQuantiseMasked) {
    // From values, scales, means and the mask to residuals, symbols, reconstructions and scales.
    const T mean = in[2] * in[3];
    out[3] = in[1] * in[3];
    out[0] = (in[0] - mean) * in[3];
    out[1] = out[3] <= parameters.threshold ? M::splat(0) : round_to_int8_range(out[0]);
    out[2] = out[1] + mean;
  } else {
    const T scale = clamp_float(in[0], parameters.buckets.lowest, parameters.buckets.highest);
    out[0] = index_of_scale(scale, parameters.buckets);
    if (op == MapOp::kIndexSymbols) out[0] += round_to_int8_range(in[1]) * 256.0F;
    out[1] = scale > parameters.threshold ? M::splat(1) : M::splat(0);
  }
}

struct MapOperand {
  void* data = nullptr;  // an output without data is dropped
  DType type = DType::kF32;
  std::ptrdiff_t strides[kMaxRank] = {};
};

// Axis 0 is the innermost. An output may be one of the inputs, but may not overlap one otherwise.
struct MapArgs {
  int rank = 1;
  std::uint32_t extents[kMaxRank] = {1, 1, 1, 1, 1, 1};
  MapOperand inputs[kMaxMapOperands];
  MapOperand outputs[kMaxMapOperands];
  MapParameters parameters;
  MapOp op = MapOp::kCopy;

  [[nodiscard]] NVC_INLINE std::uint32_t rows() const {
    return extents[1] * extents[2] * extents[3] * extents[4] * extents[5];
  }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t offset(const MapOperand& operand, std::uint32_t row,
                                                 std::uint32_t column) const {
    std::ptrdiff_t at = column * operand.strides[0];
    for (int axis = 1; axis < rank; row /= extents[axis++]) at += row % extents[axis] * operand.strides[axis];
    return at;
  }

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return row_offset(rows(), extents[0]); }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const std::uint32_t row = static_cast<std::uint32_t>(item) / extents[0];
    const std::uint32_t column = static_cast<std::uint32_t>(item) % extents[0];
    float in[kMaxMapOperands] = {};
    float out[kMaxMapOperands] = {};
    for (int i = 0; i < kMaxMapOperands && inputs[i].data != nullptr; ++i)
      in[i] = load_element(inputs[i].data, inputs[i].type, offset(inputs[i], row, column));
    apply_map(op, in, out, parameters);
    for (int i = 0; i < kMaxMapOperands; ++i) {
      if (outputs[i].data != nullptr)
        store_element(outputs[i].data, outputs[i].type, offset(outputs[i], row, column), out[i]);
    }
  }
};

// Lists the results of kIndexSymbols that it says to keep, in order. The inputs are contiguous.
struct SelectArgs {
  MapOperand inputs[2];  // scales and symbols
  MapParameters parameters;
  int size = 0;
  std::int16_t* kept = nullptr;
  std::int32_t* count = nullptr;
  std::uint64_t* scratch = nullptr;  // a word for each chunk

  static constexpr int kChunk = 8192;
  [[nodiscard]] NVC_INLINE int chunks() const { return ceil_div(size, kChunk); }

  [[nodiscard]] static NVC_INLINE std::ptrdiff_t items() { return 1; }
  NVC_INLINE void operator()(std::ptrdiff_t /*item*/) const {
    *count = 0;
    for (int at = 0; at < size; ++at) {
      const float in[kMaxMapOperands] = {load_element(inputs[0].data, inputs[0].type, at),
                                         load_element(inputs[1].data, inputs[1].type, at)};
      float out[kMaxMapOperands];
      apply_map(MapOp::kIndexSymbols, in, out, parameters);
      if (out[1] != 0) store_element(kept, DType::kI16, (*count)++, out[0]);
    }
  }
};

// A 3x3 convolution of each plane by itself, over zero padding. All arrays are contiguous.
struct DepthwiseArgs {
  const void* input = nullptr;
  void* output = nullptr;
  DType type = DType::kF32;
  int planes = 0;  // batch times channels
  int channels = 0;
  int height = 0;
  int width = 0;
  const float* weights = nullptr;  // [channel][row][column], summed in that order onto the bias
  const float* bias = nullptr;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return row_offset(planes, height) * width; }
  NVC_INLINE void operator()(std::ptrdiff_t at) const {
    const int plane = static_cast<int>(at) / width / height;
    const int y = static_cast<int>(at) / width % height;
    const int x = static_cast<int>(at) % width;
    float sum = bias[plane % channels];
    NVC_UNROLL
    for (int tap = 0; tap < 9; ++tap) {
      const int down = tap / 3 - 1;
      const int right = tap % 3 - 1;
      const bool inside = y + down >= 0 && y + down < height && x + right >= 0 && x + right < width;
      const float value = inside ? load_element(input, type, at + row_offset(down, width) + right) : 0;
      sum = Math<float>::fma(value, weights[plane % channels * 9 + tap], sum);
    }
    store_element(output, type, at, sum);
  }
};

// Calls the Loop<Op>::run of the arguments' operation.
template <template <MapOp> class Loop, int kIndex = 0>
void run_map_loop(Queue& queue, const MapArgs& args) {
  if (args.op == static_cast<MapOp>(kIndex)) return Loop<static_cast<MapOp>(kIndex)>::run(queue, args);
  if constexpr (kIndex + 1 < kMapOpCount) run_map_loop<Loop, kIndex + 1>(queue, args);
}

}  // namespace nvc::ops
