// What the tensor-core products share: the layout of a stage in shared memory, and the epilogue.
//
// Geometry is in bytes, so that it is the same for every type. A stage is 128 bytes of B's depth. A dense A
// has as many; a sparse A has 64, and its metadata.
#pragma once

#include "kernels/cuda/tensor/runs.cuh"

namespace nvc::ops::cuda {

constexpr int kTileRows = 128;
constexpr int kStageDepthBytes = 128;

NVC_INLINE int stage_count(int k, DType type) { return ceil_div(k, kStageDepthBytes / bytes_of(type)); }

// Where piece `piece` (16 bytes) of a row lies, in the swizzles that wgmma reads and ldmatrix likes.
template <int kRowBytes>
NVC_INLINE constexpr int swizzled(int row, int piece) {
  return row * kRowBytes + 16 * (piece ^ (kRowBytes == 128 ? row % 8 : row / 2 % 4));
}

// An arranged sparse matrix is blocks [tile of rows][stage], each as it will lie in shared memory: the
// values, then for each 16 rows and each lane the metadata word of either half of the stage.
struct SparseBlock {
  static constexpr int kRowBytes = kStageDepthBytes / 2;
  static constexpr int kValueBytes = kTileRows * kRowBytes;
  static constexpr int kBytes = kValueBytes + kTileRows / 16 * kWarp * static_cast<int>(sizeof(uint2));

  static __device__ __forceinline__ uint2 metadata(const std::uint8_t* block, int sixteen) {
    return reinterpret_cast<const uint2*>(block + kValueBytes)[sixteen * kWarp + threadIdx.x % kWarp];
  }
};

NVC_INLINE constexpr int a_stage_bytes(bool sparse) {
  return sparse ? SparseBlock::kBytes : kTileRows * kStageDepthBytes;
}

// GemmArgs, and what the host works out from them once.
struct TileArgs : GemmArgs {
  bool in_runs;  // the output and the addend can be moved four elements at a time
  bool only_converts;

  explicit TileArgs(const GemmArgs& args)
      : GemmArgs(args),
        in_runs(has_runs(epilogue.out) && (epilogue.addend.data == nullptr || has_runs(epilogue.addend))),
        only_converts(epilogue.only_converts()) {}

 private:
  static bool has_runs(const Matrices& matrices) {
    return matrices.column_stride == 1 && matrices.row_stride % 4 == 0 && matrices.batch_stride % 4 == 0 &&
           reinterpret_cast<std::uintptr_t>(matrices.data) % run_alignment(matrices.type, 4) == 0;
  }
};

// Finishes a warp's sums 16 rows by 32 columns at a time. They pass through shared memory, which turns the
// tensor cores' pairs into runs of four, and lets one copy of the epilogue serve a whole tile.
class Patch {
 public:
  static constexpr int kColumns = 32;
  static constexpr int kBytes = 16 * kColumns * 4;

  __device__ __forceinline__ explicit Patch(std::uint8_t* shared)
      : words_(reinterpret_cast<unsigned*>(shared)) {}

  // Takes four accumulator fragments of 16 x 8.
  __device__ __forceinline__ void put(const unsigned* sums) const {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int i = 0; i < 8; ++i)
      store_words<2>(at(lane / 4 + i % 2 * 8, i / 2 * 8 + lane % 4 * 2), sums + 2 * i);
  }

  __device__ __forceinline__ void finish(const TileArgs& args, int batch, int top, int left) const {
    __syncwarp();
    if (args.in_runs && left + kColumns <= args.n) {
      finish_runs(args, batch, top, left);
    } else {
      finish_singly(args, batch, top, left);
    }
    __syncwarp();
  }

 private:
  __device__ __forceinline__ unsigned* at(int row, int column) const {
    return words_ + row * kColumns + (column ^ (row % 4 * 8));
  }

