#include "kernels/cpu/simd/int8_product.h"

#include "kernels/cpu/simd/install.h"

namespace nvc::NVC_ISA {
namespace {

std::size_t packed_matrix_bytes(int rows, int depth) { return strip_offset(rows, packed_depth(depth)); }

void pack_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  auto* const strips = static_cast<std::uint8_t*>(packed);
  memset(strips, 0, packed_matrix_bytes(rows, depth));
  for (int row = 0; row < rows; ++row) {
    std::uint8_t* const to = strips + strip_offset(row, packed_depth(depth)) + place_in_strip(row);
    for (int k = 0; k < depth; k += 4) memcpy(to + line_offset(k), weights + row_offset(row, depth) + k, 4);
  }
  // AMX starts its sums from zero, and ignores what this writes.
  for (int row = 0; row < rows; row += kFloatLanes) seal_rows(strips, row, packed_depth(depth));
}

#ifdef NVC_AMX
double spin_int8_products(int rounds) {
  const ProductScope scope;
  alignas(64) std::uint8_t operands[tiles::kSquare * tiles::kDepth];
  for (std::size_t at = 0; at < sizeof operands; ++at) operands[at] = static_cast<std::uint8_t>(at * 37);
  tiles::clear_square();
  tiles::multiply_step(operands, tiles::kDepth, operands, sizeof operands / 2);
  const int steps = rounds / 4;
  for (int step = 0; step < steps; ++step) tiles::repeat_step();
  return 1.0 * tiles::kSquare * tiles::kSquare * tiles::kDepth * steps;
}
#else
// Hides a value from the compiler, which would otherwise compute one product and reuse it.
NVC_INLINE void hide(Ints& value) {
#ifdef __aarch64__
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+v"(value));
#endif
}

double spin_int8_products(int rounds) {
  Ints sums[kProductRows][kProductVectors] = {};
  Ints activations = Ints{} + 0x1F2E3D4C;
  Ints weights[kProductVectors];
  for (Ints& vector : weights) {
    hide(activations);
    vector = activations;
  }
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 6
    for (auto& row : sums) {
      hide(activations);
#pragma GCC unroll 4
      for (int v = 0; v < kProductVectors; ++v) {
        multiply_add(row[v], activations, weights[v]);
        hide(row[v]);
      }
    }
  }
  return 4.0 * kFloatLanes * kProductVectors * kProductRows * rounds;
}
#endif

}  // namespace

void install_int8_layers(CpuBackend& backend) {
  backend.kernels.network.packed_matrix_bytes = packed_matrix_bytes;
  backend.kernels.network.pack_matrix = pack_matrix;
#ifdef NVC_SPARSE_PRODUCT
  backend.kernels.network.pack_sparse_matrix = pack_sparse_matrix;
#else
  backend.kernels.network.pack_sparse_matrix = nullptr;  // avx2's would not suit this block()
#endif
  backend.spin_int8_products = spin_int8_products;
  install_linear(backend.kernels);
  install_block(backend.kernels);
}

}  // namespace nvc::NVC_ISA
