// Trellis decoding, its product and its search.
#include "kernels/cpu/tensor/band_decoder.h"

namespace nvc::ops::NVC_ISA {
namespace {

void decode(Queue& queue, const DecodeTrellisArgs& args) {
  const TrellisMatrix& matrix = args.matrix;
  const TrellisLayout& layout = matrix.layout;
  parallel_for(queue, layout.rows / layout.tile_rows, [&](int band) {
    const BandDecoder decoder(matrix, thread_scratch(BandDecoder::bytes(layout)));
    decoder.decode(band);
    for (int y = 0; y < layout.tile_rows; ++y)
      write_row(
          element_address(args.weights, args.type, row_offset(band * layout.tile_rows + y, layout.columns)),
          args.type, 1, layout.columns, decoder.row(y));
  });
}

void multiply_trellis(Queue& queue, const TrellisProductArgs& args) {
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
    if (args.tails() < kFloatLanes) return args(worker);
    args.run_worker(worker,
                    [&](const float* target, const float* before, float* after, std::uint8_t* chosen) {
                      relax_vectors(args, target, before, after, chosen);
                    });
  });
}

}  // namespace

void install_trellis(KernelTable& table) {
  table.tensor.decode_trellis = decode;
  table.tensor.trellis_product = multiply_trellis;
  table.tensor.search_trellis = search;
}

}  // namespace nvc::ops::NVC_ISA
