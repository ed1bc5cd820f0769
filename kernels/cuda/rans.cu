// rANS with a warp to each lane. The warp looks up 32 symbols' tables at once, then all its threads follow
// the one serial state, so the chain from symbol to symbol waits for no memory.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"

namespace nvc::cuda {
namespace {

constexpr int kListThreads = 256;
constexpr int kLevelsPerThread = kListChunk / kListThreads;
static_assert(kLevelsPerThread == sizeof(uint4));

// Bit i is set if this thread's symbol i is coded.
__device__ __forceinline__ unsigned coded_bits(const SymbolPass& pass, unsigned first) {
  if (first >= pass.size) return 0;
  const uint4 levels = *reinterpret_cast<const uint4*>(pass.levels + first);
  const unsigned words[4] = {levels.x, levels.y, levels.z, levels.w};
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < kLevelsPerThread; ++i) bits |= ((words[i / 4] >> (i % 4 * 8) & 0xFF) != kSkipped) << i;
  return bits;
}

struct BlockSum {
  unsigned before;  // over the threads below this one
  unsigned total;
};

__device__ __forceinline__ BlockSum sum_over_block(unsigned value) {
  __shared__ unsigned warp_totals[kListThreads / kWarp];
  unsigned running = value;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const unsigned below = __shfl_up_sync(kAllLanes, running, distance);
    if (threadIdx.x % kWarp >= distance) running += below;
  }
  if (threadIdx.x % kWarp == kWarp - 1) warp_totals[threadIdx.x / kWarp] = running;
  __syncthreads();
  BlockSum sum{running - value, 0};
#pragma unroll
  for (int warp = 0; warp < kListThreads / kWarp; ++warp) {
    if (warp < threadIdx.x / kWarp) sum.before += warp_totals[warp];
    sum.total += warp_totals[warp];
  }
  __syncthreads();
  return sum;
}

// The sum of the values that belong to earlier thread blocks.
__device__ __forceinline__ unsigned sum_of_earlier(const std::uint32_t* values) {
  unsigned sum = 0;
  for (unsigned i = threadIdx.x; i < blockIdx.x; i += kListThreads) sum += values[i];
  return sum_over_block(sum).total;
}

__global__ void count_kernel(const SymbolPass pass, std::uint32_t* counts) {
  const unsigned first = blockIdx.x * kListChunk + threadIdx.x * kLevelsPerThread;
  const BlockSum sum = sum_over_block(__popc(coded_bits(pass, first)));
  if (threadIdx.x == 0) counts[blockIdx.x] = sum.total;
}

__global__ void list_kernel(const SymbolPass pass, const std::uint32_t* counts) {
  const unsigned first = blockIdx.x * kListChunk + threadIdx.x * kLevelsPerThread;
  unsigned bits = coded_bits(pass, first);
  const unsigned earlier = sum_of_earlier(counts);
  const BlockSum sum = sum_over_block(__popc(bits));
  for (unsigned next = earlier + sum.before; bits != 0; bits &= bits - 1)
    pass.coded[next++] = first + __ffs(bits) - 1;
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *pass.coded_count = earlier + sum.total;
}

// Walks a lane's share of a pass 32 symbols at a time, with each dependent load one batch ahead of its use.
template <bool kEncoding>
class ShareWalker {
 public:
  struct Symbol {
    std::uint32_t at = 0;
    int level = 0;
    int value = 0;
  };

  __device__ ShareWalker(const SymbolPass& pass, int lanes)
      : pass_(pass),
        first_(pass.share_start(blockIdx.x, lanes)),
        count_(pass.share_start(blockIdx.x + 1, lanes) - first_) {
    next_ = symbol_at(address(0));
    address_after_ = address(kWarp);
  }

  [[nodiscard]] __device__ int count() const { return count_; }

  // This thread's symbol of the batch that follows `done` symbols. Past the end it is the share's last.
  __device__ Symbol advance(int done) {
    const Symbol symbol = next_;
    next_ = symbol_at(address_after_);
    address_after_ = address(done + 2 * kWarp);
    return symbol;
  }

 private:
  [[nodiscard]] __device__ std::uint32_t address(int done) const {
    const int index = minimum<int>(done + threadIdx.x, count_ - 1);
    return count_ == 0 ? 0 : pass_.coded[first_ + (kEncoding ? count_ - 1 - index : index)];
  }
  [[nodiscard]] __device__ Symbol symbol_at(std::uint32_t at) const {
    return {at, pass_.levels[at], kEncoding ? pass_.symbols[at] : 0};
  }

  const SymbolPass& pass_;
  std::uint32_t first_;
  int count_;
  Symbol next_;
  std::uint32_t address_after_;
};

// An entry that changes no state, for the threads past a share's end.
constexpr std::uint32_t kCertain = kFrequencyTotal;

