#include "kernels/ops/trellis.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/ops/elementwise.h"
#include "kernels/ops/gemm.h"

namespace nvc::ops {
namespace {

// The weights, contiguous, and the kernels' view of them.
struct CheckedWeights {
  TrellisWeights held;
  TrellisMatrix matrix;

  CheckedWeights(Context& context, const Checker& check, const TrellisWeights& weights) : held(weights) {
    const TrellisLayout& layout = weights.layout;
    const auto hold = [&](const char* name, Tensor& tensor, DType type, const Shape& shape) {
      check.matches(name, tensor, type, shape);
      tensor = contiguous(context, tensor);
    };
    if (held.states.present()) {
      hold("the state array", held.states, kI16, {layout.tiles(), layout.steps()});
    } else {
      hold("the string array", held.strings, kI16, {layout.tiles(), layout.tile_words()});
    }
    if (layout.code.has_table())
      hold("the table", held.table, kF16, {1 << layout.code.table_bits, layout.code.vector_size});
    matrix = {layout, held.strings.as<std::uint8_t>(), held.states.as<std::uint16_t>(),
              held.table.as<std::uint16_t>()};
  }
};

Tensor decode(Context& context, const Checker& check, const TrellisWeights& weights, DType type) {
  const CheckedWeights checked(context, check, weights);
  Tensor matrix = context.empty(type, {weights.layout.rows, weights.layout.columns});
  check.type("the result", matrix, {kF32, kF16, kBf16});
  context.kernels().decode_trellis(context.queue(), {checked.matrix, matrix.data, type});
  return matrix;
}

}  // namespace

DecodeMode decode_mode_named(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {"lut",   "1mad",     "2mad",
                                                      "3inst", "quantlut", "quantlut_sym"};
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  Checker("trellis").that(found != kNames.end(),
                          "the decode mode must be lut, 1mad, 2mad, 3inst, quantlut or quantlut_sym");
  return static_cast<DecodeMode>(found - kNames.begin());
}

void check_code(const TrellisCode& code) {
  const Checker check("trellis");
  check.that(code.state_bits >= 1 && code.state_bits <= 16, "a state has 1 to 16 bits");
  check.that(code.bits_per_weight >= 1 && code.bits_per_weight <= 8 && code.vector_size >= 1 &&
                 code.vector_size <= 8 && code.step_bits() <= std::min(8, code.state_bits),
             "a step (K V) has 1 to 8 bits, and no more than a state");
  check.that(code.mode <= DecodeMode::kQuantLutSym, "there is no such decode mode");
  check.that(code.has_table() || code.vector_size == 1,
             "1mad, 2mad and 3inst give one weight for each state");
  check.that(code.mode != DecodeMode::kLut || code.table_bits == code.state_bits,
             "lut needs an entry for each state");
  check.that(!code.has_table() || (code.table_bits >= 1 &&
                                   code.table_bits <= (code.mode == DecodeMode::kQuantLutSym ? 15 : 16)),
             "a table has 1 to 16 index bits, or to 15 for quantlut_sym");
}

void check_layout(const TrellisLayout& layout) {
  const Checker check("trellis");
  check_code(layout.code);
  check.that(count_elements({layout.rows, layout.columns}) > 0, "the matrix is empty");
  const std::ptrdiff_t tile_size = count_elements({layout.tile_rows, layout.tile_columns});
  check.that(tile_size > 0 && tile_size <= 1 << 16, "a tile has 1 to 65536 weights");
  if (layout.rows % layout.tile_rows != 0 || layout.columns % layout.tile_columns != 0)
    check.refuse("tiles of " + describe({layout.tile_rows, layout.tile_columns}) + " do not divide " +
                 describe({layout.rows, layout.columns}));
  check.that(
      layout.tile_size() % layout.code.vector_size == 0 && layout.string_bits() >= layout.code.state_bits,
      "a tile needs whole steps, and at least a state's bits");
  check.that(
      layout.order == TrellisOrder::kRowMajor || (layout.tile_rows == 16 && layout.tile_columns == 16 &&
                                                  layout.rows % 32 == 0 && layout.columns % 32 == 0),
      "the fragment order needs tiles of 16 x 16, in an even number each way");
}

Tensor pack_trellis(Context& context, const TrellisLayout& layout, const Tensor& states) {
  const Checker check("pack_trellis");
  check_layout(layout);
  check.matches("the state array", states, kI16, {layout.tiles(), layout.steps()});
  const Tensor paths = contiguous(context, states);
  Tensor strings = context.empty(kI16, {layout.tiles(), layout.tile_words()});
  const TrellisMatrix matrix{layout, strings.as<std::uint8_t>(), paths.as<std::uint16_t>()};
  check.that(context.accepts(context.kernels().pack_trellis, {matrix}),
             "the states of a tile are not a circular path");
  return strings;
}

Tensor unpack_trellis(Context& context, const TrellisLayout& layout, const Tensor& strings) {
  check_layout(layout);
  Checker("unpack_trellis").matches("the string array", strings, kI16, {layout.tiles(), layout.tile_words()});
  const Tensor words = contiguous(context, strings);
  Tensor states = context.empty(kI16, {layout.tiles(), layout.steps()});
  context.kernels().unpack_trellis(context.queue(),
                                   {{layout, words.as<std::uint8_t>(), states.as<std::uint16_t>()}});
  return states;
}

Tensor decode_trellis(Context& context, const TrellisWeights& weights, DType type) {
  check_layout(weights.layout);
  return decode(context, Checker("decode_trellis"), weights, type);
}

Tensor trellis_codebook(Context& context, const TrellisCode& code, const Tensor& table) {
  const Checker check("trellis_codebook");
  check_code(code);
  std::vector<std::uint16_t> states(code.states());
  std::iota(states.begin(), states.end(), 0);
  const TrellisLayout layout{code, code.states(), code.vector_size, 1, code.vector_size};
  return decode(context, check, {layout, {}, table, context.upload(kI16, {code.states(), 1}, states)}, kF32);
}

Tensor trellis_product(Context& context, const TrellisWeights& weights, const Tensor& x) {
  const Checker check("trellis_product");
  check_layout(weights.layout);
  check.type("x", x, {kF32, kF16, kBf16});
  check.rank("x", x, 2);
  check.shape("x", x, {x.extent(0), weights.layout.columns});
  if (x.extent(0) > kMaxFusedBatch)
    return gemm(context, x, decode(context, check, weights, x.type).transposed(), {.out_type = kF32});
  const CheckedWeights checked(context, check, weights);
  const Tensor inputs = contiguous(context, x);
  Tensor out = context.empty(kF32, {x.extent(0), weights.layout.rows});
  if (out.size() > 0)
    context.kernels().trellis_product(context.queue(), {checked.matrix, inputs.data, x.type, out.as<float>(),
                                                        static_cast<int>(x.extent(0))});
  return out;
}

Tensor search_trellis(Context& context, const TrellisCode& code, const Tensor& codebook,
                      const Tensor& targets) {
  const Checker check("search_trellis");
  check.type("the input", targets, {kF32});
  check.rank("the input", targets, 2);
  const auto length = static_cast<int>(targets.extent(1));
  check_layout({code, static_cast<int>(targets.extent(0)), length, 1, length});
  check.matches("the codebook", codebook, kF32, {code.states(), code.vector_size});
  const Tensor planes = contiguous(context, codebook.transposed());
  const Tensor values = contiguous(context, targets);
  TrellisSearchArgs args{code, static_cast<int>(targets.extent(0)), length / code.vector_size,
                         planes.as<float>(), values.as<float>()};
  Tensor states = context.empty(kI16, {args.sequences, args.steps});
  // Enough to fill a GPU, within a gigabyte.
  args.workers = static_cast<int>(clamped<std::ptrdiff_t>(
      (1 << 30) / args.worker_bytes(), 1, std::min(args.sequences, context.device().is_gpu() ? 256 : 64)));
  const Tensor scratch = context.empty(kU8, {args.workers, args.worker_bytes()});
  args.states = states.as<std::uint16_t>();
  args.scratch = scratch.as<std::uint8_t>();
  context.kernels().search_trellis(context.queue(), args);
  return states;
}

}  // namespace nvc::ops
