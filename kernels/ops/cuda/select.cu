// Keeping flagged values in order: one kernel counts each chunk, and the next packs it in shared memory.
#include <cub/block/block_scan.cuh>

#include "kernels/ops/cuda/runs.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kPerThread = 16;
constexpr int kThreads = SelectArgs::kChunk / kPerThread;
using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

__device__ __forceinline__ int first_of_thread() {
  return blockIdx.x * SelectArgs::kChunk + threadIdx.x * kPerThread;
}

// Bit i is set if this thread keeps its value i.
__device__ __forceinline__ unsigned kept_bits(const SelectArgs& args) {
  const int first = first_of_thread();
  if (first >= args.size) return 0;
  unsigned words[4];
  load_words<4>(words, args.keep + first);
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) bits |= (words[i] & 0x01010101) * 0x01020408 >> 24 << (4 * i);
  return bits & ((1U << minimum(kPerThread, args.size - first)) - 1);
}

__global__ void __launch_bounds__(kThreads) count_kernel(const SelectArgs args) {
  __shared__ Scan::TempStorage storage;
  int before;
  int total;
  Scan(storage).ExclusiveSum(__popc(kept_bits(args)), before, total);
  if (threadIdx.x == 0) args.counts[blockIdx.x] = total;
}

__global__ void __launch_bounds__(kThreads) select_kernel(const SelectArgs args) {
  __shared__ Scan::TempStorage storage[2];
  __shared__ std::int16_t packed[SelectArgs::kChunk];
  unsigned pairs[kPerThread / 2];
  if (first_of_thread() < args.size) load_words<kPerThread / 2>(pairs, args.values + first_of_thread());
  const unsigned bits = kept_bits(args);
  int share = 0;
  for (unsigned chunk = threadIdx.x; chunk < blockIdx.x; chunk += kThreads) share += args.counts[chunk];
  int earlier;
  Scan(storage[0]).ExclusiveSum(share, share, earlier);
  int next;
  int total;
  Scan(storage[1]).ExclusiveSum(__popc(bits), next, total);
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if ((bits >> i & 1) != 0) packed[next++] = static_cast<std::int16_t>(pairs[i / 2] >> (i % 2 * 16));
  }
  __syncthreads();
  for (int i = threadIdx.x; i < total; i += kThreads) args.kept[earlier + i] = packed[i];
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) args.counts[gridDim.x] = earlier + total;
}

void select(Queue& queue, const SelectArgs& args) {
  launch(queue, count_kernel, {dim3(args.chunks()), kThreads}, args);
  launch(queue, select_kernel, {dim3(args.chunks()), kThreads}, args);
}

}  // namespace

void install_select(OpTable& table) { table.map.select = select; }

}  // namespace nvc::ops::cuda
