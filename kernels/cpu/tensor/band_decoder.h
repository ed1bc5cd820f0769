// Decodes a trellis-coded matrix one row of tiles at a time.
#pragma once

#include "kernels/cpu/tensor/rows.h"

namespace nvc::ops::NVC_ISA {

class BandDecoder {
 public:
  // The floats that one tile takes, and the bytes of working memory.
  static int tile_pitch(const TrellisLayout& layout) { return round_up(layout.tile_size(), 16); }
  static std::ptrdiff_t bytes(const TrellisLayout& layout) {
    return row_offset(layout.tile_rows, row_pitch(layout)) * 4 + row_offset(tile_pitch(layout), 12) + 64;
  }
  static int row_pitch(const TrellisLayout& layout) { return round_up(layout.columns, kFloatLanes); }

  BandDecoder(const TrellisMatrix& matrix, void* memory)
      : matrix_(matrix),
        layout_(matrix.layout),
        rows_(static_cast<float*>(memory)),
        tile_(rows_ + row_offset(layout_.tile_rows, row_pitch(layout_))),
        states_(reinterpret_cast<std::uint32_t*>(tile_ + tile_pitch(layout_))),
        halves_(reinterpret_cast<std::uint16_t*>(states_ + tile_pitch(layout_))),
        string_(reinterpret_cast<std::uint8_t*>(halves_ + tile_pitch(layout_))) {}

  [[nodiscard]] float* row(int index) const { return rows_ + row_offset(index, row_pitch(layout_)); }

  // Decodes one row of tiles. The rows' padding is zero.
  void decode(int band) const {
    for (int y = 0; y < layout_.tile_rows; ++y)
      store_vector(row(y) + row_pitch(layout_) - kFloatLanes, Floats{});
    for (int across = 0; across < layout_.tiles_across(); ++across) {
      decode_tile(band * layout_.tiles_across() + across);
      for (int y = 0; y < layout_.tile_rows; ++y) {
        float* to = row(y) + row_offset(across, layout_.tile_columns);
        if (layout_.order == TrellisOrder::kRowMajor && layout_.tile_columns == 16) {
          memcpy(to, tile_ + row_offset(y, 16), sizeof(float) * 16);  // inlined, as its size is known
        } else if (layout_.order == TrellisOrder::kRowMajor) {
          memcpy(to, tile_ + row_offset(y, layout_.tile_columns), sizeof(float) * layout_.tile_columns);
        } else {
          for (int x = 0; x < layout_.tile_columns; ++x) to[x] = tile_[layout_.position_of(y, x)];
        }
      }
    }
  }

 private:
  // Lays the string out as plain bytes, with its first state repeated after its last bit.
  void unroll_string(int tile) const {
    const int length = 2 * layout_.tile_words();
    if (layout_.order == TrellisOrder::kRowMajor) {
      const std::uint8_t* __restrict from = matrix_.strings + row_offset(tile, length);
      for (int at = 0; at < length; at += 2)
        store_vector(string_ + at, __builtin_bswap16(load_vector<std::uint16_t>(from + at)));
    } else {
      for (int at = 0; at < length; ++at) string_[at] = matrix_.strings[layout_.byte_address(tile, at)];
    }
    const int spare = layout_.string_bits() % 8;
    std::uint8_t* end = string_ + layout_.string_bits() / 8;
    const std::uint32_t last = spare == 0 ? 0 : std::uint32_t{*end} >> (8 - spare) << (32 - spare);
    store_vector(end,
                 __builtin_bswap32(last | __builtin_bswap32(load_vector<std::uint32_t>(string_)) >> spare));
  }

  // Eight steps take whole bytes, so one shuffle finds the states of any eight.
  void find_states(int tile) const {
    const TrellisCode code = layout_.code;
    const int steps = layout_.steps();
    std::uint32_t* __restrict states = states_;
    if (matrix_.states != nullptr) {
      for (int step = 0; step < round_up(steps, 8); ++step)
        states[step] =
            matrix_.states[row_offset(tile, steps) + minimum(step, steps - 1)] & (code.states() - 1);
      return;
    }
    unroll_string(tile);
    const Bits8 bits = Bits8{0, 1, 2, 3, 4, 5, 6, 7} * code.step_bits();
    const auto windows = reinterpret_bits<__m256i>((bits >> 3) * 0x01010101 + 0x00010203);
    const std::uint8_t* bytes = string_;
    for (int step = 0; step < steps; step += 8, bytes += code.step_bits()) {
      const __m256i spread =
          _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_vector<__m128i>(bytes)), windows);
      store_vector(states + step, reinterpret_bits<Bits8>(spread) << (bits & 7) >> (32 - code.state_bits));
    }
  }

  void look_up_pairs() const {
    const TrellisCode code = layout_.code;
    const auto* table = reinterpret_cast<const int*>(matrix_.table);
    const std::uint32_t sign = code.mode == DecodeMode::kQuantLutSym ? 0x8000 : 0;
    for (int step = 0, steps = layout_.steps(); step < steps; step += 8) {
      const auto states = load_vector<Bits8>(states_ + step);
      const Bits8 hash = TrellisCode::hash(states);
      const auto entries =
          reinterpret_bits<__m256i>(code.mode == DecodeMode::kLut ? states : code.entry_of_hash(hash));
      store_vector(halves_ + row_offset(step, 2),
                   reinterpret_bits<Bits8>(_mm256_i32gather_epi32(table, entries, 4)) ^ (hash & sign));
    }
    read_row(halves_, DType::kF16, 1, layout_.tile_size(), tile_);
  }

  // With the mode a constant, the compiler vectorises the computed codes.
  NVC_INLINE void evaluate(DecodeMode mode, int size) const {
    TrellisCode code = layout_.code;
    code.mode = mode;
    const std::uint32_t* __restrict states = states_;
    float* __restrict values = tile_;
    for (int step = 0, steps = layout_.steps(); step < steps; ++step) {
      for (int v = 0; v < size; ++v) values[step * size + v] = code.value(matrix_.table, states[step], v);
    }
  }

  void decode_tile(int tile) const {
    find_states(tile);
    if (layout_.code.vector_size == 2) return look_up_pairs();
    if (layout_.code.mode == DecodeMode::k1Mad) return evaluate(DecodeMode::k1Mad, 1);
    if (layout_.code.mode == DecodeMode::k2Mad) return evaluate(DecodeMode::k2Mad, 1);
    evaluate(layout_.code.mode, layout_.code.vector_size);
  }

  const TrellisMatrix& matrix_;
  const TrellisLayout layout_;
  float* rows_;
  float* tile_;
  std::uint32_t* states_;
  std::uint16_t* halves_;
  std::uint8_t* string_;
};

}  // namespace nvc::ops::NVC_ISA
