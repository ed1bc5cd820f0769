// The definition of the dense product, and of a 2:4 matrix as the dense one that it stands for.
#include "kernels/ops/reference/install.h"

namespace nvc::ops::reference {
namespace {

void multiply(Queue& queue, const GemmArgs& args) {
  parallel_for(queue, args.batches * args.m, [&](int index) {
    const int batch = index / args.m;
    const int row = index % args.m;
    for (int column = 0; column < args.n; ++column) {
      if (args.b.type == DType::kI8) {
        const auto* a = reinterpret_cast<const std::int8_t*>(args.a.address(batch, row, 0));
        const auto* b = reinterpret_cast<const std::int8_t*>(args.b.address(batch, 0, column));
        std::int32_t sum = 0;
        for (int k = 0; k < args.k; ++k) sum += a[k] * b[k];
        args.epilogue.finish(batch, row, column, sum);
      } else {
        float sum = 0;
        for (int k = 0; k < args.k; ++k)
          sum = Math<float>::fma(args.a.load(batch, row, k), args.b.load(batch, k, column), sum);
        args.epilogue.finish(batch, row, column, sum);
      }
    }
  });
}

void compress(Queue& queue, const Matrices& dense, const CompressedMatrix& matrix, std::int32_t* fault) {
  parallel_for(queue, matrix.m, [&](int row) {
    for (int byte = 0; byte < matrix.row_bytes(); ++byte) {
      if (!matrix.compress_byte(dense, row, byte)) raise_fault(*fault);
    }
  });
}

std::size_t expanded_bytes(const CompressedMatrix& matrix) {
  return row_offset(matrix.m, matrix.k) * bytes_of(matrix.values.type);
}

void expand(Queue& queue, const CompressedMatrix& matrix, void* expanded, std::int32_t* fault) {
  const Matrices dense{expanded, matrix.values.type, 0, matrix.k};
  const std::size_t element = bytes_of(dense.type);
  parallel_for(queue, matrix.m, [&](int row) {
    std::memset(dense.address(0, row, 0), 0, matrix.k * element);
    for (int kept = 0; kept < matrix.k / 2; ++kept) {
      const unsigned nibble = matrix.nibble(row, kept / 2);
      if (!is_sparse_nibble(nibble)) raise_fault(*fault);
      std::memcpy(dense.address(0, row, kept / 2 * 4 + kept_position(nibble, kept % 2)),
                  matrix.values.address(0, row, kept), element);
    }
  });
}

}  // namespace

void install_gemm(OpTable& table) {
  table.gemm = {.alignment = 1,
                .multiplies_fp8 = true,
                .reads_rows_of_b = [](DType type) { return type != DType::kI8; },
                .scratch_bytes = [](const GemmArgs&) { return std::size_t{0}; },
                .multiply = multiply};
  table.sparse = {compress, expanded_bytes, expand};
}

}  // namespace nvc::ops::reference
