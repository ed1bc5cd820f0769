#include "nn/packed_arrays.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "kernels/gemm/bit_packing.h"
#include "kernels/gemm/sparse_pattern.h"
#include "kernels/runtime/error.h"
#include "kernels/runtime/float_environment.h"

namespace nvc {
namespace {

constexpr int kNibbleBits = 4;

std::size_t packed_bytes(std::size_t count, int bits) { return ceil_div<std::size_t>(count * bits, 8); }

constexpr int kSide = TrellisArray::kBlock;
constexpr int kTileSide = 16;
constexpr int kTileSteps = kTileSide * kTileSide;

// Its sums reach 510 * 1024, so floats hold them exactly, and every processor has vectors of those.
using Square = float[kSide][kSide];

void decode_tile(const std::uint8_t* steps, int bits, Square& square, int top, int left) {
  std::uint16_t states[kTileSteps];
  // The string is a circle, so its last steps make up the first state.
  std::uint32_t state = 0;
  for (int step = kTileSteps - 16; step < kTileSteps; ++step) state = state << bits | steps[step];
  for (int step = 0; step < kTileSteps; ++step) states[step] = state = state << bits | steps[step];
  for (int y = 0; y < kTileSide; ++y) {
    for (int x = 0; x < kTileSide; ++x)
      square[top + y][left + x] = static_cast<float>(one_mad_code(states[y * kTileSide + x]));
  }
}

// Multiplies by Sylvester's matrix from the left, and transposes.
void transform_columns(Square& square) {
  for (int span = 1; span < kSide; span *= 2) {
    for (int pair = 0; pair < kSide / 2; ++pair) {
      float* __restrict low = square[pair + (pair & -span)];
      float* __restrict high = square[pair + (pair & -span) + span];
      for (int x = 0; x < kSide; ++x)
        std::tie(low[x], high[x]) = std::pair(low[x] + high[x], low[x] - high[x]);
    }
  }
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < y; ++x) std::swap(square[y][x], square[x][y]);
  }
}

}  // namespace

std::vector<std::uint8_t> pack_halves(std::span<const float> values) {
  constexpr float kLargest = 65504;
  const DefaultFloatEnvironment environment;
  std::vector<std::uint8_t> packed;
  for (const float value : values) {
    const std::uint16_t half = ops::to_f16(std::clamp(value, -kLargest, kLargest));
    packed.insert(packed.end(), {static_cast<std::uint8_t>(half), static_cast<std::uint8_t>(half >> 8)});
  }
  return packed;
}

std::vector<float> unpack_halves(std::span<const std::uint8_t> packed) {
  const DefaultFloatEnvironment environment;
  std::vector<float> values(packed.size() / 2);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = ops::from_f16(packed[2 * i] | packed[2 * i + 1] << 8);
  return values;
}

std::vector<std::uint8_t> pack_values(std::vector<std::uint8_t> values, int bits) {
  std::vector<std::uint8_t> packed(packed_bytes(values.size(), bits));
  const BitStream stream{values.data(), packed.data(), std::ssize(values), bits};
  for (std::ptrdiff_t group = 0; group < stream.groups(); ++group) {
    if (!stream.pack_group(group))
      throw Error(ErrorKind::kUsage, "a value does not fit its " + std::to_string(bits) + " bits");
  }
  return packed;
}

std::vector<std::uint8_t> unpack_values(std::span<const std::uint8_t> packed, std::size_t count, int bits) {
  std::vector<std::uint8_t> values(count);
  const BitStream stream{values.data(), const_cast<std::uint8_t*>(packed.data()), std::ssize(values), bits};
  for (std::ptrdiff_t group = 0; group < stream.groups(); ++group) stream.unpack_group(group);
  return values;
}

WeightPacking WeightPacking::best_for(std::span<const std::int8_t> weights) {
  unsigned magnitudes = 0;
  for (const std::int8_t weight : weights) magnitudes |= weight < 0 ? ~weight : weight;
  const int bits = 1 + static_cast<int>(std::bit_width(magnitudes));
  // At two bits or fewer the nibbles cost what they save.
  bool sparse = bits > 2 && weights.size() % 4 == 0;
  for (std::size_t first = 0; sparse && first < weights.size(); first += 4)
    sparse = nibble_of(&weights[first]) != 0;
  return {bits, sparse};
}

std::size_t WeightPacking::bytes(std::size_t count) const {
  return sparse ? packed_bytes(count / 2, bits) + packed_bytes(count / 4, kNibbleBits)
                : packed_bytes(count, bits);
}

