// rANS with a warp to each lane. The warp looks up many symbols' tables at once, then all its threads follow
// the one serial state, so the chain from symbol to symbol waits for no memory.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"

namespace nvc::cuda {
namespace {

constexpr int kListThreads = 256;
constexpr int kIndexesPerThread = kListChunk / kListThreads;
static_assert(kIndexesPerThread == sizeof(uint4));

// Bit i is set if this thread's symbol i is coded.
__device__ __forceinline__ unsigned coded_bits(const SymbolPass& pass, unsigned first) {
  if (first >= pass.size) return 0;
  const uint4 indexes = *reinterpret_cast<const uint4*>(pass.indexes + first);
  const unsigned words[4] = {indexes.x, indexes.y, indexes.z, indexes.w};
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < kIndexesPerThread; ++i) bits |= ((words[i / 4] >> (i % 4 * 8) & 0xFF) != kSkipped) << i;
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
  await_earlier_kernels();
  const unsigned first = blockIdx.x * kListChunk + threadIdx.x * kIndexesPerThread;
  const BlockSum sum = sum_over_block(__popc(coded_bits(pass, first)));
  if (threadIdx.x == 0) counts[blockIdx.x] = sum.total;
}

__global__ void list_kernel(const SymbolPass pass, const std::uint32_t* counts) {
  await_earlier_kernels();
  const unsigned first = blockIdx.x * kListChunk + threadIdx.x * kIndexesPerThread;
  unsigned bits = coded_bits(pass, first);
  const unsigned earlier = sum_of_earlier(counts);
  const BlockSum sum = sum_over_block(__popc(bits));
  for (unsigned next = earlier + sum.before; bits != 0; bits &= bits - 1)
    pass.coded[next++] = first + __ffs(bits) - 1;
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *pass.coded_count = earlier + sum.total;
}

// One warp for each of an SM's schedulers.
constexpr int kLanesPerBlock = 4;
constexpr int kSymbolsPerThread = 4;
constexpr int kBatch = kSymbolsPerThread * kWarp;

// The shuffle tells the compiler that the whole warp agrees.
__device__ __forceinline__ int warp_in_block() { return __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0); }

// Walks a lane's share of a pass in batches, with each dependent load one batch ahead of its use.
template <bool kEncoding>
class ShareWalker {
 public:
  struct Symbol {
    std::uint32_t at = 0;
    int index = 0;
    int value = 0;
  };

  __device__ ShareWalker(const SymbolPass& pass, int lane, int lanes)
      : pass_(pass),
        first_(pass.share_start(lane, lanes)),
        count_(pass.share_start(lane + 1, lanes) - first_) {
#pragma unroll
    for (int i = 0; i < kSymbolsPerThread; ++i) {
      next_[i] = symbol_at(address(i * kWarp));
      addresses_after_[i] = address(kBatch + i * kWarp);
    }
  }

  [[nodiscard]] __device__ int count() const { return count_; }

  // This thread's `i`th symbol of the batch that follows `done` symbols. Past the end it is the share's last.
  __device__ Symbol advance(int done, int i) {
    const Symbol symbol = next_[i];
    next_[i] = symbol_at(addresses_after_[i]);
    addresses_after_[i] = address(done + 2 * kBatch + i * kWarp);
    return symbol;
  }

 private:
  [[nodiscard]] __device__ std::uint32_t address(int done) const {
    const int index = minimum<int>(done + threadIdx.x % kWarp, count_ - 1);
    return count_ == 0 ? 0 : pass_.coded[first_ + (kEncoding ? count_ - 1 - index : index)];
  }
  [[nodiscard]] __device__ Symbol symbol_at(std::uint32_t at) const {
    return {at, count_ == 0 ? 0 : pass_.indexes[at], kEncoding ? pass_.symbols[at] : 0};
  }

  const SymbolPass& pass_;
  std::uint32_t first_;
  int count_;
  Symbol next_[kSymbolsPerThread];
  std::uint32_t addresses_after_[kSymbolsPerThread];
};