__global__ void __launch_bounds__(kWarp) encode_kernel(const __grid_constant__ RansEncodeArgs args) {
  constexpr std::uint32_t kNoEscape = ~0U;
  __shared__ uint4 batch[kWarp];
  RansEncoder encoder(args.scratch_end(blockIdx.x), threadIdx.x == 0);
  for (int index = args.pass_count - 1; index >= 0; --index) {
    ShareWalker<true> walker(args.passes[index], args.lanes);
    for (int done = 0; done < walker.count(); done += kWarp) {
      const auto symbol = walker.advance(done);
      const FrequencyTable table = args.tables[symbol.level];
      const std::uint32_t rank = rank_of(symbol.value);
      const std::uint32_t entry = minimum(rank, table.escape);
      const bool real = done + threadIdx.x < walker.count();
      const RansRange own =
          real ? RansRange::of(table.bounds[entry], table.bounds[entry + 1]) : RansRange::of(0, kCertain);
      batch[threadIdx.x] = make_uint4(own.start, own.frequency, own.reciprocal,
                                      real && entry == table.escape ? rank - entry : kNoEscape);
      __syncwarp();
      uint4 next = batch[0];
#pragma unroll 8
      for (int i = 0; i < kWarp; ++i) {
        const uint4 range = next;
        next = batch[(i + 1) % kWarp];
        if (range.w != kNoEscape) encoder.put_escape(range.w);
        encoder.put({range.x, range.y, range.z});
      }
      __syncwarp();
    }
  }
  const std::uint8_t* first = encoder.finish();
  if (threadIdx.x == 0)
    args.lengths[blockIdx.x] = static_cast<std::uint32_t>(args.scratch_end(blockIdx.x) - first);
}

__global__ void join_lanes_kernel(const __grid_constant__ RansEncodeArgs args) {
  std::uint8_t* to = args.payload + sum_of_earlier(args.lengths);
  const std::uint32_t length = args.lengths[blockIdx.x];
  const std::uint8_t* from = args.scratch_end(blockIdx.x) - length;
  for (std::uint32_t i = threadIdx.x; i < length; i += kListThreads) to[i] = from[i];
}

// The warp searches the table 32 entries at a time.
__device__ __forceinline__ int decode_nonzero(RansDecoder& decoder, const FrequencyTable& table) {
  for (std::uint32_t first = 1;; first += kWarp) {
    const std::uint32_t own = minimum(first + threadIdx.x, table.escape);
    const std::uint32_t start = table.bounds[own];
    const std::uint32_t end = table.bounds[own + 1];
    const unsigned past = __ballot_sync(kAllLanes, decoder.slot() < end);
    if (past == 0) continue;
    const int finder = __ffs(past) - 1;
    decoder.take(__shfl_sync(kAllLanes, start, finder), __shfl_sync(kAllLanes, end, finder));
    const std::uint32_t entry = first + finder;
    return symbol_of(entry == table.escape ? entry + decoder.take_escape() : entry);
  }
}

__global__ void __launch_bounds__(kWarp) decode_kernel(const __grid_constant__ RansDecodeArgs args) {
  __shared__ uint4 batch[kWarp];
  RansDecoder decoder(args.payload, args.lanes[blockIdx.x]);
  ShareWalker<false> walker(args.pass, args.lane_count);
  for (int done = 0; done < walker.count(); done += kWarp) {
    const auto symbol = walker.advance(done);
    const FrequencyTable table = args.tables[symbol.level];
    const bool real = done + threadIdx.x < walker.count();
    batch[threadIdx.x] =
        make_uint4(real ? table.bounds[1] : kCertain, table.bounds - args.tables.bounds, table.escape, 0);
    __syncwarp();
    int own_value = 0;
    uint4 next = batch[0];
#pragma unroll 8
    for (int i = 0; i < kWarp; ++i) {
      const uint4 entry = next;
      next = batch[(i + 1) % kWarp];
      if (decoder.slot() < entry.x) {
        decoder.take(0, entry.x);
      } else {
        const int value = decode_nonzero(decoder, {args.tables.bounds + entry.y, entry.z});
        if (i == threadIdx.x) own_value = value;
      }
    }
    if (real) args.pass.symbols[symbol.at] = static_cast<std::int16_t>(own_value);
    __syncwarp();
  }
  __syncwarp();
  if (threadIdx.x == 0) args.lanes[blockIdx.x] = decoder.lane();
}

void list_coded(Queue& queue, const SymbolPass& pass, std::uint32_t* scratch) {
  const LaunchShape shape{ceil_div(pass.size, kListChunk), kListThreads};
  launch(queue, count_kernel, shape, pass, scratch);
  launch(queue, list_kernel, shape, pass, scratch);
}

void encode(Queue& queue, const RansEncodeArgs& args) {
  launch(queue, encode_kernel, {dim3(args.lanes), kWarp}, args);
  launch(queue, join_lanes_kernel, {dim3(args.lanes), kListThreads}, args);
}

void decode(Queue& queue, const RansDecodeArgs& args) {
  launch(queue, decode_kernel, {dim3(args.lane_count), kWarp}, args);
}

}  // namespace

void install_rans(KernelTable& table) {
  table.rans = {.list_coded = list_coded, .encode = encode, .decode = decode};
}

}  // namespace nvc::cuda
