// Compressing 2:4 matrices, and arranging them for a back end's product.
#pragma once

#include "kernels/gemm/sparse_pattern.h"
#include "kernels/tensor/gemm.h"

namespace nvc::ops {

// A matrix of m rows and k columns, k a multiple of 4, as its kept values and their positions.
struct CompressedMatrix {
  int m = 0;
  int k = 0;
  Matrices values;                   // (m, k / 2), with contiguous rows
  std::uint8_t* metadata = nullptr;  // (m, row_bytes()): a nibble for each group, low first

  // Stands for the groups outside the matrix.
  static constexpr unsigned kPaddingNibble = sparse_nibble(0);

  [[nodiscard]] NVC_INLINE int row_bytes() const { return ceil_div(k, 8); }
  [[nodiscard]] NVC_INLINE unsigned nibble(int row, int group) const {
    if (row >= m || 4 * group >= k) return kPaddingNibble;
    return (metadata[row_offset(row, row_bytes()) + group / 2] >> (group % 2 * 4)) & 15U;
  }

  // Fills one byte of metadata and its values. Returns whether both groups are sparse enough.
  [[nodiscard]] NVC_INLINE bool compress_byte(const Matrices& dense, int row, int byte) const {
    return bytes_of(dense.type) == 1 ? compress_as<std::uint8_t>(dense, row, byte)
                                     : compress_as<std::uint16_t>(dense, row, byte);
  }

  template <class Word>
  [[nodiscard]] NVC_INLINE bool compress_as(const Matrices& dense, int row, int byte) const {
    // A float's -0 is a zero.
    const Word magnitude = dense.type == DType::kI8 ? 0xFF : static_cast<Word>(~0U) >> 1;
    const auto element = [&](int column) {
      return *reinterpret_cast<const Word*>(dense.address(0, row, column));
    };
    unsigned nibbles[2] = {kPaddingNibble, kPaddingNibble};
    NVC_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int group = 2 * byte + half;
      if (4 * group >= k) break;
      unsigned nonzero = 0;
      for (int i = 0; i < 4; ++i) nonzero |= ((element(4 * group + i) & magnitude) != 0 ? 1U : 0U) << i;
      nibbles[half] = sparse_nibble(nonzero);
      for (int which = 0; which < 2; ++which) {
        *reinterpret_cast<Word*>(values.address(0, row, 2 * group + which)) =
            element(4 * group + kept_position(nibbles[half], which));
      }
    }
    metadata[row_offset(row, row_bytes()) + byte] = nibbles[0] | nibbles[1] << 4;
    return nibbles[0] != 0 && nibbles[1] != 0;
  }
};

struct CompressArgs {
  Matrices dense;
  CompressedMatrix matrix;
  Fault fault;  // a group is not 2:4

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return row_offset(matrix.m, matrix.row_bytes()); }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const auto byte = static_cast<int>(item);
    fault.raise_unless(matrix.compress_byte(dense, byte / matrix.row_bytes(), byte % matrix.row_bytes()));
  }
};

// Lays a matrix out for the back end's product. The plain layout, which a CPU multiplies faster, is dense.
struct ArrangeArgs {
  CompressedMatrix matrix;
  std::uint8_t* arranged = nullptr;
  Fault fault;  // a nibble names no pair

  static std::size_t dense_bytes(const CompressedMatrix& of) {
    return row_offset(of.m, of.k) * bytes_of(of.values.type);
  }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return matrix.m; }
  NVC_INLINE void operator()(std::ptrdiff_t item) const {
    const auto row = static_cast<int>(item);
    const Matrices dense{arranged, matrix.values.type, 0, matrix.k};
    const std::size_t element = bytes_of(dense.type);
    memset(dense.address(0, row, 0), 0, matrix.k * element);
    for (int kept = 0; kept < matrix.k / 2; ++kept) {
      const unsigned nibble = matrix.nibble(row, kept / 2);
      fault.raise_unless(is_sparse_nibble(nibble));
      memcpy(dense.address(0, row, kept / 2 * 4 + kept_position(nibble, kept % 2)),
             matrix.values.address(0, row, kept), element);
    }
  }
};

}  // namespace nvc::ops
