// A tile's positions in int8, each with its own scale.
#pragma once

#include "kernels/cpu/simd/packed_matrix.h"
#include "kernels/cpu/simd/tile.h"

namespace nvc::NVC_ISA {

#ifdef NVC_AMX
constexpr int kTileOffset = 0;  // both of its operands are signed
#else
constexpr int kTileOffset = kActivationOffset;
#endif

// The lanes of each row's vector together hold that row's largest magnitude.
struct RowPeaks {
  static constexpr int kRows = round_up(kTileRows, kFloatLanes);

  NVC_INLINE void clear() {
#pragma GCC unroll 32  // or it becomes a call of memset
    for (Floats& row : rows) row = Floats{};
  }

  Floats rows[kRows];
};

// With kCount = kFloatLanes, lane i is the largest lane of rows[i].
template <int kCount>
NVC_INLINE Floats largest_of_each(const Floats* rows) {
  if constexpr (kCount == 1) {
    return *rows;
  } else {
    return larger_of_neighbours(largest_of_each<kCount / 2>(rows),
                                largest_of_each<kCount / 2>(rows + kCount / 2));
  }
}

// Always stores four vectors' worth of bytes.
template <int kVectors, class Source>
NVC_INLINE void store_rounded(const Source& source, int row, int channel, Floats inverse, std::uint8_t* to) {
  Floats values[kVectors];
  source.load(row, channel, values);
  // The offset is even, so ties still round the same way.
  for (Floats& value : values) value = Math<Floats>::fma(value, inverse, splat(kRoundingBias + kTileOffset));
  store_low_bytes(to + channel, values[0], values[1], values[kVectors - 2], values[kVectors - 1]);
}

struct alignas(64) QuantisedTile {
  static NVC_INLINE constexpr int pitch_for(int depth) { return round_up(depth, 64); }

  template <class Source>
  [[gnu::noinline]] void quantise(const Source source, const RowPeaks& peaks, int row_count, int channels) {
    rows = row_count;
    depth = channels;
    float inverses[RowPeaks::kRows];
    for (int first = 0; first < row_count; first += kFloatLanes) {
      store_vector(inverses + first, largest_of_each<kFloatLanes>(peaks.rows + first));
#pragma GCC unroll 1  // leaves the loop to the vectoriser
      for (int lane = 0; lane < kFloatLanes; ++lane) {
        const RowQuantiser quantiser(inverses[first + lane]);
        scales[first + lane] = quantiser.scale();
        inverses[first + lane] = quantiser.inverse();
      }
    }
    for (int row = 0; row < row_count; ++row) {
      const Floats inverse = splat(inverses[row]);
      std::uint8_t* to = values + row_offset(row, pitch_for(channels));
      int k = 0;
      for (; k + 4 * kFloatLanes <= channels; k += 4 * kFloatLanes)
        store_rounded<4>(source, row, k, inverse, to);
      if (4 * kFloatLanes > kChannelAlignment && k < channels) store_rounded<2>(source, row, k, inverse, to);
    }
  }

  // Products read whole panels of rows, and drop the sums of those past `rows`.
  std::uint8_t values[kTileRows * kMaxChannels];
  float scales[RowPeaks::kRows];
  int rows;
  int depth;
};

}  // namespace nvc::NVC_ISA
