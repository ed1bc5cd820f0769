// Masking, quantising and restoring latents. A thread takes eight channels of one position.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/octet.cuh"

namespace nvc::cuda {
namespace {

constexpr int kThreads = 256;

struct alignas(8) Indexes {
  std::uint8_t values[8];
};

struct alignas(16) Symbols {
  std::int16_t values[8];
};

struct Place {
  int at;  // among the pass's symbols
  int position;
  int channel;

  __device__ explicit Place(int channels)
      : at((blockIdx.x * kThreads + threadIdx.x) * 8), position(at / channels), channel(at % channels) {}
};

LaunchShape shape_for(std::ptrdiff_t symbols) {
  return {dim3(ceil_div<int>(symbols / 8, kThreads)), kThreads};
}

__device__ __forceinline__ Indexes& indexes_at(const LatentPass& pass, const Place& place) {
  return *reinterpret_cast<Indexes*>(pass.indexes + place.at);
}

__device__ __forceinline__ Symbols& symbols_at(const LatentPass& pass, const Place& place) {
  return *reinterpret_cast<Symbols*>(pass.symbols + place.at);
}

__device__ __forceinline__ Indexes look_up_indexes(const LatentPass& pass, const Place& place) {
  const Octet raw_scales = load_octet(pass.raw_scales(place.position) + place.channel);
  Indexes indexes;
#pragma unroll
  for (int i = 0; i < 8; ++i) indexes.values[i] = pass.scale_index(raw_scales[i]);
  return indexes;
}

__device__ __forceinline__ void store_with_skips(const LatentPass& pass, const Place& place, Indexes indexes,
                                                 Symbols symbols) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    indexes.values[i] = pass.skipped_or(indexes.values[i]);
    if (indexes.values[i] == kSkipped) symbols.values[i] = 0;
  }
  indexes_at(pass, place) = indexes;
  symbols_at(pass, place) = symbols;
}

__global__ void build_indexes_kernel(const LatentPass pass) {
  await_earlier_kernels();
  const Place place(pass.channels());
  if (place.at < pass.size()) store_with_skips(pass, place, look_up_indexes(pass, place), {});
}

__global__ void quantise_kernel(const __grid_constant__ QuantiseArgs args) {
  await_earlier_kernels();
  const LatentPass& pass = args.pass;
  const Place place(pass.channels());
  unsigned hidden_energy = 0;
  unsigned nonzero = 0;
  if (place.at < pass.size()) {
    const Octet values = load_octet(
        args.values(place.position % args.latent.width, place.position / args.latent.width) + place.channel);
    const Octet means = load_octet(pass.means(place.position) + place.channel);
    const Indexes indexes = look_up_indexes(pass, place);
    Symbols symbols;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      symbols.values[i] = quantise_latent(values[i], means[i]);
      if (indexes.values[i] < pass.skip_below) hidden_energy += hidden_energy_of(symbols.values[i]);
      nonzero += symbols.values[i] != 0;
    }
    indexes_at(pass, place) = indexes;
    symbols_at(pass, place) = symbols;
  }
  hidden_energy = __reduce_add_sync(kAllLanes, hidden_energy);
  nonzero = __reduce_add_sync(kAllLanes, nonzero);
  if (threadIdx.x % kWarp != 0) return;
  if (hidden_energy != 0) atomicAdd(&args.tally->hidden_energy, hidden_energy);
  if (nonzero != 0) atomicAdd(&args.tally->nonzero, nonzero);
}

__global__ void skip_kernel(const LatentPass pass, const PassTally* tally) {
  await_earlier_kernels();
  const Place place(pass.channels());
  if (place.at >= pass.size() || !may_skip(*tally, pass.size())) return;
  store_with_skips(pass, place, indexes_at(pass, place), symbols_at(pass, place));
}

__global__ void restore_kernel(const RestoreArgs args) {
  await_earlier_kernels();
  const Place place(args.pass.channels());
  if (place.at >= args.pass.size()) return;
  const Symbols symbols = symbols_at(args.pass, place);
  Octet values = load_octet(args.pass.means(place.position) + place.channel);
  Octet offsets;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    offsets[i] = symbols.values[i];
    values[i] += offsets[i];
  }
  store_octet(args.values.floats() + place.at, values);
  store_octet(args.magnitudes.halves() + place.at, magnitudes(offsets));
}

__global__ void merge_kernel(const __grid_constant__ MergeArgs args) {
  await_earlier_kernels();
  const TensorView& output = args.output;
  const int channels = output.channels / args.pass_count;
  const Place place(channels);
  if (place.position >= output.positions()) return;
  const int group =
      args.masks[blockIdx.y].groups[phase_of(place.position % output.width, place.position / output.width)];
  store_octet(
      output.floats() + row_offset(place.position, output.channels) + group * channels + place.channel,
      load_octet(args.passes[blockIdx.y] + place.at));
}

void build_indexes(Queue& queue, const LatentPass& pass) {
  launch_early<build_indexes_kernel>(queue, shape_for(pass.size()), pass);
}

void quantise(Queue& queue, const QuantiseArgs& args) {
  launch_early<quantise_kernel>(queue, shape_for(args.pass.size()), args);
  if (args.pass.skip_below > 0)
    launch_early<skip_kernel>(queue, shape_for(args.pass.size()), args.pass, args.tally);
}

void restore(Queue& queue, const RestoreArgs& args) {
  launch_early<restore_kernel>(queue, shape_for(args.pass.size()), args);
}

void merge(Queue& queue, const MergeArgs& args) {
  LaunchShape shape = shape_for(args.output.size() / args.pass_count);
  shape.blocks.y = args.pass_count;
  launch_early<merge_kernel>(queue, shape, args);
}

}  // namespace

void install_latents(KernelTable& table) {
  table.latent = {.build_indexes = build_indexes, .quantise = quantise, .restore = restore, .merge = merge};
}

}  // namespace nvc::cuda