std::vector<std::uint8_t> WeightPacking::pack(std::span<const std::int8_t> weights) const {
  std::vector<std::uint8_t> values;
  std::vector<std::uint8_t> nibbles;
  for (std::size_t at = 0; at < weights.size(); ++at) {
    if (sparse && at % 4 == 0) nibbles.push_back(nibble_of(&weights[at]));
    const auto position = static_cast<int>(at % 4);
    if (!sparse || position == kept_position(nibbles.back(), 0) ||
        position == kept_position(nibbles.back(), 1))
      values.push_back(weights[at] & ((1 << bits) - 1));
  }
  std::vector<std::uint8_t> packed = pack_values(std::move(values), bits);
  const std::vector<std::uint8_t> metadata = pack_values(std::move(nibbles), kNibbleBits);
  packed.insert(packed.end(), metadata.begin(), metadata.end());
  return packed;
}

std::vector<std::int8_t> WeightPacking::unpack(std::span<const std::uint8_t> packed,
                                               std::size_t count) const {
  if (sparse && count % 4 != 0) throw Error(ErrorKind::kFailed, "a sparse array needs whole groups of four");
  const std::vector<std::uint8_t> values = unpack_values(packed, sparse ? count / 2 : count, bits);
  const std::vector<std::uint8_t> nibbles =
      unpack_values(packed.subspan(packed_bytes(values.size(), bits)), sparse ? count / 4 : 0, kNibbleBits);
  if (!std::all_of(nibbles.begin(), nibbles.end(), [](unsigned nibble) { return is_sparse_nibble(nibble); }))
    throw Error(ErrorKind::kFailed, "a sparse array has a group that is not 2:4");
  std::vector<std::int8_t> weights(count);
  const int sign_bit = 1 << (bits - 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t at = sparse ? i / 2 * 4 + kept_position(nibbles[i / 2], static_cast<int>(i % 2)) : i;
    weights[at] = static_cast<std::int8_t>((values[i] ^ sign_bit) - sign_bit);
  }
  return weights;
}

int TrellisArray::sign(int index) {
  std::uint32_t x = static_cast<std::uint32_t>(index) * 0x9E3779B1U;
  x = (x ^ x >> 15) * 0x85EBCA77U;
  return x >> 31 == 0 ? 1 : -1;
}

std::vector<std::int32_t> TrellisArray::rotated() const {
  if (rows <= 0 || columns <= 0 || rows % kBlock != 0 || columns % kBlock != 0 || bits < 1 || bits > 8 ||
      divisor < 1 || divisor > 1 << 20 || std::ssize(steps) != row_offset(rows, columns)) {
    throw Error(
        ErrorKind::kFailed,
        "a trellis array needs sides that are multiples of 32, 1 to 8 bits and a divisor of 1 to 2^20");
  }
  std::vector<std::int32_t> values(steps.size());
  std::vector<float> column_signs(columns);
  for (int column = 0; column < columns; ++column) column_signs[column] = static_cast<float>(sign(column));
  for (int top = 0; top < rows; top += kSide) {
    for (int left = 0; left < columns; left += kSide) {
      Square square;
      for (int y = 0; y < kSide; y += kTileSide) {
        for (int x = 0; x < kSide; x += kTileSide)
          decode_tile(&steps[row_offset(top + y, columns) + row_offset(left + x, kTileSide)], bits, square, y,
                      x);
      }
      transform_columns(square);
      transform_columns(square);
      for (int y = 0; y < kSide; ++y) {
        const auto row_sign = static_cast<float>(sign(-1 - top - y));
        std::int32_t* to = &values[row_offset(top + y, columns) + left];
        for (int x = 0; x < kSide; ++x)
          to[x] = static_cast<std::int32_t>(square[y][x] * column_signs[left + x] * row_sign);
      }
    }
  }
  return values;
}

std::vector<std::int8_t> TrellisArray::decode() const {
  const std::vector<std::int32_t> values = rotated();
  std::vector<std::int8_t> weights(values.size());
  // An integer division, which vectors lack. The added quarter keeps each quotient 2^-22 from a whole number,
  // far more than any rounding mode moves it.
  const double inverse = 1.0 / divisor;
  const double offset = 127.5 + inverse / 4;
  std::transform(values.begin(), values.end(), weights.begin(), [inverse, offset](int value) {
    return static_cast<std::int8_t>(clamped(static_cast<int>(value * inverse + offset), 0, 254) - 127);
  });
  return weights;
}

float quantise_row(std::span<const float> values, std::int8_t* to) {
  float peak = 0;
  for (const float value : values) peak = maximum(peak, Math<float>::abs(value));
  const RowQuantiser quantiser(peak);
  const float inverse = quantiser.inverse();
  for (const float value : values) *to++ = static_cast<std::int8_t>(round_to_int(value * inverse));
  return quantiser.scale();
}

}  // namespace nvc
