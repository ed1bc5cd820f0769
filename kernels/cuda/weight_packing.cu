// Lays matrices out as int8_product.cuh reads them.
#include <vector>

#include "kernels/cuda/install.cuh"
#include "kernels/cuda/int8_product.cuh"
#include "kernels/gemm/sparse_pattern.h"

namespace nvc::cuda {
namespace {

std::size_t packed_matrix_bytes(int rows, int depth) { return row_offset(rows, depth); }

void pack_strip(std::int8_t* packed, const std::int8_t* weights, int depth) {
  for (int row = 0; row < kStripRows; ++row) {
    for (int column = 0; column < depth; column += 4) {
      const int lane = row / 4 * 4 + column % 16 / 4;
      const int word = column % kStepDepth / 16 * 2 + row % 2;
      memcpy(packed + (fragment_index(column / kStepDepth, row % 4 / 2) + lane) * 16 + word * 4,
             weights + row * depth + column, 4);
    }
  }
}

void pack_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  for (std::ptrdiff_t at = 0; at < row_offset(rows, depth); at += kStripRows * depth)
    pack_strip(static_cast<std::int8_t*>(packed) + at, weights + at, depth);
}

bool pack_sparse_strip(std::int8_t* packed, const std::int8_t* weights, int depth) {
  std::vector<std::int8_t> kept(kStripRows * depth / 2);
  std::vector<std::uint32_t> places(kept.size() / 16);
  for (int at = 0; at < kStripRows * depth; at += 4) {
    const unsigned nibble = nibble_of(weights + at);
    if (!is_sparse_nibble(nibble)) return false;
    for (int i = 0; i < 2; ++i) kept[at / 2 + i] = weights[at + kept_position(nibble, i)];
    const int row = at / depth;
    const int group = at % depth / 4;
    const int lane = row / 4 * 4 + group % 16 / 8 * 2 + row % 2;
    places[fragment_index(group / 16, row % 4 / 2) + lane] |= nibble << (group % 8 * 4);
  }
  pack_strip(packed, kept.data(), depth / 2);
  memcpy(packed + kept.size(), places.data(), places.size() * sizeof(places[0]));
  return true;
}

bool pack_sparse_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  if (depth < kMinSparseDepth) return false;
  for (std::ptrdiff_t at = 0; at < row_offset(rows, depth); at += kStripRows * depth) {
    if (!pack_sparse_strip(static_cast<std::int8_t*>(packed) + at, weights + at, depth)) return false;
  }
  return true;
}

}  // namespace

void install_weight_packing(KernelTable& table) {
  table.network.packed_matrix_bytes = packed_matrix_bytes;
  table.network.pack_matrix = pack_matrix;
  table.network.pack_sparse_matrix = pack_sparse_matrix;
}

}  // namespace nvc::cuda
