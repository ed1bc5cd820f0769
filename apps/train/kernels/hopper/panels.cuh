// A chain of bf16 products on wgmma whose rows stay in registers. A warpgroup has 64 rows, in panels of 64
// channels, and the matrices lie in shared memory as tiles of 64x64.
//
// Of each 32 channels, wgmma gives a thread pair t in each eight. Here it takes all of the t-th eight
// instead, so that it loads and stores 16 bytes at once. The matrices' rows and columns are shuffled to
// match.
#pragma once

#include "apps/train/kernels/grid.h"
#include "kernels/cuda/hopper/warpgroup.cuh"
#include "kernels/cuda/launch.cuh"

namespace nvc::train {

constexpr int kPanel = 64;
constexpr int kTileBytes = kPanel * kPanel * sizeof(Bf16);
constexpr int kWarpgroup = 4 * cuda::kWarp;

// A thread's share of a panel. Word i is of its first row if i is even, and else of the row eight below.
struct PanelWords {
  unsigned words[16];
};

// Values 2i and 2i + 1 go with a PanelWords's word i.
struct PanelSums {
  float values[32];

  __device__ __forceinline__ void set(const PanelWords& panel) {
#pragma unroll
    for (int i = 0; i < 32; ++i)
      values[i] = i % 2 == 0 ? low_of(panel.words[i / 2]) : high_of(panel.words[i / 2]);
  }

  __device__ __forceinline__ void set(const float* bias) {
#pragma unroll
    for (int quad = 0; quad < 4; ++quad) {
      const float4 four =
          reinterpret_cast<const float4*>(bias)[quad / 2 * 8 + threadIdx.x % 4 * 2 + quad % 2];
      float* to = values + 8 * quad;
      to[0] = to[2] = four.x;
      to[1] = to[3] = four.y;
      to[4] = to[6] = four.z;
      to[5] = to[7] = four.w;
    }
  }

  [[nodiscard]] __device__ __forceinline__ PanelWords packed() const {
    PanelWords panel;
#pragma unroll
    for (int i = 0; i < 16; ++i) panel.words[i] = pair_of(values[2 * i], values[2 * i + 1]);
    return panel;
  }

  // Keeps the compiler from moving uses of the sums across the asynchronous instructions.
  __device__ __forceinline__ void pin() {
#pragma unroll
    for (float& value : values) asm volatile("" : "+f"(value)::"memory");
  }

  // Adds up each channel over the warp's 16 rows. Each of three exchanges halves a thread's channels.
  __device__ __forceinline__ void store_column_sums(float* to, bool exists) const {
    const int lane = threadIdx.x % cuda::kWarp;
    float sums[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i] = values[i / 2 * 4 + i % 2] + values[i / 2 * 4 + i % 2 + 2];
#pragma unroll
    for (int exchange = 0; exchange < 3; ++exchange) {
      const int half = 8 >> exchange;
      const bool keeps_upper = (lane & 2 * half) != 0;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (i >= half) continue;
        sums[i] = (keeps_upper ? sums[half + i] : sums[i]) +
                  __shfl_xor_sync(cuda::kAllLanes, keeps_upper ? sums[i] : sums[half + i], 2 * half);
      }
    }
    if (exists)
      reinterpret_cast<float2*>(to)[lane / 16 * 16 + lane % 4 * 4 + lane / 4 % 4] = {sums[0], sums[1]};
  }
};

// Sends each row through int8 and back.
template <int kPanels>
__device__ __forceinline__ void round_panels(const PanelSums (&sums)[kPanels],
                                             PanelWords (&rounded)[kPanels]) {
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    float peak = 0;
#pragma unroll
    for (int i = 0; i < 16 * kPanels; ++i)
      peak = fmaxf(peak, fabsf(sums[i / 16].values[i % 16 / 2 * 4 + 2 * row + i % 2]));
    peak = fmaxf(peak, __shfl_xor_sync(cuda::kAllLanes, peak, 1));
    const RowRounder round(fmaxf(peak, __shfl_xor_sync(cuda::kAllLanes, peak, 2)));
#pragma unroll
    for (int i = 0; i < 8 * kPanels; ++i) {
      const float* pair = sums[i / 8].values + i % 8 * 4 + 2 * row;
      rounded[i / 8].words[i % 8 * 2 + row] = pair_of(round(pair[0]), round(pair[1]));
    }
  }
}

// A thread's two rows among the 64 from `first` on. Those past the grid read as zeros.
class OwnRows {
 public:
  __device__ __forceinline__ OwnRows(int first, int count)
      : row_(first + threadIdx.x % kWarpgroup / cuda::kWarp * 16 + threadIdx.x % cuda::kWarp / 4),
        count_(count) {}

