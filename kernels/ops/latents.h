// Masking, quantising and indexing latents. Tensors are fp16 or fp32, all of one type and shape unless
// stated, and those with channels are (B, C, H, W). Each result is computed in fp32 and rounded once, and
// every device gives the same bytes. R(x) rounds ties to even and clamps to -128..127.
#pragma once

#include <optional>

#include "kernels/ops/scale_table.h"

namespace nvc::ops {

struct Rounded {
  Tensor values;
  Tensor int8;
};
// R(z), twice.
[[nodiscard]] Rounded round_and_to_int8(Context& context, const Tensor& z);

struct Divided {
  Tensor step;      // max(q, min)
  Tensor quotient;  // y * (1 / step)
};
[[nodiscard]] Divided clamp_reciprocal_with_quant(Context& context, const Tensor& q, const Tensor& y,
                                                  float min);

// (a + b) * q.
[[nodiscard]] Tensor add_and_multiply(Context& context, const Tensor& a, const Tensor& b, const Tensor& q);

// The 0s and 1s of one of 2 or 4 passes. Together the passes cover each element once.
[[nodiscard]] Tensor pass_mask(Context& context, DType type, const Shape& shape, int passes, int pass);

struct MaskedPass {
  Tensor residuals;       // (y - means * mask) * mask
  Tensor symbols;         // R(residuals), but 0 where the masked scale is at most the threshold
  Tensor reconstruction;  // symbols + means * mask
  Tensor scales;          // scales * mask
};
[[nodiscard]] MaskedPass process_with_mask(Context& context, const Tensor& y, const Tensor& scales,
                                           const Tensor& means, const Tensor& mask,
                                           std::optional<float> threshold = {});

// The sum of the two channel halves of x * mask. In place, the result is a view of x's first half.
Tensor combine_for_reading_2x(Context& context, const Tensor& x, const Tensor& mask, bool in_place = false);

// (y + means) * mask, where y has a half or a quarter of the channels, and repeats.
[[nodiscard]] Tensor restore_y_2x(Context& context, const Tensor& y, const Tensor& means, const Tensor& mask);
[[nodiscard]] Tensor restore_y_4x(Context& context, const Tensor& y, const Tensor& means, const Tensor& mask);

struct Concatenated {
  Tensor own;  // a view of `all`
  Tensor all;
};
// Room for `shape`, with a copy of `extra`'s channels before or after it if that is present.
[[nodiscard]] Concatenated concatenation(Context& context, const Checker& check, DType type,
                                         const Shape& shape, const Tensor& extra, bool extra_first);
[[nodiscard]] Concatenated restore_y_2x_with_cat_after(Context& context, const Tensor& y, const Tensor& means,
                                                       const Tensor& mask, const Tensor& extra);

struct ScaleIndexes {
  Tensor levels;  // uint8
  Tensor keep;    // bool: whether the clamped scale is above `skip`; absent without one
};
[[nodiscard]] ScaleIndexes build_index_dec(Context& context, const Tensor& scales, const ScaleTable& table,
                                           std::optional<float> skip = {});

// int16 256 * symbol + level; the symbols may also be int8. With `skip` it lists only the kept elements, flat
// and in order, and waits for the queue to learn how many they are.
[[nodiscard]] Tensor build_index_enc(Context& context, const Tensor& symbols, const Tensor& scales,
                                     const ScaleTable& table, std::optional<float> skip = {});

struct KeptIndexes {
  Tensor values;  // with room for every element
  Tensor count;   // int32 (1)
};
// The same with `skip`, but the count stays on the device, so that nothing waits.
[[nodiscard]] KeptIndexes list_kept_indexes(Context& context, const Tensor& symbols, const Tensor& scales,
                                            const ScaleTable& table, float skip);

}  // namespace nvc::ops
