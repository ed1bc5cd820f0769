// The compact forms in which a model file stores its arrays. All decode exactly, once, at load.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/trellis_format.h"

namespace nvc {

// Two's complement values of `bits` bits. A sparse array keeps two of each four, followed by their nibbles.
struct WeightPacking {
  int bits = 8;
  bool sparse = false;

  // The smallest that loses nothing.
  [[nodiscard]] static WeightPacking best_for(std::span<const std::int8_t> weights);

  [[nodiscard]] std::size_t bytes(std::size_t count) const;
  [[nodiscard]] std::vector<std::uint8_t> pack(std::span<const std::int8_t> weights) const;
  // `packed` has bytes(count) bytes. Throws if a nibble names no pair.
  [[nodiscard]] std::vector<std::int8_t> unpack(std::span<const std::uint8_t> packed,
                                                std::size_t count) const;
};

// A rotated, trellis-coded matrix in the form that the codec runs: decoded to int8 with no float arithmetic.
// With T the 1mad byte sums of its 16 x 16 tiles, and S blocks of Sylvester's matrix of 32 down a diagonal,
//   weights = round(row signs * S T S * column signs / divisor), halves up, within -127..127.
struct TrellisArray {
  static constexpr int kBlock = 32;

  int rows = 0;  // both are multiples of kBlock
  int columns = 0;
  int bits = 2;  // for each weight, 1 to 8
  int divisor = 1;
  std::vector<std::uint8_t> steps;  // what each step shifts in, by tile; the file packs them at `bits` bits

  [[nodiscard]] TrellisLayout layout() const { return {{16, bits, 1, 0, DecodeMode::k1Mad}, rows, columns}; }
  // Columns take the signs from 0 up, and rows those from -1 down.
  [[nodiscard]] static int sign(int index);

  // Before the division. Throws unless the fields are sound.
  [[nodiscard]] std::vector<std::int32_t> rotated() const;
  [[nodiscard]] std::vector<std::int8_t> decode() const;
};

// Floats as IEEE 754's binary16, to nearest even. Those too large for it become its largest.
[[nodiscard]] std::vector<std::uint8_t> pack_halves(std::span<const float> values);
[[nodiscard]] std::vector<float> unpack_halves(std::span<const std::uint8_t> packed);

[[nodiscard]] std::vector<std::uint8_t> pack_values(std::vector<std::uint8_t> values, int bits);
// `packed` must hold that many.
[[nodiscard]] std::vector<std::uint8_t> unpack_values(std::span<const std::uint8_t> packed, std::size_t count,
                                                      int bits);

// Rounds a row of weights to int8, and returns their scale.
float quantise_row(std::span<const float> values, std::int8_t* to);

}  // namespace nvc
