// Trellis decoding, its product and search, and the Hadamard rotation.
#include "kernels/ops/simd/rows.h"

namespace nvc::ops::NVC_ISA {
namespace {

using Words = std::uint32_t __attribute__((vector_size(sizeof(Floats))));

// Weights are decoded a vector at a time: each lane finds its own state in the string.
class BandDecoder {
 public:
  // The floats that one tile takes, and the bytes of working memory.
  static int tile_pitch(const TrellisLayout& layout) { return round_up(layout.tile_size(), kFloatLanes); }
  static std::ptrdiff_t bytes(const TrellisLayout& layout) {
    return row_offset(layout.tile_rows, row_pitch(layout)) * 4 + row_offset(tile_pitch(layout), 6) + 64;
  }
  static int row_pitch(const TrellisLayout& layout) { return round_up(layout.columns, kFloatLanes); }

  BandDecoder(const TrellisMatrix& matrix, void* memory)
      : matrix_(matrix),
        layout_(matrix.layout),
        rows_(static_cast<float*>(memory)),
        tile_(rows_ + row_offset(layout_.tile_rows, row_pitch(layout_))),
        string_(reinterpret_cast<std::uint8_t*>(tile_ + tile_pitch(layout_))) {}

  [[nodiscard]] float* row(int index) const { return rows_ + row_offset(index, row_pitch(layout_)); }

