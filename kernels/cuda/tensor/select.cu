// Indexing symbols and listing the kept ones, in one pass. Each block packs a chunk in shared memory, and
// finds its place in the list by looking back over what the blocks before it have published.
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/tensor/map_operands.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kRuns = 2;
constexpr int kThreads = SelectArgs::kChunk / (kRuns * kRun);

// A block's word of the scratch is zero, then its own count, then the count up to its end.
constexpr std::uint64_t kOwn = 1ULL << 32;
constexpr std::uint64_t kRunning = 2ULL << 32;

// Called by one warp. Blocks start in order, so those that it waits for are running.
__device__ __forceinline__ unsigned count_before(volatile std::uint64_t* words, unsigned own) {
  const int lane = threadIdx.x;
  if (lane == 0) words[blockIdx.x] = kOwn | own;
  unsigned before = 0;
  unsigned complete = 0;
  for (int block = static_cast<int>(blockIdx.x) - 1 - lane; complete == 0; block -= kWarp) {
    std::uint64_t word = block < 0 ? kRunning : 0;
    while (word == 0) word = words[block];
    complete = __ballot_sync(kAllLanes, word >= kRunning);
    before += __reduce_add_sync(kAllLanes,
                                complete == 0 || lane < __ffs(complete) ? static_cast<unsigned>(word) : 0);
  }
  if (lane == 0) words[blockIdx.x] = kRunning | (before + own);
  return before;
}

__global__ void __launch_bounds__(kThreads, 3) select_kernel(const __grid_constant__ SelectArgs args) {
  using Scan = cub::BlockScan<unsigned, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  __shared__ std::int16_t packed[SelectArgs::kChunk];
  __shared__ unsigned earlier;
  const auto first_of = [&](int run) {
    return static_cast<int>(blockIdx.x * SelectArgs::kChunk + (run * kThreads + threadIdx.x) * kRun);
  };
  const MapParameters parameters = share_parameters<MapOp::kIndexSymbols>(args.parameters);

  unsigned pairs[kRuns][kRun / 2];
  unsigned flags[kRuns];
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    float inputs[2][kRun] = {};
    float outputs[2][kRun];
    const int length = clamped(args.size - first_of(run), 0, kRun);
    if (length > 0) load_inputs(args.inputs, Cursors<2>(args.inputs, first_of(run)), length, inputs);
    apply_to_runs<MapOp::kIndexSymbols>(inputs, outputs, parameters);
    flags[run] = 0;
#pragma unroll
    for (int i = 0; i < kRun; ++i) flags[run] |= outputs[1][i] != 0 ? 1U << i : 0;
    flags[run] &= (1U << length) - 1;
#pragma unroll
    for (int i = 0; i < kRun / 2; ++i)
      pairs[run][i] =
          __byte_perm(round_to_int(outputs[0][2 * i]), round_to_int(outputs[0][2 * i + 1]), 0x5410);
  }

  // One scan serves both runs, in the halves of a word.
  unsigned places;
  unsigned totals;
  Scan(storage).ExclusiveSum(__popc(flags[0]) | __popc(flags[1]) << 16, places, totals);
  const unsigned total = (totals & 0xFFFF) + (totals >> 16);
  if (threadIdx.x < kWarp) {
    const unsigned before = count_before(args.scratch, total);
    if (threadIdx.x == 0) earlier = before;
  }
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    unsigned next = run == 0 ? places & 0xFFFF : (totals & 0xFFFF) + (places >> 16);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if ((flags[run] >> i & 1) != 0)
        packed[next++] = static_cast<std::int16_t>(pairs[run][i / 2] >> (i % 2 * 16));
    }
  }
  __syncthreads();
  std::int16_t* to = args.kept + earlier;
#pragma unroll
  for (unsigned i = 0; i < kRuns * kRun; ++i) {
    if (const unsigned at = i * kThreads + threadIdx.x; at < total) to[at] = packed[at];
  }
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *args.count = static_cast<int>(earlier + total);
}

void select(Queue& queue, const SelectArgs& args) {
  queue.zero(args.scratch, sizeof *args.scratch * args.chunks());
  launch(queue, select_kernel, {dim3(args.chunks()), kThreads}, args);
}

}  // namespace

void install_select(KernelTable& table) { table.tensor.select = select; }

}  // namespace nvc::ops::cuda
