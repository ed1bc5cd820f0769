#include "kernels/cuda/block_sum.cuh"
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/unaligned_rows.cuh"
#include "kernels/search/rd_refinement.h"

namespace nvc::cuda {
namespace {

// A thread block takes one node.
template <int kThreads>
struct BlockTeam {
  static constexpr int kLanes = kThreads;
  static __device__ int lane() { return static_cast<int>(threadIdx.x); }
  static __device__ int sum(int value) { return sum_in_block<kThreads>(value); }
};

// PatchError on whole words. It has the opposite sign, so that a shift and an addition make one instruction.
class WordError : public PatchError {
 public:
  __device__ __forceinline__ void load_source(const SearchPlanes& planes, int x, int y) {
    const UnalignedRows source(planes.origin(0, SearchRole::kSource) + planes.window(x, y), planes.stride());
#pragma unroll
    for (int i = 0; i < kPatch * kPatch; ++i)
      error_.at[i / kPatch][i % kPatch] =
          -8 * static_cast<int>(source.four(i / kPatch) >> i % kPatch * 8 & 0xFF);
  }

  __device__ __forceinline__ void subtract(const SearchPlanes& planes, int x, int y, const MotionCell& cell,
                                           unsigned corners) {
    const UnalignedRows first(PredictionWindows(planes, 0, cell, false).at(planes, x, y), planes.stride());
    const UnalignedRows second(PredictionWindows(planes, 0, cell, true).at(planes, x, y), planes.stride());
    // The weights are bilinear, so three differences give them all. Each stands in both halves of a word.
    const auto weight = [&](int across, int down) {
      return 0x10001U * corner_weights<LumaFilter>(corners, (x + kCellSize / 2) % kCellSize + across,
                                                   (y + kCellSize / 2) % kCellSize + down);
    };
    const unsigned per_column = weight(1, 0) - weight(0, 0);
    const unsigned per_row = weight(0, 1) - weight(0, 0);
    const unsigned twist = weight(1, 1) - weight(0, 1) - per_column;
#pragma unroll
    for (int row = 0; row < kPatch; ++row) {
#pragma unroll
      for (int column = 0; column < kPatch; ++column) {
        const unsigned pairs = __byte_perm(first.four(row), second.four(row), column < 2 ? 0x5140 : 0x7362);
        const unsigned weights = weight(0, 0) + row * per_row + column * (per_column + row * twist);
        error_.at[row][column] += static_cast<int>(column % 2 == 0 ? __dp2a_lo(weights, pairs, 32U)
                                                                   : __dp2a_hi(weights, pairs, 32U)) >>
                                  6;
      }
    }
  }
};

// A thread takes one or two of a node's 16, 36, 100 or 324 patches. Each warp repeats the decisions.
template <int kSize>
using NodeTeam = BlockTeam<kSize == 8   ? 6 * kWarp
                           : kSize == 4 ? 4 * kWarp
                                        : kWarp>;

// With these bounds, all nodes of a 1080p picture but the smallest run at once.
template <int kSize>
__global__ void __launch_bounds__(NodeTeam<kSize>::kLanes, 16 * kWarp / NodeTeam<kSize>::kLanes)
    rd_refine_kernel(const __grid_constant__ RdRefineArgs args) {
  rd_refine_node<WordError, NodeTeam<kSize>, kSize>(args, static_cast<int>(blockIdx.x),
                                                    static_cast<int>(blockIdx.y));
}

void rd_refine(Queue& queue, const RdRefineArgs& args) {
  with_node_size(args.size, [&](auto size) {
    constexpr int kSize = decltype(size)::value;
    launch(queue, rd_refine_kernel<kSize>,
           {dim3(args.nodes().width, args.nodes().height), NodeTeam<kSize>::kLanes}, args);
  });
}

// A thread block takes a root, and a thread a cell. A node is a leaf if no cell differs from its first.
__global__ void update_tree_kernel(const __grid_constant__ RdRefineArgs args) {
  __shared__ unsigned split_sizes[kRootCells][kRootCells];  // of the nodes that start at each cell
  const TreeField& field = args.field;
  const auto x = static_cast<int>(blockIdx.x * kRootCells + threadIdx.x);
  const auto y = static_cast<int>(blockIdx.y * kRootCells + threadIdx.y);
  const auto splits_at = [&](int size) { return &split_sizes[threadIdx.y & -size][threadIdx.x & -size]; };
  *splits_at(1) = 0;
  if (__syncthreads_or(field.contains(x, y) && apply_choice(args, x, y)) == 0) return;
  for (int size = 2; size <= kRootCells && field.contains(x, y); size *= 2) {
    if (field.key(x, y) != field.key(x & -size, y & -size)) atomicOr(splits_at(size), size);
  }
  __syncthreads();
  int size = kRootCells;
  while ((*splits_at(size) & size) != 0) size /= 2;
  if (field.contains(x, y)) field.leaf_sizes[field.index(x, y)] = static_cast<std::uint8_t>(size);
}

void update_tree(Queue& queue, const RdRefineArgs& args) {
  launch(queue, update_tree_kernel,
         {dim3(args.roots().width, args.roots().height), dim3(kRootCells, kRootCells)}, args);
}

}  // namespace

void install_rd_refinement(KernelTable& table) {
  table.search.rd_refine = rd_refine;
  table.search.update_tree = update_tree;
}

}  // namespace nvc::cuda
