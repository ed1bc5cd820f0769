// Packing bools and small integers into words, low bit first. Signed words are plain bit patterns.
// Functions that can meet a value too large for its bits wait for the queue, to refuse it.
#pragma once

#include "kernels/ops/context.h"

namespace nvc::ops {

// uint8 (...) to bool (..., bits). With `legacy` the top bit comes first, otherwise bit 0.
[[nodiscard]] Tensor to_binary(Context& context, const Tensor& values, int bits, bool legacy = true);
[[nodiscard]] Tensor from_binary(Context& context, const Tensor& binary, int bits, bool legacy = true);

struct PackedBools {
  Tensor words;
  int padding = 0;  // the zero bits that fill the last word
};
// bool (N) to words of uint8, int16 or int32.
[[nodiscard]] PackedBools pack_bools_into_integers(Context& context, const Tensor& bools, DType word);
[[nodiscard]] Tensor unpack_integers_into_bools(Context& context, const Tensor& words, int padding);

// uint8 of any shape, flattened, to words that it must fill exactly. Values may straddle words.
[[nodiscard]] Tensor pack_integer_tensors(Context& context, const Tensor& values, int bits,
                                          DType word = DType::kI16);
[[nodiscard]] Tensor unpack_integer_tensors(Context& context, const Tensor& words, int bits);

}  // namespace nvc::ops
