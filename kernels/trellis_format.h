// Trellis-coded matrices. Each tile is a circular string of bits, and each window of it is a state that
// decodes by itself to one or more weights.
#pragma once

#include "kernels/tensor/elements.h"

namespace nvc {

// How a state becomes weights. The three computed codes give one weight; the others read a table.
enum class DecodeMode : std::uint8_t { kLut, k1Mad, k2Mad, k3Inst, kQuantLut, kQuantLutSym };

enum class TrellisOrder : std::uint8_t {
  kRowMajor,
  // The order of QTIP's files for 16 x 16 tiles: weights as an mma fragment holds them, and the strings of
  // 2 x 2 tiles interleaved by lane.
  kFragments,
};

NVC_INLINE constexpr int centred_byte_sum(std::uint32_t x) {
  return static_cast<int>((x & 0xFF) + (x >> 8 & 0xFF) + (x >> 16 & 0xFF) + (x >> 24)) - 510;
}

// The two multiply-add codes as integers, which are close to Gaussian with this deviation.
constexpr float kByteSumDeviation = 147.800537109375F;

NVC_INLINE constexpr int one_mad_code(std::uint32_t state) {
  return centred_byte_sum(34038481U * state + 76625530U);
}

NVC_INLINE constexpr int two_mad_code(std::uint32_t state) {
  const std::uint32_t x = 264435761U * state + 1013904223U;
  return centred_byte_sum(x + static_cast<std::uint32_t>(std::uint64_t{x} * 1664525U >> 32));
}

NVC_INLINE float three_instruction_code(std::uint32_t state) {
  const std::uint32_t x = ((89226354U * state + 64248484U) & 0x8FFF8FFFU) ^ 0x3B603B60U;
  return ops::from_f16(ops::to_f16(ops::from_f16(x & 0xFFFF) + ops::from_f16(x >> 16)));
}

struct TrellisCode {
  int state_bits = 16;      // L, up to 16
  int bits_per_weight = 2;  // K
  int vector_size = 2;      // V, the weights of one state; K V is at most 8
  int table_bits = 9;       // Q
  DecodeMode mode = DecodeMode::kQuantLutSym;

  [[nodiscard]] NVC_INLINE int step_bits() const { return bits_per_weight * vector_size; }
  [[nodiscard]] NVC_INLINE int states() const { return 1 << state_bits; }
  [[nodiscard]] NVC_INLINE bool has_table() const {
    return mode == DecodeMode::kLut || mode >= DecodeMode::kQuantLut;
  }

  // These two also take vectors of uint32.
  template <class T>
  static NVC_INLINE T hash(T state) {
    return state * (state + 1) & 0xFFFF;
  }
  template <class T>
  [[nodiscard]] NVC_INLINE T entry_of_hash(T hash) const {
    return mode == DecodeMode::kQuantLut ? hash >> (16 - table_bits) : (hash & 0x7FFF) >> (15 - table_bits);
  }
  [[nodiscard]] NVC_INLINE std::uint32_t entry(std::uint32_t state) const {
    return mode == DecodeMode::kLut ? state : entry_of_hash(hash(state));
  }
  [[nodiscard]] NVC_INLINE bool negates(std::uint32_t state, int component) const {
    return mode == DecodeMode::kQuantLutSym && component == 0 && hash(state) >> 15 != 0;
  }

  // `table` is fp16 [entry][component].
  [[nodiscard]] NVC_INLINE float value(const std::uint16_t* table, std::uint32_t state, int component) const {
    if (mode == DecodeMode::k1Mad) return static_cast<float>(one_mad_code(state)) / kByteSumDeviation;
    if (mode == DecodeMode::k2Mad) return static_cast<float>(two_mad_code(state)) / kByteSumDeviation;
    if (mode == DecodeMode::k3Inst) return three_instruction_code(state);
    const float weight = ops::from_f16(table[entry(state) * vector_size + component]);
    return negates(state, component) ? -weight : weight;
  }
};

// A matrix of `rows` outputs and `columns` inputs. Strings fill 16-bit words from the top bit down.
struct TrellisLayout {
  TrellisCode code;
  int rows = 0;
  int columns = 0;
  int tile_rows = 16;
  int tile_columns = 16;
  TrellisOrder order = TrellisOrder::kRowMajor;

  [[nodiscard]] NVC_INLINE int tile_size() const { return tile_rows * tile_columns; }
  [[nodiscard]] NVC_INLINE int tiles_across() const { return columns / tile_columns; }
  [[nodiscard]] NVC_INLINE int tiles() const { return rows / tile_rows * tiles_across(); }
  [[nodiscard]] NVC_INLINE int steps() const { return tile_size() / code.vector_size; }
  [[nodiscard]] NVC_INLINE int string_bits() const { return tile_size() * code.bits_per_weight; }
  [[nodiscard]] NVC_INLINE int tile_words() const { return ceil_div(string_bits(), 16); }

  [[nodiscard]] NVC_INLINE int tile_of(int row, int column) const {
    return row / tile_rows * tiles_across() + column / tile_columns;
  }
  // A weight's place in its tile's sequence.
  [[nodiscard]] NVC_INLINE int position_of(int row, int column) const {
    row %= tile_rows;
    column %= tile_columns;
    if (order == TrellisOrder::kRowMajor) return row * tile_columns + column;
    return 8 * (row % 8 * 4 + column % 8 / 2) + column / 8 * 4 + row / 8 * 2 + column % 2;
  }

  // Where byte `index` of a tile's string lies among the bytes of the little-endian words.
  [[nodiscard]] NVC_INLINE std::ptrdiff_t byte_address(int tile, int index) const {
    if (order == TrellisOrder::kRowMajor) return row_offset(tile, 2 * tile_words()) + (index ^ 1);
    const int bits = code.bits_per_weight;
    const int down = tile / tiles_across();
    const int across = tile % tiles_across();
    const int lane = (down / 2 * (tiles_across() / 2) + across / 2) * 32 + index / bits;
    return row_offset(4 * lane + across % 2 * 2 + down % 2, bits) + bits - 1 - index % bits;
  }

  [[nodiscard]] NVC_INLINE std::uint32_t state(const std::uint8_t* strings, int tile, int step) const {
    std::uint32_t state = 0;
    for (int at = step * code.step_bits(), wanted = code.state_bits; wanted > 0;) {
      const int taken = minimum(minimum(8 - at % 8, wanted), string_bits() - at);
      state = state << taken |
              ((strings[byte_address(tile, at / 8)] >> (8 - at % 8 - taken)) & ((1U << taken) - 1));
      wanted -= taken;
      at = at + taken == string_bits() ? 0 : at + taken;
    }
    return state;
  }

  // Byte `index` of the string that these states, one tile's, spell. Each gives its top K V bits.
  [[nodiscard]] NVC_INLINE std::uint8_t string_byte(const std::uint16_t* states, int index) const {
    unsigned byte = 0;
    for (int at = 8 * index; at < minimum(8 * index + 8, string_bits()); ++at)
      byte |= ((states[at / code.step_bits()] >> (code.state_bits - 1 - at % code.step_bits())) & 1U)
              << (7 - at % 8);
    return byte;
  }
};

// One stage of Sylvester's transform, which pairs values `span` apart. It also takes SIMD vectors.
template <class T>
NVC_INLINE void butterfly_stage(T* values, int count, int span) {
  for (int first = 0; first < count; first += 2 * span) {
    for (int at = first; at < first + span; ++at) {
      const T low = values[at];
      values[at] = low + values[at + span];
      values[at + span] = low - values[at + span];
    }
  }
}

}  // namespace nvc