  // Decodes one row of tiles. The rows' padding is zero.
  void decode(int band) const {
    for (int y = 0; y < layout_.tile_rows; ++y)
      store_vector(row(y) + row_pitch(layout_) - kFloatLanes, Floats{});
    for (int across = 0; across < layout_.tiles_across(); ++across) {
      decode_tile(band * layout_.tiles_across() + across);
      for (int y = 0; y < layout_.tile_rows; ++y) {
        float* to = row(y) + row_offset(across, layout_.tile_columns);
        if (layout_.order == TrellisOrder::kRowMajor) {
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

  [[nodiscard]] NVC_INLINE Words states_at(Ints steps) const {
    const TrellisCode& code = layout_.code;
    if (matrix_.states != nullptr)
      return reinterpret_bits<Words>(gather(string_, 2 * steps)) & (code.states() - 1);
    const Ints bit = steps * code.step_bits();
    const auto bytes = reinterpret_bits<Words>(gather(string_, bit >> 3));
    const Words window = bytes << 24 | (bytes & 0xFF00) << 8 | (bytes >> 8 & 0xFF00);
    return window << reinterpret_bits<Words>(bit & 7) >> (32 - code.state_bits);
  }

  [[nodiscard]] NVC_INLINE Floats values_of(Words states, Ints components) const {
    const TrellisCode& code = layout_.code;
    if (!code.has_table()) {
      Floats values;
      for (int lane = 0; lane < kFloatLanes; ++lane) values[lane] = code.value(nullptr, states[lane], 0);
      return values;
    }
    const Words hash = TrellisCode::hash(states);
    const Ints at =
        reinterpret_bits<Ints>(code.mode == DecodeMode::kLut ? states : code.entry_of_hash(hash)) *
            code.vector_size +
        components;
    // The table has an even number of halves, so whole words can be read.
    Ints halves = gather(matrix_.table, at >> 1 << 2) >> ((at & 1) << 4);
    if (code.mode == DecodeMode::kQuantLutSym)
      halves ^= reinterpret_bits<Ints>(hash) & (components == 0) & 0x8000;
    const auto narrow = round_to_int16(to_floats(halves << 16 >> 16));
    return load_f16(&narrow);
  }

  void decode_tile(int tile) const {
    if (matrix_.states != nullptr) {
      memcpy(string_, matrix_.states + row_offset(tile, layout_.steps()),
             sizeof(std::uint16_t) * layout_.steps());
    } else {
      unroll_string(tile);
    }
    const int size = layout_.code.vector_size;
    const float inverse = 1.0F / static_cast<float>(size);
    for (int at = 0; at < layout_.tile_size(); at += kFloatLanes) {
      const Ints positions = minimum(lane_numbers() + at, Ints{} + (layout_.tile_size() - 1));
      const Ints steps = __builtin_convertvector((to_floats(positions) + 0.5F) * inverse, Ints);
      store_vector(tile_ + at, values_of(states_at(steps), positions - steps * size));
    }
  }

  const TrellisMatrix& matrix_;
  const TrellisLayout layout_;
  float* rows_;
  float* tile_;
  std::uint8_t* string_;
};

void decode(Queue& queue, const TrellisMatrix& matrix, void* weights, DType type) {
  const TrellisLayout& layout = matrix.layout;
  parallel_for(queue, layout.rows / layout.tile_rows, [&](int band) {
    const BandDecoder decoder(matrix, thread_scratch(BandDecoder::bytes(layout)));
    decoder.decode(band);
    for (int y = 0; y < layout.tile_rows; ++y)
      write_row(element_address(weights, type, row_offset(band * layout.tile_rows + y, layout.columns)), type,
                1, layout.columns, decoder.row(y));
  });
}

void multiply(Queue& queue, const TrellisProductArgs& args) {
  const TrellisLayout& layout = args.matrix.layout;
  const int pitch = BandDecoder::row_pitch(layout);
  parallel_for(queue, layout.rows / layout.tile_rows, [&](int band) {
    auto* x = static_cast<float*>(thread_scratch(sizeof(float) * pitch + BandDecoder::bytes(layout)));
    const BandDecoder decoder(args.matrix, x + pitch);
    decoder.decode(band);
    for (int input = 0; input < args.batch; ++input) {
      read_row(element_address(args.x, args.x_type, row_offset(input, layout.columns)), args.x_type, 1,
               layout.columns, x);
      for (int y = 0; y < layout.tile_rows; ++y) {
        Floats sums{};
        for (int at = 0; at < pitch; at += kFloatLanes)
          sums += load_floats(decoder.row(y) + at) * load_floats(x + at);
        float total = 0;
        for (int lane = 0; lane < kFloatLanes; ++lane) total += sums[lane];
        args.out[row_offset(input, layout.rows) + row_offset(band, layout.tile_rows) + y] = total;
      }
    }
  });
}

// A vector of tails at a time. Their states' predecessors are the first few of a vector of costs.
void relax_vectors(const TrellisSearchArgs& args, const float* target, const float* before, float* after,
                   std::uint8_t* chosen) {
  const TrellisCode code = args.code;
  const int tails = args.tails();
  const float* codebook = args.codebook;
  const Ints spread = lane_numbers() >> code.step_bits();
  for (int tail = 0; tail < tails; tail += kFloatLanes) {
    Floats least = splat(TrellisSearchArgs::kBarred);
    Ints choice{};
    for (int head = 0, state = tail; head < 1 << code.step_bits(); ++head, state += tails) {
      Floats cost = permute(load_floats(before + (state >> code.step_bits())), spread);
      for (int v = 0; v < code.vector_size; ++v) {
        const Floats error = load_floats(codebook + (v << code.state_bits) + state) - target[v];
        cost = Math<Floats>::fma(error, error, cost);
      }
      choice = cost < least ? Ints{} + head : choice;
      least = Math<Floats>::min(cost, least);
    }
    store_vector(after + tail, least);
    store_low_bytes(chosen + tail, reinterpret_bits<Floats>(choice));
  }
}

void search(Queue& queue, const TrellisSearchArgs& args) {
  parallel_for(queue, args.workers, [&](int worker) {
    args.run_worker(worker,
                    [&](const float* target, const float* before, float* after, std::uint8_t* chosen) {
                      if (args.tails() >= kFloatLanes)
                        return relax_vectors(args, target, before, after, chosen);
                      for (int tail = 0; tail < args.tails(); ++tail)
                        args.relax(target, before, after, chosen, tail);
                    });
  });
}

void hadamard(Queue& queue, const HadamardArgs& args) {
  const int block = args.block();
  parallel_for(queue, args.segments, [&](int segment) {
    auto* values = static_cast<float*>(thread_scratch(sizeof(float) * (2 * args.size + kFloatLanes)));
    const int first = args.first_column(segment);
    read_row(element_address(args.input, args.input_type, row_offset(segment, args.size)), args.input_type, 1,
             args.size, values);
    for (int at = 0; args.before != nullptr && at < args.size; ++at) values[at] *= args.before[first + at];
    if (block < kFloatLanes) {
      for (int span = 1; span < block; span *= 2) butterfly_level(values, args.size, span);
      for (int at = 0; at < args.size; ++at) args.write(segment, at, values);
      return;
    }
    auto* vectors = reinterpret_cast<Floats*>(values);
    const int count = args.size / kFloatLanes;
    const int per_block = block / kFloatLanes;
    for (int span = 1; span < kFloatLanes; span *= 2) {
      const Floats signs = (lane_numbers() & span) != 0 ? splat(-1) : splat(1);
      for (int v = 0; v < count; ++v)
        vectors[v] = Math<Floats>::fma(vectors[v], signs, permute(vectors[v], lane_numbers() ^ span));
    }
    for (int span = 1; span < per_block; span *= 2) butterfly_level(vectors, count, span);
    for (int v = 0; v < count; ++v) {
      Floats value{};
      for (int j = 0; j < args.order; ++j)
        value = Math<Floats>::fma(splat(args.signs[v / per_block * args.order + j]),
                                  vectors[j * per_block + v % per_block], value);
      value *= args.factor;
      if (args.after != nullptr) value *= load_floats(args.after + first + row_offset(v, kFloatLanes));
      if (args.bias != nullptr) value += load_floats(args.bias + first + row_offset(v, kFloatLanes));
      vectors[count + v] = value;
    }
    write_row(element_address(args.output, args.output_type, row_offset(segment, args.size)),
              args.output_type, 1, args.size, values + args.size);
  });
}

}  // namespace

void install_trellis(OpTable& table) {
  table.trellis.decode = decode;
  table.trellis.multiply = multiply;
  table.trellis.search = search;
  table.trellis.hadamard = hadamard;
}

}  // namespace nvc::ops::NVC_ISA
