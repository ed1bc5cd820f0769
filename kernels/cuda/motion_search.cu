#include "kernels/cuda/block_sum.cuh"
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/motion_refinement.h"

namespace nvc::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kWarps = kThreads / kWarp;

// Grids are a warp wide and kWarps high, with a layer for each picture or plane.
LaunchShape raster_shape(int columns, int rows, int layers) {
  return {dim3(ceil_div(columns, kWarp), ceil_div(rows, kWarps), layers), dim3(kWarp, kWarps)};
}

__device__ int raster_column() { return static_cast<int>(blockIdx.x * kWarp + threadIdx.x); }
__device__ int raster_row() { return static_cast<int>(blockIdx.y * kWarps + threadIdx.y); }

__device__ PlanePlace layer_place(int layer, int roles, int x, int y) {
  return {layer / roles, static_cast<SearchRole>(layer % roles), x, y};
}

// The four bytes at any address, from the two aligned words around them.
__device__ unsigned load_four(const std::uint8_t* bytes) {
  const auto skipped = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(bytes) % 4);
  const auto* const words = reinterpret_cast<const unsigned*>(bytes - skipped);
  return __funnelshift_r(__ldg(words), __ldg(words + 1), 8 * skipped);
}

__global__ void shrink_kernel(const __grid_constant__ ShrinkArgs args) {
  const PlanePlace place =
      layer_place(static_cast<int>(blockIdx.z), kSearchRoles, raster_column() * kPatch - kSearchBorder,
                  raster_row() - kSearchBorder);
  if (place.y < args.smaller.height + kSearchBorder) {
    shrink_run(args, place, minimum(place.x + kPatch, args.smaller.width + kSearchBorder));
  }
}

void shrink(Queue& queue, const ShrinkArgs& args) {
  const int columns = args.smaller.stride() / kPatch;
  launch(queue, shrink_kernel, raster_shape(columns, args.smaller.rows(), args.batch.count * kSearchRoles),
         args);
}

struct WarpMatcher {
  static constexpr int kLanes = kWarp;
  static __device__ int lane() { return static_cast<int>(threadIdx.x); }
  static __device__ int least(int value) { return __reduce_min_sync(kAllLanes, value); }
  static __device__ int absolute_difference(const std::uint8_t* a, const std::uint8_t* b, int stride) {
    unsigned sum = 0;
#pragma unroll
    for (int y = 0; y < kProposalBlock; ++y, a += stride, b += stride) {
      sum += __vsadu4(load_four(a), load_four(b)) + __vsadu4(load_four(a + 4), load_four(b + 4));
    }
    return static_cast<int>(sum);
  }
};

__global__ void __launch_bounds__(kThreads) propose_kernel(const __grid_constant__ ProposeArgs args) {
  const PlanePlace block =
      layer_place(static_cast<int>(blockIdx.z), 2, static_cast<int>(blockIdx.x), raster_row());
  if (block.y < proposals_along(args.planes.height) && searches(args.batch, block.picture, block.role)) {
    BlockMatch<WarpMatcher>(args, block).run();
  }
}

void propose(Queue& queue, const ProposeArgs& args) {
  launch(queue, propose_kernel,
         raster_shape(proposals_along(args.planes.width) * kWarp, proposals_along(args.planes.height),
                      args.batch.count * 2),
         args);
}

__global__ void inherit_kernel(const __grid_constant__ InheritArgs args) {
  const BlockPlace block{static_cast<int>(blockIdx.z), raster_column(), raster_row()};
  if (block.column < args.blocks.columns && block.row < args.blocks.rows) inherit_block(args, block);
}

void inherit(Queue& queue, const InheritArgs& args) {
  launch(queue, inherit_kernel, raster_shape(args.blocks.columns, args.blocks.rows, args.batch.count), args);
}

// Adds four unsigned bytes times four signed ones.
__device__ int add_products(unsigned samples, unsigned signs, int sum) {
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(samples), "r"(signs));
  return sum;
}

// Adds the transform across of a patch's bytes.
__device__ __forceinline__ void add_transformed_rows(const std::uint8_t* bytes, int stride, Patch& patch) {
  constexpr unsigned kHadamard[kPatch] = {0x01010101, 0xFFFF0101, 0xFF01FF01, 0x01FFFF01};
  __builtin_assume(stride % 4 == 0);
#pragma unroll
  for (int y = 0; y < kPatch; ++y) {
    const unsigned row = load_four(bytes + y * stride);
#pragma unroll
    for (int x = 0; x < kPatch; ++x) patch.at[y][x] = add_products(row, kHadamard[x], patch.at[y][x]);
  }
}