// An entry that changes no state, for the threads past a share's end.
constexpr std::uint32_t kCertain = kFrequencyTotal;

// With at least this frequency a symbol emits one byte at most.
constexpr std::uint32_t kCommonFrequency = 256;
constexpr std::uint32_t kNoEscape = ~0U;

struct alignas(16) EncoderStep {
  std::uint32_t limit;  // a state from here on emits
  std::uint32_t multiplier;
  std::uint32_t
      shift;  // state / frequency is exactly (state * multiplier) >> 32 >> shift, for a common symbol
  std::uint32_t complement;
  std::uint32_t start;
  std::uint32_t frequency;
  std::uint32_t excess;

  static __device__ __forceinline__ EncoderStep of(std::uint32_t start, std::uint32_t end,
                                                   std::uint32_t excess) {
    const std::uint32_t frequency = end - start;
    const std::uint32_t bits = 32 - __clz(frequency - 1);
    // 2^(31 + bits) / frequency, rounded up, in two halves.
    const std::uint32_t top = 1U << (15 + bits);
    const std::uint32_t multiplier =
        (top / frequency << 16) + ((top % frequency << 16) + frequency - 1) / frequency;
    return {frequency << 15, multiplier, bits - 1, kFrequencyTotal - frequency, start, frequency, excess};
  }
  [[nodiscard]] __device__ bool is_common() const {
    return frequency >= kCommonFrequency && excess == kNoEscape;
  }
};

// RansEncoder::put() for 32 common symbols, with nothing in the chain but the state. Each thread then writes
// the byte of one.
__device__ __forceinline__ void put_common(RansEncoder& encoder, EncoderStep* steps) {
  std::uint32_t state = encoder.state();
  std::uint32_t before = 0;
#pragma unroll
  for (int i = 0; i < kWarp; ++i) {
    const EncoderStep& step = steps[i];
    if (i == threadIdx.x % kWarp) before = state;
    const std::uint32_t dropped = state >= step.limit ? 8 : 0;
    const std::uint32_t quotient = __umulhi(state, step.multiplier) >> (step.shift + dropped);
    state = quotient * step.complement + ((state >> dropped) + step.start);
  }
  const bool emits = before >= steps[threadIdx.x % kWarp].limit;
  const unsigned emitting = __ballot_sync(kAllLanes, emits);
  if (emits)
    *(encoder.cursor() - __popc(emitting << (kWarp - 1 - threadIdx.x % kWarp))) =
        static_cast<std::uint8_t>(before);
  encoder = RansEncoder(encoder.cursor() - __popc(emitting), threadIdx.x % kWarp == 0, state);
}

__device__ __forceinline__ void put_any(RansEncoder& encoder, const EncoderStep* steps) {
  const EncoderStep& own = steps[threadIdx.x % kWarp];
  const std::uint32_t reciprocal = RansRange::of(0, own.frequency).reciprocal;
#pragma unroll 2
  for (int i = 0; i < kWarp; ++i) {
    const RansRange range{steps[i].start, steps[i].frequency, __shfl_sync(kAllLanes, reciprocal, i)};
    if (steps[i].excess != kNoEscape) encoder.put_escape(steps[i].excess);
    encoder.put(range);
  }
}