  __device__ __forceinline__ void finish_singly(const TileArgs& args, int batch, int top, int left) const {
    const int lane = threadIdx.x % kWarp;
    if (left + lane >= args.n) return;
#pragma unroll 1
    for (int row = 0; row < minimum(16, args.m - top); ++row) {
      const unsigned sum = *at(row, lane);
      if (args.epilogue.out.type == DType::kI32) {
        *reinterpret_cast<unsigned*>(args.epilogue.out.address(batch, top + row, left + lane)) = sum;
      } else {
        args.epilogue.finish(batch, top + row, left + lane,
                             args.b.type == DType::kI8 ? __int2float_rn(sum) : __uint_as_float(sum));
      }
    }
  }

  // A lane has four columns of every fourth row.
  __device__ __forceinline__ void finish_runs(const TileArgs& args, int batch, int top, int left) const {
    const Epilogue& epilogue = args.epilogue;
    const int lane = threadIdx.x % kWarp;
    const int row = top + lane / 8;
    const int column = left + lane % 8 * 4;
    unsigned sums[16];
    float values[16];
#pragma unroll
    for (int run = 0; run < 4; ++run) load_words<4>(sums + 4 * run, at(lane / 8 + 4 * run, lane % 8 * 4));
#pragma unroll
    for (int i = 0; i < 16; ++i) values[i] = __uint_as_float(sums[i]);
    if (args.b.type == DType::kI8 && epilogue.out.type != DType::kI32) {
#pragma unroll
      for (int i = 0; i < 16; ++i) values[i] = __int2float_rn(sums[i]);
    }
    if (!args.only_converts) transform(args, batch, row, column, values);
    store_runs<4, 4>(epilogue.out.address(batch, row, column), epilogue.out.type, values,
                     4 * epilogue.out.row_stride * bytes_of(epilogue.out.type), (args.m - row + 3) >> 2);
  }

  static __device__ __forceinline__ void transform(const TileArgs& args, int batch, int first_row, int column,
                                                   float (&values)[16]) {
    const Epilogue& epilogue = args.epilogue;
    int rows[4];
    float row_scales[4];
    float column_scales[4];
    float row_bias[4];
    float column_bias[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      rows[i] = minimum(first_row + 4 * i, args.m - 1);
      row_scales[i] = Epilogue::entry_or(epilogue.row_scales, rows[i], 1);
      row_bias[i] = Epilogue::entry_or(epilogue.row_bias, rows[i], 0);
      column_scales[i] = Epilogue::entry_or(epilogue.column_scales, column + i, 1);
      column_bias[i] = Epilogue::entry_or(epilogue.column_bias, column + i, 0);
    }
    float totals[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) totals[i] = row_bias[i / 4] + column_bias[i % 4];
    if (epilogue.addend.data != nullptr) {
      RawRun<4> raw[4];
#pragma unroll
      for (int run = 0; run < 4; ++run)
        raw[run].load(epilogue.addend.address(batch, rows[run], column), epilogue.addend.type);
#pragma unroll
      for (int run = 0; run < 4; ++run) {
        float addend[4];
        raw[run].convert(epilogue.addend.type, addend);
#pragma unroll
        for (int i = 0; i < 4; ++i)
          totals[4 * run + i] = __fmaf_rn(epilogue.beta, addend[i], totals[4 * run + i]);
      }
    }
#pragma unroll
    for (int i = 0; i < 16; ++i)
      values[i] = add_product(totals[i], values[i], epilogue.alpha * row_scales[i / 4], column_scales[i % 4]);
    activate(epilogue.activation, values);
#pragma unroll
    for (float& value : values) value *= epilogue.output_scale;
  }

  unsigned* words_;
};

// Puts patch `index` of a warp's sums. Registers cannot be indexed, so this is a tree of branches.
template <int kFirst, int kCount>
__device__ __forceinline__ void put_patch(const Patch& patch, const unsigned* sums, int index) {
  if constexpr (kCount == 1) {
    patch.put(sums + 16 * kFirst);
    asm volatile("// patch %0" ::"n"(kFirst) : "memory");  // or the branches merge, and the sums go to memory
  } else if (index < kFirst + kCount / 2) {
    put_patch<kFirst, kCount / 2>(patch, sums, index);
  } else {
    put_patch<kFirst + kCount / 2, kCount / 2>(patch, sums, index);
  }
}

}  // namespace nvc::ops::cuda
