// Scale indexes, symbols and the list of those to code.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/runtime/parallel.h"

namespace nvc::NVC_ISA {
namespace {

NVC_INLINE Ints table_entries(const float* raw_scales) {
  return (reinterpret_bits<Ints>(scale_key(load_floats(raw_scales))) - kScaleKeyBase) >> kScaleKeyShift;
}

// Byte loads from the small table are as fast as a gather, which some processors make very slow.
NVC_INLINE void look_up_indexes(const LatentPass& pass, int position, std::uint8_t* __restrict indexes) {
  const std::uint8_t* table = pass.scale_table;
  const float* raw_scales = pass.raw_scales(position);
  const int channels = pass.channels();
  std::int32_t entries[kMaxChannels / 2];
  for (int c = 0; c < channels; c += kFloatLanes) store_vector(entries + c, table_entries(raw_scales + c));
#pragma GCC unroll 8
  for (int c = 0; c < channels; ++c) indexes[c] = table[entries[c]];
}

void skip_row(const LatentPass pass, int y) {
  const std::ptrdiff_t count = row_offset(pass.parameters.width, pass.channels());
  std::uint8_t* __restrict indexes = pass.indexes + y * count;
  std::int16_t* __restrict symbols = pass.symbols + y * count;
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    indexes[i] = pass.skipped_or(indexes[i]);
    symbols[i] = indexes[i] == kSkipped ? std::int16_t{0} : symbols[i];
  }
}

void build_indexes(Queue& queue, const LatentPass& pass) {
  const int width = pass.parameters.width;
  const int channels = pass.channels();
  int first_coded = 0;
  while (first_coded < kScaleTableSize && pass.scale_table[first_coded] < pass.skip_below) ++first_coded;
  parallel_for(queue, pass.parameters.height, [&](int y) {
    const std::ptrdiff_t count = row_offset(width, channels);
    memset(pass.symbols + y * count, 0, sizeof(std::int16_t) * count);
    memset(pass.indexes + y * count, kSkipped, count);
    for (int position = y * width; position < (y + 1) * width; ++position) {
      std::uint8_t* const indexes = pass.indexes + row_offset(position, channels);
      // Most vectors are skipped whole.
      for (int c = 0; c < channels; c += kFloatLanes) {
        const Ints entries = table_entries(pass.raw_scales(position) + c);
        if (fold_lanes(entries, [](auto a, auto b) { return maximum(a, b); }) < first_coded) continue;
        for (int lane = 0; lane < kFloatLanes; ++lane)
          indexes[c + lane] = pass.skipped_or(pass.scale_table[entries[lane]]);
      }
    }
  });
}

void quantise_row(const QuantiseArgs& args, int y) {
  const LatentPass pass = args.pass;
  const int width = pass.parameters.width;
  const int channels = pass.channels();
  for (int x = 0; x < width; ++x) {
    const int position = y * width + x;
    look_up_indexes(pass, position, pass.indexes + row_offset(position, channels));
    const float* values = args.values(x, y);
    for (int c = 0; c < channels; c += kFloatLanes) {
      const Floats offsets = load_floats(values + c) - load_floats(pass.means(position) + c);
      store_vector(pass.symbols + row_offset(position, channels) + c,
                   round_to_int16(clamp_float(offsets, -kMaxSymbol, kMaxSymbol)));
    }
  }
  std::uint32_t hidden_energy = 0;
  std::uint32_t nonzero = 0;
  for (std::ptrdiff_t at = row_offset(y * width, channels); at < row_offset((y + 1) * width, channels);
       ++at) {
    hidden_energy += hidden_energy_of(pass.symbols[at]) * (pass.indexes[at] < pass.skip_below ? 1 : 0);
    nonzero += pass.symbols[at] != 0 ? 1 : 0;
  }
  __atomic_fetch_add(&args.tally->hidden_energy, hidden_energy, __ATOMIC_RELAXED);
  __atomic_fetch_add(&args.tally->nonzero, nonzero, __ATOMIC_RELAXED);
}

void quantise(Queue& queue, const QuantiseArgs& args) {
  const int height = args.latent.height;
  parallel_for(queue, height, [&](int y) { quantise_row(args, y); });
  if (may_skip(*args.tally, args.pass.size()))
    parallel_for(queue, height, [&](int y) { skip_row(args.pass, y); });
}

void restore(Queue& queue, const RestoreArgs& args) {
  const int channels = args.pass.channels();
  for_each_position(queue, args.values, [&](int x, int y) {
    const std::ptrdiff_t at = args.values.index(x, y);
    const float* means = args.pass.means(y * args.values.width + x);
    for (int c = 0; c < channels; c += kFloatLanes) {
      const Floats symbols = to_floats(load_int16(args.pass.symbols + at + c));
      store_vector(args.values.floats() + at + c, symbols + load_floats(means + c));
      store_bf16(args.magnitudes.halves() + at + c, Math<Floats>::abs(symbols));
    }
  });
}

void list_coded(Queue& /*queue*/, const SymbolPass& pass, std::uint32_t* /*scratch*/) {
  std::uint32_t* next = pass.coded;
  for (std::uint32_t at = 0; at < pass.size; at += 32) {
    for (std::uint32_t coded = bytes_other_than(pass.indexes + at, kSkipped); coded != 0;
         coded &= coded - 1) {
      *next++ = at + __builtin_ctz(coded);
    }
  }
  *pass.coded_count = static_cast<std::uint32_t>(next - pass.coded);
}

}  // namespace

void install_latents(KernelTable& table) {
  table.latent.build_indexes = build_indexes;
  table.latent.quantise = quantise;
  table.latent.restore = restore;
  table.rans.list_coded = list_coded;
}

}  // namespace nvc::NVC_ISA