__global__ void __launch_bounds__(kLanesPerBlock* kWarp, 8)
    rans_encode_kernel(const __grid_constant__ RansEncodeArgs args) {
  __shared__ EncoderStep batches[kLanesPerBlock][kBatch];
  EncoderStep* batch = batches[warp_in_block()];
  const int lane = blockIdx.x * kLanesPerBlock + warp_in_block();
  if (lane >= args.lanes) return;
  RansEncoder encoder(args.scratch_end(lane), threadIdx.x % kWarp == 0);
  for (int index = args.pass_count - 1; index >= 0; --index) {
    ShareWalker<true> walker(args.passes[index], lane, args.lanes);
    for (int done = 0; done < walker.count(); done += kBatch) {
#pragma unroll
      for (int i = 0; i < kSymbolsPerThread; ++i) {
        const int own = i * kWarp + threadIdx.x % kWarp;
        const auto symbol = walker.advance(done, i);
        const FrequencyTable table = args.tables[symbol.index];
        const std::uint32_t rank = rank_of(symbol.value);
        const std::uint32_t entry = minimum(rank, table.escape);
        const std::uint32_t start = __ldg(table.bounds + entry);
        const std::uint32_t end = __ldg(table.bounds + entry + 1);
        const bool real = done + own < walker.count();
        batch[own] = EncoderStep::of(real ? start : 0, real ? end : kCertain,
                                     real && entry == table.escape ? rank - entry : kNoEscape);
      }
      __syncwarp();
#pragma unroll 1
      for (int first = 0; first < minimum(kBatch, walker.count() - done); first += kWarp) {
        if (__all_sync(kAllLanes, batch[first + threadIdx.x % kWarp].is_common())) {
          put_common(encoder, batch + first);
        } else {
          put_any(encoder, batch + first);
        }
      }
      __syncwarp();
    }
  }
  const std::uint8_t* first = encoder.finish();
  if (threadIdx.x % kWarp == 0)
    args.lengths[lane] = static_cast<std::uint32_t>(args.scratch_end(lane) - first);
}

__global__ void join_lanes_kernel(const __grid_constant__ RansEncodeArgs args) {
  std::uint8_t* to = args.payload + sum_of_earlier(args.lengths);
  const std::uint32_t length = args.lengths[blockIdx.x];
  const std::uint8_t* from = args.scratch_end(blockIdx.x) - length;
  for (std::uint32_t i = threadIdx.x; i < length; i += kListThreads) to[i] = from[i];
}

// The warp searches the table 32 entries at a time.
__device__ __forceinline__ int search_table(RansDecoder& decoder, const FrequencyTable& table) {
  for (std::uint32_t first = 1;; first += kWarp) {
    const std::uint32_t own = minimum(first + threadIdx.x % kWarp, table.escape);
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

// The first entries of a symbol's table.
struct alignas(16) DecoderStep {
  std::uint32_t zero_end;
  std::uint32_t plus_one_end;  // this and the next are 0 if the table escapes them
  std::uint32_t minus_one_end;
  int index;
};

constexpr int kRun = 8;

struct alignas(16) DecoderBatch {
  DecoderStep steps[kBatch];
  std::uint32_t zero_ends[kBatch + 2 * kRun];
  int values[kBatch];
};

// Most symbols are zeros that take no byte. This follows the state through a run of those without a branch,
// and returns how many there were.
__device__ __forceinline__ int take_zeros(RansDecoder& decoder, const std::uint32_t (&zero_ends)[kRun]) {
  const std::uint32_t floor = decoder.lane().next < decoder.lane().end ? kRansLowerBound : 0;
  std::uint32_t state = decoder.lane().state;
  std::uint32_t kept = state;
  int count = 0;
  bool holds = true;
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    holds &= state % kFrequencyTotal < zero_ends[i];
    state += (zero_ends[i] - kFrequencyTotal) * (state >> kFrequencyBits);
    holds &= state >= floor;
    kept = holds ? state : kept;
    count = holds ? i + 1 : count;
  }
  decoder.set_state(kept);
  return count;
}

__device__ __forceinline__ int take_any(RansDecoder& decoder, const DecoderStep& step,
                                        const FrequencyTables& tables) {
  const std::uint32_t slot = decoder.slot();
  if (slot >= maximum(step.zero_end, step.minus_one_end)) return search_table(decoder, tables[step.index]);
  const bool zero = slot < step.zero_end;
  const bool plus = slot < step.plus_one_end;
  decoder.take(zero   ? 0
               : plus ? step.zero_end
                      : step.plus_one_end,
               zero   ? step.zero_end
               : plus ? step.plus_one_end
                      : step.minus_one_end);
  return zero ? 0 : plus ? 1 : -1;
}

__device__ __forceinline__ void decode_batch(RansDecoder& decoder, DecoderBatch& batch, int count,
                                             const FrequencyTables& tables) {
  std::uint32_t zero_ends[kRun];
  const auto look_at = [&](int first) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) zero_ends[i] = batch.zero_ends[first + i];
  };
  look_at(0);
  for (int next = 0; next < count;) {
    const int zeros = take_zeros(decoder, zero_ends);
    const int stop = next + zeros;
    const DecoderStep step = batch.steps[stop % kBatch];
    next += minimum(zeros + 1, kRun);
    look_at(next);
    if (zeros < kRun) batch.values[stop] = take_any(decoder, step, tables);
  }
}

