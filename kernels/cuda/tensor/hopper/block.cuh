// One thread block of the wgmma product, which walks over tiles. One thread feeds a ring of stages through
// the copy engine, and two warpgroups multiply half the rows each. The blocks of a cluster take tiles one
// below the other, and share their loads of B.
#pragma once

#include "kernels/cuda/tensor/hopper/pipeline.cuh"
#include "kernels/cuda/tensor/hopper/strip_epilogue.cuh"
#include "kernels/cuda/tensor/hopper/wgmma.cuh"

namespace nvc::ops::cuda {

constexpr int kConsumerWarps = 8;
constexpr int kSharedBytes = 227 << 10;
// B comes in boxes of 64 lines.
constexpr int kBoxLines = 64;
constexpr int kBoxBytes = kBoxLines * kStageDepthBytes;
// Tiles go in bands this many columns wide, so that those in flight share their operands in L2.
constexpr int kBandColumns = 2048;

struct Problem {
  CUtensorMap a_map;
  CUtensorMap b_map;
  TileArgs args;
  bool in_strips;
  bool rows_of_b;
  int cluster;
  int stages;
  int across;  // tiles
  int down;    // clusters
};

struct Tile {
  int batch;
  int top;
  int left;
};

// A sparse A takes half the bytes of B, so its narrow tile is twice as tall.
NVC_INLINE constexpr int tile_rows(int columns, bool sparse) {
  return sparse && columns == 128 ? 2 * kTileRows : kTileRows;
}

template <int kColumns, bool kSparse>
struct Block {
  static constexpr int kStrips = tile_rows(kColumns, kSparse) / kTileRows;
  static constexpr int kBBytes = kColumns * kStageDepthBytes;
  static constexpr int kStageBytes = kBBytes + kStrips * a_stage_bytes(kSparse);
  static constexpr int kStages = (kSharedBytes - kConsumerWarps * Patch::kBytes - 256) / kStageBytes;
  static constexpr int kPatchesAt = kStages * kStageBytes;
  static constexpr int kBarriersAt = kPatchesAt + kConsumerWarps * Patch::kBytes;
  using Cursor = RingCursor<kStages>;
  using Sums = unsigned[kStrips][kColumns / 2];

  const Problem& problem;
  std::uint8_t* shared;

  __device__ unsigned stage(int slot) const { return shared_address(shared) + slot * kStageBytes; }
  __device__ Barrier full(int slot) const { return {shared_address(shared) + kBarriersAt + 16 * slot}; }
  __device__ Barrier empty(int slot) const { return {full(slot).address + 8}; }

  template <class Body>
  __device__ __forceinline__ void for_each_tile(const Body& body) const {
    constexpr int kBand = kBandColumns / kColumns;
    const int per_batch = problem.across * problem.down;
#pragma unroll 1
    for (int index = blockIdx.x / problem.cluster; index < problem.args.batches * per_batch;
         index += gridDim.x / problem.cluster) {
      const int band = index % per_batch / (kBand * problem.down);
      const int in_band = index % per_batch - band * kBand * problem.down;
      const int width = minimum(kBand, problem.across - band * kBand);
      const int row = in_band / width * problem.cluster + blockIdx.x % problem.cluster;
      body(Tile{index / per_batch, row * kStrips * kTileRows, (band * kBand + in_band % width) * kColumns});
    }
  }

  __device__ __forceinline__ void fetch(const Tile& tile, int step, int slot) const {
    const TileArgs& args = problem.args;
    full(slot).expect(kStageBytes);
    if constexpr (kSparse) {
      // A cluster may reach past the last row. Its sums there are dropped.
#pragma unroll
      for (int i = 0; i < kStrips; ++i) {
        const int row = minimum(tile.top + i * kTileRows, args.m - 1) / kTileRows;
        copy_bytes(stage(slot) + kBBytes + i * SparseBlock::kBytes,
                   static_cast<const std::uint8_t*>(args.a.data) +
                       row_offset(row * problem.stages + step, SparseBlock::kBytes),
                   SparseBlock::kBytes, full(slot));
      }
    } else {
      copy_box(stage(slot) + kBBytes, problem.a_map,
               {step * kStageDepthBytes, tile.top, args.a.batch_stride == 0 ? 0 : tile.batch}, full(slot), 1);
    }
    const int batch = args.b.batch_stride == 0 ? 0 : tile.batch;
#pragma unroll 1
    for (int box = blockIdx.x & (problem.cluster - 1); box < kColumns / kBoxLines; box += problem.cluster) {
      const int left = tile.left + box * kBoxLines;
      const int3 corner = problem.rows_of_b ? int3{2 * left, step * kBoxLines, batch}
                                            : int3{step * kStageDepthBytes, left, batch};
      copy_box(stage(slot) + box * kBoxBytes, problem.b_map, corner, full(slot), problem.cluster);
    }
  }

