#include "nn/packed_arrays.h"

#include <algorithm>
#include <bit>

#include "kernels/bit_packing.h"
#include "kernels/error.h"
#include "kernels/sparse_pattern.h"

namespace nvc {
namespace {

constexpr int kNibbleBits = 4;

std::size_t packed_bytes(std::size_t count, int bits) { return ceil_div<std::size_t>(count * bits, 8); }

unsigned nibble_of(std::span<const std::int8_t> weights, std::size_t first) {
  unsigned nonzero = 0;
  for (int i = 0; i < 4; ++i) nonzero |= (weights[first + i] != 0 ? 1U : 0U) << i;
  return sparse_nibble(nonzero);
}

// Multiplies by Sylvester's matrix along the axis whose entries lie `stride` apart.
void transform_blocks(std::vector<std::int32_t>& values, int stride) {
  for (int span = 1; span < TrellisArray::kBlock; span *= 2)
    butterfly_level(values.data(), static_cast<int>(values.size()), span * stride);
}

}  // namespace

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
    sparse = nibble_of(weights, first) != 0;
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
    if (sparse && at % 4 == 0) nibbles.push_back(nibble_of(weights, at));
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
  const TrellisLayout shape = layout();
  const int length = shape.tile_size();
  std::vector<std::int32_t> values(steps.size());
  for (int tile = 0; tile < shape.tiles(); ++tile) {
    const std::ptrdiff_t corner =
        row_offset(tile / shape.tiles_across() * 16, columns) + row_offset(tile % shape.tiles_across(), 16);
    // The string is a circle, so its last steps make up the first state.
    std::uint32_t state = 0;
    for (int step = -16; step < length; ++step) {
      state = (state << bits | steps[row_offset(tile, length) + (step + length) % length]) & 0xFFFF;
      if (step >= 0) values[corner + row_offset(step / 16, columns) + step % 16] = one_mad_code(state);
    }
  }
  transform_blocks(values, 1);
  transform_blocks(values, columns);
  for (int at = 0; at < std::ssize(values); ++at) values[at] *= sign(at % columns) * sign(-1 - at / columns);
  return values;
}

std::vector<std::int8_t> TrellisArray::decode() const {
  const std::vector<std::int32_t> values = rotated();
  std::vector<std::int8_t> weights(values.size());
  const int limit = 127 * divisor;
  std::transform(values.begin(), values.end(), weights.begin(), [&](int value) {
    return static_cast<std::int8_t>(
        (2 * (std::clamp(value, -limit, limit) + limit) + divisor) / (2 * divisor) - 127);
  });
  return weights;
}

}  // namespace nvc
