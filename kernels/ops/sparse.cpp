#include "kernels/ops/sparse.h"

#include "kernels/ops/elementwise.h"

namespace nvc::ops {

Compressed compress(Context& context, const Tensor& a) {
  const Checker check("compress");
  check.type("A", a, {kF16, kBf16, kF8, kI8});
  check.rank("A", a, 2);
  const auto m = static_cast<int>(a.extent(0));
  const auto k = static_cast<int>(a.extent(1));
  check.that(m > 0 && k > 0 && k % 4 == 0, "A needs rows, and a positive multiple of 4 columns");
  Compressed result{context.empty(a.type, {m, k / 2}), context.empty(kU8, {m, ceil_div(k, 8)})};
  const CompressedMatrix matrix{m, k, matrices_of(result.values), result.metadata.as<std::uint8_t>()};
  check.that(context.accepts(context.kernels().compress, {matrices_of(a), matrix}),
             "A has a group of four with more than two non-zeros");
  return result;
}

SparseMatrix::SparseMatrix(Context& context, const Tensor& values, const Tensor& metadata, bool transposed)
    : device_(&context.device()), type_(values.type) {
  const Checker check("gemm_sp");
  check.type("A", values, {kF16, kBf16, kF8, kI8});
  check.rank("A", values, 2);
  const Tensor kept =
      converted(context, transposed ? values.transposed() : values, product_type(context, type_));
  check.that(kept.size() > 0 && kept.extent(1) % 2 == 0,
             "A needs rows, and two values for each group of four");
  check.that(kept.size() <= kMaxElements / 4, "A is too large");
  m_ = static_cast<int>(kept.extent(0));
  k_ = static_cast<int>(2 * kept.extent(1));
  check.type("the metadata", metadata, {kU8, kI16, kI32});
  const int word = bytes_of(metadata.type);
  check.that(word == 1 || k_ % (8 * word) == 0, "the metadata's words do not divide a row; use uint8");
  check.shape("the metadata", metadata, {m_, ceil_div(k_, 8 * word)});

  const Tensor nibbles = contiguous(context, metadata);
  const CompressedMatrix matrix{m_, k_, matrices_of(kept), nibbles.as<std::uint8_t>()};
  const TensorKernels& kernels = context.kernels();
  arranged_ = context.empty(kU8, {static_cast<std::ptrdiff_t>(kernels.arranged_bytes(matrix))});
  check.that(context.accepts(kernels.arrange, {matrix, arranged_.as<std::uint8_t>()}),
             "the metadata has a nibble other than 4, 8, 9, C, D and E");
}

Tensor SparseMatrix::multiply(Context& context, const Tensor& b, const GemmOptions& options) const {
  const Checker check("gemm_sp");
  check.that(&context.device() == device_, "A was arranged for another device");
  check.rank("B", b, 2);
  check.matches("B", b, type_, {k_, b.extent(1)});
  const GemmArgs args{.k = k_, .a = {arranged_.data, product_type(context, type_), 0, k_, 1}, .sparse = true};
  return multiply_prepared(context, check, args, b, {m_, b.extent(1)}, type_ == kI8 ? kI32 : kF32, options);
}

Tensor gemm_sp(Context& context, const Tensor& values, const Tensor& metadata, const Tensor& b, bool trans_a,
               bool trans_b, const GemmOptions& options) {
  Checker("gemm_sp").rank("B", b, 2);
  return SparseMatrix(context, values, metadata, trans_a)
      .multiply(context, trans_b ? b.transposed() : b, options);
}

}  // namespace nvc::ops
