// A thread block takes a run of tiles on one side. A tile needs one to four predictions, so the block lists
// them all first, and shares them out evenly. Two threads take each: half of its luma, and one chroma plane.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/luma_taps.cuh"

namespace nvc::cuda {
namespace {

constexpr int kTiles = 64;
constexpr int kThreads = 2 * kTiles;

NVC_INLINE CellGrid tiles_of(const PictureView& picture) {
  return {picture.width / kCellSize + 1, picture.height / kCellSize + 1};
}

// Where one thread's part of a tile starts.
struct HalfTile {
  int tile_x;
  int tile_y;
  int half;

  __device__ __forceinline__ HalfTile(const CompensateArgs& args, unsigned tile_in_block)
      : half(threadIdx.x % 2) {
    const unsigned tile = blockIdx.x / 2 * kTiles + tile_in_block;
    const unsigned across = tiles_of(args.l0).width;
    tile_x = tile % across;
    tile_y = tile / across;
  }

  [[nodiscard]] __device__ __forceinline__ int2 luma() const {
    return {tile_x * kCellSize - kCellSize / 2 + half * kPatch, tile_y * kCellSize - kCellSize / 2};
  }
  [[nodiscard]] __device__ __forceinline__ int2 chroma() const {
    return {tile_x * kChromaCellSize - kChromaCellSize / 2, tile_y * kChromaCellSize - kChromaCellSize / 2};
  }
};

struct Task {
  Displacement moved;
  std::uint8_t tile;
  std::uint8_t corners;
};

// Of the weighted predictions: a column for each thread of the block.
template <class Filter>
struct TileSums {
  int at[Filter::kCell][kPatch][kThreads];

  __device__ __forceinline__ void clear() {
#pragma unroll
    for (int i = 0; i < Filter::kCell * kPatch; ++i) at[i / kPatch][i % kPatch][threadIdx.x] = 0;
  }

  // `left` is the first column's place in the tile, and sample(x, y) the prediction.
  template <class Samples>
  __device__ __forceinline__ void add(const Task& task, int left, const Samples& sample) {
#pragma unroll
    for (int y = 0; y < Filter::kCell; ++y) {
#pragma unroll
      for (int x = 0; x < kPatch; ++x) {
        const int first = corner_weights<Filter>(task.corners, left + x, 0);
        const int weight = first + y * (corner_weights<Filter>(task.corners, left + x, 1) - first);
        atomicAdd(&at[y][x][2 * task.tile + threadIdx.x % 2], weight * sample(x, y));
      }
    }
  }

  // Pairs of samples lie wholly inside the plane, or outside it.
  __device__ __forceinline__ void store(const SamplePlane& out, int2 corner) const {
#pragma unroll
    for (int y = 0; y < Filter::kCell; ++y) {
      const auto sample = [&](int x) { return rounding_shift(at[y][x][threadIdx.x], kOverlapBits<Filter>); };
      if (corner.y + y < 0 || corner.y + y >= out.height) continue;
      auto* const row =
          reinterpret_cast<unsigned*>(out.samples + row_offset(corner.y + y, out.width) + corner.x);
#pragma unroll
      for (int x = 0; x < kPatch; x += 2) {
        if (corner.x + x >= 0 && corner.x + x < out.width) row[x / 2] = pair_of(sample(x), sample(x + 1));
      }
    }
  }
};

// Loads and multiplies samples in aligned pairs.
__device__ __forceinline__ void add_luma(const SamplePlane& plane, const HalfTile& place, const Task& task,
                                         TileSums<LumaFilter>& sums) {
  constexpr int kSpan = kCellSize + LumaFilter::kTaps - 1;
  const int first = place.luma().x + first_tap_of<LumaFilter>(task.moved.x);
  const int top = place.luma().y + first_tap_of<LumaFilter>(task.moved.y);
  const int even = first & ~1;
  const PackedTaps across(fraction_of<LumaFilter>(task.moved.x));
  int filtered[kSpan][kPatch];
  const auto filter_rows = [&](const auto& pair_at) {
#pragma unroll
    for (int y = 0; y < kSpan; ++y) {
      const auto* row = reinterpret_cast<const unsigned*>(plane.clamped_row(top + y));
      unsigned pairs[kRowPairs];
#pragma unroll
      for (int i = 0; i < kRowPairs; ++i) pairs[i] = pair_at(row, i);
      filter_row(pairs, first & 1, across, filtered[y]);
    }
  };
  if (even >= 0 && even + 2 * kRowPairs <= plane.width) {
    filter_rows([&](const unsigned* row, int i) { return __ldg(row + even / 2 + i); });
  } else {
    filter_rows([&](const unsigned* row, int i) { return ClampedPair(even + 2 * i, plane.width).load(row); });
  }
  const PackedTaps down(fraction_of<LumaFilter>(task.moved.y));
  sums.add(task, place.half * kPatch, [&](int x, int y) {
    return clamped(filter_column(filtered + y, x, down, kHalfTap) >> LumaFilter::kTapBits, 0, kSampleMax);
  });
}

__global__ void __launch_bounds__(kThreads, 4)
    compensate_kernel(const __grid_constant__ CompensateArgs args) {
  __shared__ TileSums<LumaFilter> luma;
  __shared__ TileSums<ChromaFilter> chroma;
  __shared__ Task tasks[4 * kTiles];
  __shared__ int task_count;
  const auto picture = static_cast<int>(blockIdx.y);
  const bool l1_side = blockIdx.x % 2 != 0;
  const HalfTile own(args, threadIdx.x / 2);
  task_count = 0;
  luma.clear();
  chroma.clear();
  __syncthreads();
  if (own.half == 0 && own.tile_y < tiles_of(args.l0).height) {
    for_each_displacement(
        args, picture, l1_side, own.tile_x, own.tile_y, [&](const Displacement& moved, unsigned corners) {
          tasks[atomicAdd(&task_count, 1)] = {moved, static_cast<std::uint8_t>(threadIdx.x / 2),
                                              static_cast<std::uint8_t>(corners)};
        });
  }
  __syncthreads();
  for (int next = threadIdx.x / 2; next < task_count; next += kTiles) {
    const Task task = tasks[next];
    const HalfTile place(args, task.tile);
    PictureView reference = args.l0;
    if (task.moved.in_l1) reference.samples = args.l1.samples;
    add_luma(plane_of(reference, picture, 0), place, task, luma);
    const Patch patch = predict_patch<ChromaFilter>(plane_of(reference, picture, 1 + place.half),
                                                    place.chroma().x, place.chroma().y, task.moved);
    chroma.add(task, 0, [&](int x, int y) { return patch.at[y][x]; });
  }
  __syncthreads();
  PictureView out = args.from_l0;
  if (l1_side) out.samples = args.from_l1.samples;
  luma.store(plane_of(out, picture, 0), own.luma());
  chroma.store(plane_of(out, picture, 1 + own.half), own.chroma());
}

void compensate(Queue& queue, const CompensateArgs& args) {
  launch(queue, compensate_kernel,
         {dim3(2 * ceil_div(tiles_of(args.l0).size(), kTiles), args.count), kThreads}, args);
}

}  // namespace

void install_motion_compensation(KernelTable& table) { table.motion.compensate = compensate; }

}  // namespace nvc::cuda