  [[nodiscard]] __device__ __forceinline__ int strip() const { return row_ / kStrip; }

  [[nodiscard]] __device__ __forceinline__ PanelWords load(const Grid& grid, int panel) const {
    PanelWords values;
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      const uint4 four = exists(part) ? __ldg(at(grid, panel, part)) : uint4{};
      unsigned* to = values.words + part / 2 * 8 + part % 2;
      to[0] = four.x;
      to[2] = four.y;
      to[4] = four.z;
      to[6] = four.w;
    }
    return values;
  }

  __device__ __forceinline__ void store(const Grid& grid, int panel, const PanelWords& values) const {
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      const unsigned* from = values.words + part / 2 * 8 + part % 2;
      if (exists(part)) *at(grid, panel, part) = {from[0], from[2], from[4], from[6]};
    }
  }

  // Of a grid of up to two panels. The four threads of a row take one line of the cache each.
  __device__ __forceinline__ void prefetch(const Grid& grid) const {
    const int part = threadIdx.x % 2;
    const int panel = threadIdx.x / 2 % 2;
    if (exists(part) && panel * kPanel < grid.channels)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(at(grid, panel, part)));
  }

 private:
  [[nodiscard]] __device__ __forceinline__ bool exists(int part) const {
    return row_ + part % 2 * 8 < count_;
  }
  [[nodiscard]] __device__ __forceinline__ uint4* at(const Grid& grid, int panel, int part) const {
    Bf16* row = static_cast<Bf16*>(grid.data) + row_offset(row_ + part % 2 * 8, grid.channels);
    return reinterpret_cast<uint4*>(row + panel * kPanel + part / 2 * 32) + threadIdx.x % 4;
  }

  int row_;
  int count_;
};

// A matrix in shared memory, [output, input]. Its sizes count tiles.
template <int kRows, int kColumns>
struct TiledMatrix {
  uint4 tiles[kRows][kColumns][kPanel][8];

  // By all the block's threads.
  template <int kThreads>
  __device__ __forceinline__ void fill(const Bf16* matrix) {
    constexpr int kRuns = kRows * kPanel * kColumns * 2;  // of 32 columns
#pragma unroll
    for (int turn = 0; turn < ceil_div(kRuns, kThreads); ++turn) {
      const unsigned run = turn * kThreads + threadIdx.x;
      if (kRuns < kThreads && run >= kRuns) return;
      uint4 in[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) in[i] = __ldg(reinterpret_cast<const uint4*>(matrix) + 4 * run + i);
      const int row = run / (2 * kColumns);
      const int line = (row & 33) | (row & 6) << 2 | (row & 24) >> 2;
      uint4* to = tiles[row / kPanel][run / 2 % kColumns][line];
      const int swizzled = run % 2 * 4 ^ line % 8;
      to[swizzled] = {in[0].x, in[1].x, in[2].x, in[3].x};
      to[swizzled ^ 1] = {in[0].y, in[1].y, in[2].y, in[3].y};
      to[swizzled ^ 2] = {in[0].z, in[1].z, in[2].z, in[3].z};
      to[swizzled ^ 3] = {in[0].w, in[1].w, in[2].w, in[3].w};
    }
  }

  // Starts to add one tile's product to the sums: from its inputs to its outputs, or backwards.
  template <bool kBackwards>
  __device__ __forceinline__ void multiply(int row, int column, const PanelWords& panel,
                                           PanelSums& sums) const {
    const std::uint64_t first =
        cuda::describe_tile<128>(cuda::shared_address(tiles), kBackwards ? kTileBytes : 16) +
        (row * kColumns + column) * kTileBytes / 16;
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const unsigned* a = panel.words + 4 * step;
      // clang-format off
#define NVC_FLOATS_4(i) "+f"(sums.values[i]), "+f"(sums.values[(i) + 1]), "+f"(sums.values[(i) + 2]), "+f"(sums.values[(i) + 3])
#define NVC_FLOATS_16(i) NVC_FLOATS_4(i), NVC_FLOATS_4((i) + 4), NVC_FLOATS_4((i) + 8), NVC_FLOATS_4((i) + 12)
      asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" NVC_TEN() NVC_TEN(1) NVC_TEN(2) "%30,%31},"
                   "{%32,%33,%34,%35}, %36, 1, 1, 1, %37;"
                   : NVC_FLOATS_16(0), NVC_FLOATS_16(16)
                   : NVC_MMA_A, "l"(first + step * (kBackwards ? 16 * 128 : 32) / 16), "n"(kBackwards ? 1 : 0));
      // clang-format on
    }
  }
};

}  // namespace nvc::train
