#include "kernels/cuda/block_sum.cuh"
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/unaligned_rows.cuh"
#include "kernels/search/refinement.h"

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

template <int kTeam>
struct Matcher {
  static constexpr int kLanes = kTeam;
  static __device__ int lane() { return static_cast<int>(threadIdx.x % kTeam); }
  static __device__ int least(int value) {
    return __reduce_min_sync(kAllLanes >> (kWarp - kTeam) << (threadIdx.x - lane()), value);
  }
  static __device__ int absolute_difference(const std::uint8_t* a, const std::uint8_t* b, int stride) {
    const UnalignedRows first(a, stride);
    const UnalignedRows second(b, stride);
    unsigned sum = 0;
#pragma unroll
    for (int y = 0; y < kProposalBlock; ++y) {
      const uint2 own = first.eight(y);
      const uint2 other = second.eight(y);
      sum += __vsadu4(own.x, other.x) + __vsadu4(own.y, other.y);
    }
    return static_cast<int>(sum);
  }
};

template <int kTeam>
__global__ void __launch_bounds__(kThreads) propose_kernel(const __grid_constant__ ProposeArgs args) {
  const PlanePlace block =
      layer_place(static_cast<int>(blockIdx.z), 2, raster_column() / kTeam, raster_row());
  if (block.x < proposals_along(args.planes.width) && block.y < proposals_along(args.planes.height) &&
      searches(args.batch, block.picture, block.role)) {
    BlockMatch<Matcher<kTeam>>(args, block).run();
  }
}

template <int kTeam>
void propose_in_teams(Queue& queue, const ProposeArgs& args) {
  launch(queue, propose_kernel<kTeam>,
         raster_shape(proposals_along(args.planes.width) * kTeam, proposals_along(args.planes.height),
                      args.batch.count * 2),
         args);
}

// A radius of 1 has only ten candidates.
void propose(Queue& queue, const ProposeArgs& args) {
  args.radius > 1 ? propose_in_teams<kWarp>(queue, args) : propose_in_teams<kWarp / 2>(queue, args);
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

// A thread measures two patches side by side.
constexpr int kPairWidth = 2 * kPatch;

// Adds the transform across of their bytes.
__device__ __forceinline__ void add_transformed_rows(const UnalignedRows& rows, Patch (&pair)[2]) {
  constexpr unsigned kHadamard[kPatch] = {0x01010101, 0xFFFF0101, 0xFF01FF01, 0x01FFFF01};
#pragma unroll
  for (int y = 0; y < kPatch; ++y) {
#pragma unroll
    for (int i = 0; i < kPairWidth; ++i) {
      int& sum = pair[i / kPatch].at[y][i % kPatch];
      sum = add_products(rows.four(y, i / kPatch), kHadamard[i % kPatch], sum);
    }
  }
}

// One thread's share of a block. The threads of a block's team all make the same decisions.
template <int kBlockSize>
class Meter {
 public:
  static constexpr int kPairsAcross = kBlockSize / kPairWidth;
  static constexpr int kTeam = kPairsAcross * kBlockSize / kPatch;
  static_assert(kTeam <= kWarp || kTeam == kThreads);

  __device__ __forceinline__ Meter(const RefineArgs& args, const BlockPlace& block, bool exists)
      : planes_(args.planes),
        derived_(args.derived),
        picture_(block.picture),
        first_byte_(planes_.first_byte(picture_)),
        x_(block.column * kBlockSize + threadIdx.x % kPairsAcross * kPairWidth),
        y_(block.row * kBlockSize + threadIdx.x % kTeam / kPairsAcross * kPatch),
        inside_(exists && x_ < planes_.width && y_ < planes_.height),
        cost_(args.batch.settings(block.picture).step, 2) {
    add_transformed_rows(rows_at(planes_.origin_offset(SearchRole::kSource) + planes_.window(x_, y_)),
                         source_);
#pragma unroll
    for (int i = 0; i < kPairWidth * kPatch; ++i) source_[i % 2].at[i / kPairWidth][i / 2 % kPatch] *= -2;
  }

  static __device__ __forceinline__ bool any(bool condition) {
    return kTeam < kWarp ? __any_sync(kAllLanes, condition) != 0 : condition;
  }

  [[nodiscard]] __device__ __forceinline__ int distortion(MotionKey key, bool wanted) const {
    int sum = 0;
    if (wanted && inside_) {
      Patch residual[2] = {source_[0], source_[1]};
      const MotionCell own = derived_.resolved(cell_of(key), cell_index(planes_, x_, y_));
#pragma unroll
      for (const bool l1_side : {false, true}) {
        add_transformed_rows(
            rows_at(PredictionWindows(planes_, picture_, own, l1_side).offset(planes_, x_, y_)), residual);
      }
      sum = transformed_rows_distortion(residual[0], cost_) + transformed_rows_distortion(residual[1], cost_);
    }
    if constexpr (kTeam < kWarp) {
#pragma unroll
      for (int distance = kTeam / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(kAllLanes, sum, distance);
      return sum;
    } else {
      return sum_in_block<kTeam>(sum);
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ UnalignedRows rows_at(unsigned offset) const {
    return {first_byte_ + offset, static_cast<unsigned>(planes_.stride())};
  }

  const SearchPlanes& planes_;
  const DerivedFields& derived_;
  int picture_;
  const std::uint8_t* first_byte_;
  int x_;
  int y_;
  bool inside_;
  ColumnCost cost_;
  Patch source_[2] = {};
};

template <int kBlockSize>
__global__ void __launch_bounds__(kThreads, 4) refine_kernel(const __grid_constant__ RefineArgs args) {
  constexpr int kTeam = Meter<kBlockSize>::kTeam;
  const auto row = static_cast<int>(blockIdx.y);
  const int column =
      checkerboard_column(args, static_cast<int>((blockIdx.x * kThreads + threadIdx.x) / kTeam), row);
  const bool exists = column < args.blocks.columns;
  // A team past the edge stays for its warp's shuffles, but stores nothing.
  const BlockPlace block{static_cast<int>(blockIdx.z), minimum(column, args.blocks.columns - 1), row};
  BlockRefinement refinement(args, block);
  if (Meter<kBlockSize>::any(exists && refinement.is_open()))
    refinement.run(Meter<kBlockSize>(args, block, exists));
  // The whole team must have read the block before it changes.
  if constexpr (kTeam > kWarp) {
    __syncthreads();
  } else {
    __syncwarp();
  }
  if (exists && threadIdx.x % kTeam == 0) refinement.store();
}

template <int kBlockSize>
void refine_blocks(Queue& queue, const RefineArgs& args) {
  const int threads_across = ceil_div(args.blocks.columns, 2) * Meter<kBlockSize>::kTeam;
  launch(queue, refine_kernel<kBlockSize>,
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
  table.search.shrink = shrink;
  table.search.propose = propose;
  table.search.inherit = inherit;
  table.search.refine = refine;
}

}  // namespace nvc::cuda