  __device__ __forceinline__ void produce() const {
    Cursor cursor;
    for_each_tile([&](const Tile& tile) {
#pragma unroll 1
      for (int step = 0; step < problem.stages; ++step, cursor.advance()) {
        empty(cursor.slot).wait(cursor.parity ^ 1);
        fetch(tile, step, cursor.slot);
      }
    });
  }

  using Metadata = uint2[kStrips];

  // Starts the products of one stage. They read `metadata` until they are done.
  template <DType Type, bool kRowsOfB>
  __device__ __forceinline__ void start_stage(Sums& sums, Metadata& metadata, const Cursor& cursor, int warp,
                                              int accumulate) const {
    constexpr int kSteps = kSparse ? 2 : 4;
    constexpr int kALineBytes = kSparse ? SparseBlock::kRowBytes : kStageDepthBytes;
    constexpr int kBStepBytes = (kRowsOfB ? kBoxBytes : kStageDepthBytes) / kSteps;
    // With two strips each warpgroup has a block of A to itself.
    const int a_at = kBBytes + (kStrips == 2 ? warp / 4 * SparseBlock::kBytes : 0);
    const int first_strip = kStrips == 2 ? 0 : warp / 4;
    const std::uint64_t a =
        describe_tile<kALineBytes>(stage(cursor.slot) + a_at + first_strip * 64 * kALineBytes);
    const std::uint64_t b = describe_tile<128>(stage(cursor.slot), kRowsOfB ? kBoxBytes : 16);
    full(cursor.slot).wait(cursor.parity);
#pragma unroll
    for (int strip = 0; kSparse && strip < kStrips; ++strip)
      metadata[strip] = SparseBlock::metadata(shared + cursor.slot * kStageBytes + a_at,
                                              (first_strip + strip) * 4 + warp % 4);
    begin_products();
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        wgmma<Type, kRowsOfB, kSparse>(
            sums[strip], a + (strip * 64 * kALineBytes + i * 32) / 16, b + i * kBStepBytes / 16,
            i == 0 ? metadata[strip].x : metadata[strip].y, i == 0 ? accumulate : 1);
      }
    }
    commit_products();
  }

  __device__ __forceinline__ void release(int slot) const {
    if (threadIdx.x % kWarp < problem.cluster) empty(slot).arrive_in(threadIdx.x % kWarp);
  }

  template <DType Type, bool kRowsOfB = false>
  __device__ __forceinline__ void multiply(Sums& sums, Cursor& cursor, int warp) const {
    Metadata metadata[2] = {};
    pin_sums(sums);
    int step = 0;
    // Two stages at a time, so that the second is queued before the first is waited for.
#pragma unroll 1
    for (; step + 1 < problem.stages; step += 2) {
      const int first = cursor.slot;
      start_stage<Type, kRowsOfB>(sums, metadata[0], cursor, warp, step);
      cursor.advance();
      start_stage<Type, kRowsOfB>(sums, metadata[1], cursor, warp, 1);
      await_products<1>();
      release(first);
      await_products<0>();
      release(cursor.slot);
      cursor.advance();
    }
#pragma unroll 1
    for (; step < problem.stages; ++step, cursor.advance()) {
      start_stage<Type, kRowsOfB>(sums, metadata[0], cursor, warp, step);
      await_products<0>();
      release(cursor.slot);
    }
    pin_sums(sums);
  }

  __device__ __forceinline__ void consume(int warp) const {
    const TileArgs& args = problem.args;
    std::uint8_t* staging = shared + kPatchesAt + warp * Patch::kBytes;
    Cursor cursor;
    Sums sums = {};
    for_each_tile([&](const Tile& tile) {
      const int top = tile.top + warp / 4 * 64 * kStrips + warp % 4 * 16;
      const StripEpilogue<kColumns, kStrips> epilogue(args, problem.in_strips, top, tile.left);
      if (args.b.type == DType::kI8) {
        multiply<DType::kI8>(sums, cursor, warp);
      } else if (args.b.type == DType::kF8) {
        multiply<DType::kF8>(sums, cursor, warp);
      } else if (args.b.type == DType::kF16) {
        problem.rows_of_b ? multiply<DType::kF16, true>(sums, cursor, warp)
                          : multiply<DType::kF16>(sums, cursor, warp);
      } else {
        problem.rows_of_b ? multiply<DType::kBf16, true>(sums, cursor, warp)
                          : multiply<DType::kBf16>(sums, cursor, warp);
      }
      if (problem.in_strips) return epilogue.finish(sums, staging, tile.batch);
      constexpr int kAcross = kColumns / Patch::kColumns;
      const Patch patch(staging);
#pragma unroll 1
      for (int i = 0; i < kStrips * kAcross; ++i) {
        put_patch<0, kStrips * kAcross>(patch, &sums[0][0], i);
        patch.finish(args, tile.batch, top + i / kAcross * 64, tile.left + i % kAcross * Patch::kColumns);
      }
    });
  }
};

}  // namespace nvc::ops::cuda
