// The common epilogues, on a warp's 16 rows of sums where they lie in registers. With two warps to a
// scheduler nothing hides a wait, so each pass is straight-line code, and its loads are made before the
// product starts.
#pragma once

#include "kernels/cuda/tensor/gemm_tile.cuh"

namespace nvc::ops::cuda {

// Patch takes the rest.
inline bool suits_strips(const GemmArgs& args) {
  const Epilogue& epilogue = args.epilogue;
  const Matrices& out = epilogue.out;
  const int piece = 16 / bytes_of(out.type);
  return epilogue.addend.data == nullptr && epilogue.activation != Activation::kGelu &&
         epilogue.activation != Activation::kWeightedSilu && out.column_stride == 1 && args.n % piece == 0 &&
         out.row_stride % piece == 0 && out.batch_stride % piece == 0 &&
         reinterpret_cast<std::uintptr_t>(out.data) % 16 == 0;
}

// kStrips strips lie 64 rows apart.
template <int kColumns, int kStrips>
class StripEpilogue {
 public:
  using Sums = unsigned[kStrips][kColumns / 2];

  __device__ __forceinline__ StripEpilogue(const TileArgs& args, bool active, int top, int left)
      : args_(args), top_(top), left_(left) {
    if (!active || args.only_converts) return;
    const Epilogue& epilogue = args.epilogue;
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int i = 0; i < kColumns / kWarp; ++i) {
      const int column = minimum(left + i * kWarp + lane, args.n - 1);
      columns_[i] = {Epilogue::entry_or(epilogue.column_scales, column, 1),
                     Epilogue::entry_or(epilogue.column_bias, column, 0)};
    }
#pragma unroll
    for (int i = 0; i < 2 * kStrips; ++i) {
      const int row = minimum(top + i / 2 * 64 + i % 2 * 8 + lane / 4, args.m - 1);
      rows_[i] = {Epilogue::entry_or(epilogue.row_scales, row, 1),
                  Epilogue::entry_or(epilogue.row_bias, row, 0)};
    }
  }

  // `patch` is the warp's own Patch::kBytes of shared memory.
  __device__ __forceinline__ void finish(Sums& sums, std::uint8_t* patch, int batch) const {
    const Epilogue& epilogue = args_.epilogue;
    const DType type = epilogue.out.type;
    if (args_.b.type == DType::kI8 && type != DType::kI32)
      change(sums, [](float x) { return __int2float_rn(__float_as_int(x)); });
    if (!args_.only_converts) {
      scale_and_add(sums, reinterpret_cast<float2*>(patch));
      if (epilogue.activation == Activation::kRelu) change(sums, [](float x) { return fmaxf(x, 0); });
      if (epilogue.activation == Activation::kHardswish) change(sums, [](float x) { return hardswish(x); });
      if (const float scale = epilogue.output_scale; scale != 1)
        change(sums, [=](float x) { return x * scale; });
    }
    if (type == DType::kI8) {
      store<std::uint16_t>(sums, patch, batch, [](float low, float high) { return pack_int8(low, high); });
    } else if (type == DType::kF16) {
      store<unsigned>(sums, patch, batch, [](float low, float high) { return pack_f16(low, high); });
    } else if (type == DType::kBf16) {
      store<unsigned>(sums, patch, batch, [](float low, float high) { return pack_bf16(low, high); });
    } else {
      store<float2>(sums, patch, batch, [](float low, float high) { return make_float2(low, high); });
    }
  }

 private:
  template <class Change>
  static __device__ __forceinline__ void change(Sums& sums, const Change& changed) {
#pragma unroll
    for (auto& strip : sums) {
#pragma unroll
      for (unsigned& sum : strip) sum = __float_as_uint(changed(__uint_as_float(sum)));
    }
  }

  // The two conversions become one instruction.
  static __device__ __forceinline__ std::uint16_t pack_int8(float low, float high) {
    unsigned pair;
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, 0;"
        : "=r"(pair)
        : "r"(__float2int_rn(high)), "r"(__float2int_rn(low)));
    return pair;
  }

  __device__ __forceinline__ void scale_and_add(Sums& sums, float2* shared) const {
    static_assert(kColumns * sizeof(float2) <= Patch::kBytes);
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int i = 0; i < kColumns / kWarp; ++i) shared[i * kWarp + lane] = columns_[i];
    __syncwarp();
#pragma unroll
    for (int group = 0; group < kColumns / 8; ++group) {
      const float4 pair = reinterpret_cast<const float4*>(shared)[4 * group + lane % 4];
#pragma unroll
      for (int i = 0; i < 4 * kStrips; ++i) {
        unsigned& sum = sums[i / 4][4 * group + i % 4];
        const float2 row = rows_[i / 2];
        sum = __float_as_uint(add_product(row.y + (i % 2 == 0 ? pair.y : pair.w), __uint_as_float(sum),
                                          args_.epilogue.alpha * row.x, i % 2 == 0 ? pair.x : pair.z));
      }
    }
    __syncwarp();
  }

  // Turns a lane's pairs into whole lines of 128 bytes, 16 rows at a time.
  template <class Pair, class Pack>
  __device__ __forceinline__ void store(const Sums& sums, std::uint8_t* patch, int batch,
                                        const Pack& pack) const {
    constexpr int kElement = sizeof(Pair) / 2;
    constexpr int kGroups = 128 / (8 * kElement);
    const int lane = threadIdx.x % kWarp;
    const Matrices& out = args_.epilogue.out;
    const std::ptrdiff_t pitch = out.row_stride * kElement;
    std::uint8_t* to = static_cast<std::uint8_t*>(out.data) + (batch * out.batch_stride + left_) * kElement +
                       (top_ + lane / 8) * pitch + lane % 8 * 16;
    const int rows = args_.m - top_ - lane / 8;
    const int bytes = (args_.n - left_) * kElement - lane % 8 * 16;
    // Pairs of floats take two pieces at once, so their rows must differ in the pieces' upper bits.
    const auto place = [&](int row, int byte) {
      return patch + row * 128 + (byte ^ (kElement == 4 ? row % 4 * 32 : row % 8 * 16));
    };
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
#pragma unroll
      for (int line = 0; line < kColumns / 8 / kGroups; ++line) {
#pragma unroll
        for (int i = 0; i < 2 * kGroups; ++i) {
          const unsigned* pair = sums[strip] + 2 * (2 * kGroups * line + i);
          *reinterpret_cast<Pair*>(place(lane / 4, (i / 2 * 4 + lane % 4) * sizeof(Pair)) + i % 2 * 8 * 128) =
              pack(__uint_as_float(pair[0]), __uint_as_float(pair[1]));
        }
        __syncwarp();
        uint4 pieces[4];
#pragma unroll
        for (int i = 0; i < 4; ++i)
          pieces[i] = *reinterpret_cast<const uint4*>(place(lane / 8 + 4 * i, lane % 8 * 16));
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (64 * strip + 4 * i < rows && 128 * line < bytes)
            *reinterpret_cast<uint4*>(to + (64 * strip + 4 * i) * pitch + 128 * line) = pieces[i];
        }
      }
    }
  }

  const TileArgs& args_;
  int top_;
  int left_;
  float2 columns_[kColumns / kWarp];  // a scale and a bias
  float2 rows_[2 * kStrips];
};

}  // namespace nvc::ops::cuda