// The threads that share a block. They all make the same decisions, and each measures a few patches.
template <int kBlockSize>
struct Team {
  static constexpr int kPatchesAcross = kBlockSize / kPatch;
  static constexpr int kPatchesEach = kBlockSize >= 32 ? 2 : 1;
  static constexpr int kLanes = kPatchesAcross * kPatchesAcross / kPatchesEach;
  static_assert(kLanes <= kWarp || kLanes == kThreads);

  // Every thread of a warp must call this, and of the thread block if that is the team.
  static __device__ int sum(int value) {
    if constexpr (kLanes < kWarp) {
      for (int distance = kLanes / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(kAllLanes, value, distance);
      return value;
    } else {
      return sum_in_block<kLanes>(value);
    }
  }
};

// One thread's share of a block.
template <class Team>
class Meter {
 public:
  __device__ __forceinline__ Meter(const RefineArgs& args, const BlockPlace& block, int lane)
      : planes_(args.planes),
        picture_(block.picture),
        x_(block.column * args.block_size + lane % Team::kPatchesAcross * kPatch),
        y_(block.row * args.block_size + lane / Team::kPatchesAcross * kPatch * Team::kPatchesEach),
        gain_(coefficient_gain(args.batch.settings(block.picture).step)) {
    const std::uint8_t* const source = planes_.origin(picture_, SearchRole::kSource) + planes_.window(x_, y_);
#pragma unroll
    for (int k = 0; k < Team::kPatchesEach; ++k) {
      add_transformed_rows(source + k * kPatch * planes_.stride(), planes_.stride(), source_[k]);
#pragma unroll
      for (int i = 0; i < kPatch * kPatch; ++i) source_[k].at[i / kPatch][i % kPatch] *= -2;
    }
  }

  [[nodiscard]] __device__ __forceinline__ int distortion(const MotionCell& cell) const {
    if (x_ >= planes_.width || y_ >= planes_.height) return 0;
    const std::uint8_t* const first = PredictionWindows(planes_, picture_, cell, false).at(planes_, x_, y_);
    const std::uint8_t* const second = PredictionWindows(planes_, picture_, cell, true).at(planes_, x_, y_);
    const int stride = planes_.stride();
    int sum = 0;
#pragma unroll
    for (int k = 0; k < Team::kPatchesEach; ++k) {
      Patch residual = source_[k];
      add_transformed_rows(first + k * kPatch * stride, stride, residual);
      add_transformed_rows(second + k * kPatch * stride, stride, residual);
      sum += transformed_rows_distortion(residual, gain_);
    }
    return sum;
  }

 private:
  const SearchPlanes& planes_;
  int picture_;
  int x_;
  int y_;
  float gain_;
  Patch source_[Team::kPatchesEach] = {};
};

template <class Team>
__global__ void __launch_bounds__(kThreads) refine_kernel(const __grid_constant__ RefineArgs args) {
  const auto lane = static_cast<int>(threadIdx.x % Team::kLanes);
  const auto row = static_cast<int>(blockIdx.y);
  const int column =
      checkerboard_column(args, static_cast<int>((blockIdx.x * kThreads + threadIdx.x) / Team::kLanes), row);
  const bool exists = column < args.blocks.columns;
  // A team past the edge stays for its warp's shuffles, but does nothing else.
  const BlockPlace block{static_cast<int>(blockIdx.z), minimum(column, args.blocks.columns - 1), row};
  BlockRefinement refinement(args, block);
  bool searching = exists && refinement.advance();
  if (__any_sync(kAllLanes, searching)) {
    const Meter<Team> meter(args, block, lane);
    do {
      const int distortion = Team::sum(searching ? meter.distortion(refinement.candidate()) : 0);
      if (searching) {
        refinement.judge(distortion);
        searching = refinement.advance();
      }
    } while (__any_sync(kAllLanes, searching));
  }
  // The whole team must have read the block before it changes.
  if constexpr (Team::kLanes > kWarp) {
    __syncthreads();
  } else {
    __syncwarp();
  }
  if (exists && lane == 0) refinement.store();
}

template <int kBlockSize>
void refine_blocks(Queue& queue, const RefineArgs& args) {
  const int threads_across = ceil_div(args.blocks.columns, 2) * Team<kBlockSize>::kLanes;
  launch(queue, refine_kernel<Team<kBlockSize>>,
         {dim3(ceil_div(threads_across, kThreads), args.blocks.rows, args.batch.count), dim3(kThreads)},
         args);
}

void refine(Queue& queue, const RefineArgs& args) {
  if (args.block_size == 64) refine_blocks<64>(queue, args);
  if (args.block_size == 32) refine_blocks<32>(queue, args);
  if (args.block_size == 16) refine_blocks<16>(queue, args);
  if (args.block_size == 8) refine_blocks<8>(queue, args);
}

}  // namespace

void install_motion_search(KernelTable& table) {
  table.motion.shrink = shrink;
  table.motion.propose = propose;
  table.motion.inherit = inherit;
  table.motion.refine = refine;
}

}  // namespace nvc::cuda
