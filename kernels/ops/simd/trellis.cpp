// Trellis decoding, its product and search, and the Hadamard rotation.
#include "kernels/ops/simd/band_decoder.h"

namespace nvc::ops::NVC_ISA {
namespace {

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

// The results follow the values.
void rotate_vectors(const HadamardArgs& args, int first, float* values) {
  auto* vectors = reinterpret_cast<Floats*>(values);
  const int count = args.size / kFloatLanes;
  const int per_block = args.block() / kFloatLanes;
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
    rotate_vectors(args, first, values);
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
