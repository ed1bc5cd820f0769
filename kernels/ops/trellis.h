// Trellis-coded matrices: packing, decoding, products and the search. kernels/trellis_format.h has the
// format.
#pragma once

#include "kernels/ops/context.h"

namespace nvc::ops {

struct TrellisWeights {
  TrellisLayout layout;
  Tensor strings;  // int16 (tiles, words of a tile)
  Tensor table;    // fp16 (2^Q, V); only the table modes have one
  Tensor states;   // optional int16 (tiles, steps), which then stands in for the strings
};

// "lut", "1mad", "2mad", "3inst", "quantlut" or "quantlut_sym".
[[nodiscard]] DecodeMode decode_mode_named(std::string_view name);

// These throw unless the code is one that the kernels take, and the tiles divide the matrix.
void check_code(const TrellisCode& code);
void check_layout(const TrellisLayout& layout);

// Between states and strings. Packing refuses states that are not circular paths, and waits to learn so.
[[nodiscard]] Tensor pack_trellis(Context& context, const TrellisLayout& layout, const Tensor& states);
[[nodiscard]] Tensor unpack_trellis(Context& context, const TrellisLayout& layout, const Tensor& strings);

// The (rows, columns) matrix, in fp32, fp16 or bf16.
[[nodiscard]] Tensor decode_trellis(Context& context, const TrellisWeights& weights,
                                    DType type = DType::kF32);

// What every state decodes to: fp32 (2^L, V).
[[nodiscard]] Tensor trellis_codebook(Context& context, const TrellisCode& code, const Tensor& table = {});

// x (batch, columns), in fp32, fp16 or bf16, times the matrix's transpose, as fp32 (batch, rows). Up to
// kMaxFusedBatch inputs, the matrix is decoded inside the product and never stored.
constexpr int kMaxFusedBatch = 64;
[[nodiscard]] Tensor trellis_product(Context& context, const TrellisWeights& weights, const Tensor& x);

// The tail-biting Viterbi search. Each row of `targets`, which are fp32 and finite, is a tile's weights in
// the order of its string. Returns int16 (rows, steps), the same on every device.
[[nodiscard]] Tensor search_trellis(Context& context, const TrellisCode& code, const Tensor& codebook,
                                    const Tensor& targets);

}  // namespace nvc::ops