__global__ void __launch_bounds__(kLanesPerBlock* kWarp, 8)
    rans_decode_kernel(const __grid_constant__ RansDecodeArgs args) {
  __shared__ DecoderBatch batches[kLanesPerBlock];
  DecoderBatch& batch = batches[warp_in_block()];
  const int lane = blockIdx.x * kLanesPerBlock + warp_in_block();
  if (lane >= args.lane_count) return;
  RansDecoder decoder(args.payload, args.lanes[lane]);
  ShareWalker<false> walker(args.pass, lane, args.lane_count);
  if (threadIdx.x % kWarp < 2 * kRun) batch.zero_ends[kBatch + threadIdx.x % kWarp] = kCertain;
  for (int done = 0; done < walker.count(); done += kBatch) {
    const int count = minimum(kBatch, walker.count() - done);
    std::uint32_t addresses[kSymbolsPerThread];
#pragma unroll
    for (int i = 0; i < kSymbolsPerThread; ++i) {
      const int own = i * kWarp + threadIdx.x % kWarp;
      const auto symbol = walker.advance(done, i);
      const FrequencyTable table = args.tables[symbol.index];
      const auto end_of = [&](std::uint32_t entry) {
        return __ldg(table.bounds + minimum(entry, table.escape) + 1);
      };
      const bool has_ones = table.escape > 2;
      const DecoderStep step{end_of(0), end_of(1) * has_ones, end_of(2) * has_ones, symbol.index};
      batch.steps[own] = step;
      batch.zero_ends[own] = own < count ? step.zero_end : kCertain;
      batch.values[own] = 0;
      addresses[i] = symbol.at;
    }
    __syncwarp();
    decode_batch(decoder, batch, count, args.tables);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kSymbolsPerThread; ++i) {
      const int own = i * kWarp + threadIdx.x % kWarp;
      if (own < count) args.pass.symbols[addresses[i]] = static_cast<std::int16_t>(batch.values[own]);
    }
  }
  __syncwarp();
  if (threadIdx.x % kWarp == 0) args.lanes[lane] = decoder.lane();
}

void list_coded(Queue& queue, const SymbolPass& pass, std::uint32_t* scratch) {
  const LaunchShape shape{ceil_div(pass.size, kListChunk), kListThreads};
  launch_early<count_kernel>(queue, shape, pass, scratch);
  launch_early<list_kernel>(queue, shape, pass, scratch);
}

void encode(Queue& queue, const RansEncodeArgs& args) {
  launch(queue, rans_encode_kernel, {dim3(ceil_div(args.lanes, kLanesPerBlock)), kLanesPerBlock * kWarp},
         args);
  launch(queue, join_lanes_kernel, {dim3(args.lanes), kListThreads}, args);
}

void decode(Queue& queue, const RansDecodeArgs& args) {
  launch(queue, rans_decode_kernel, {dim3(ceil_div(args.lane_count, kLanesPerBlock)), kLanesPerBlock * kWarp},
         args);
}

}  // namespace

void install_rans(KernelTable& table) {
  table.rans = {.list_coded = list_coded, .encode = encode, .decode = decode};
}

}  // namespace nvc::cuda
