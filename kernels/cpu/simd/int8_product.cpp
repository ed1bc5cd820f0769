#include "kernels/cpu/simd/int8_product.h"

#include "kernels/cpu/simd/install.h"

namespace nvc::NVC_ISA {
namespace {

struct Accumulate {
  float* totals;
  int stride;

  [[nodiscard]] NVC_INLINE float* at(int row, int channel) const {
    return totals + row_offset(row, stride) + channel;
  }
  [[nodiscard]] NVC_INLINE Floats start(int row, int channel) const { return load_floats(at(row, channel)); }
  NVC_INLINE void finish(int row, int channel, Floats total) const { store_vector(at(row, channel), total); }
};

std::size_t packed_matrix_bytes(int rows, int depth) { return rows / kStripRows * strip_bytes(depth); }

void pack_matrix(void* packed, const std::int8_t* weights, int rows, int depth) {
  for (int row = 0; row < rows; ++row) {
    const std::int8_t* from = weights + row_offset(row, depth);
    auto* to =
        static_cast<std::int8_t*>(packed) + row / kStripRows * strip_bytes(depth) + row % kStripRows * 4;
    std::int32_t start = 0;
    for (int k = 0; k < depth; ++k) start -= kActivationOffset * from[k];
    memcpy(to, &start, sizeof start);
    for (int k = 0; k < depth; k += 4) memcpy(to + row_offset(1 + k / 4, kStripLine), from + k, 4);
  }
}

double spin_int8_products(int rounds) {
  Ints sums[kProductRows][kProductVectors] = {};
  Ints activations = Ints{} + 0x1F2E3D4C;
  Weights weights[kProductVectors];
  for (Weights& vector : weights) {
    asm volatile("" : "+v"(activations));
    vector = Weights::load(&activations);
  }
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 6
    for (auto& row : sums) {
      // Hides the values from the compiler, which would otherwise compute one product and reuse it.
      asm volatile("" : "+v"(activations));
#pragma GCC unroll 4
      for (int v = 0; v < kProductVectors; ++v) {
        weights[v].multiply_add(row[v], activations);
        asm volatile("" : "+v"(row[v]));
      }
    }
  }
  return 4.0 * kFloatLanes * kProductVectors * kProductRows * rounds;
}

}  // namespace

void accumulate_product(const QuantisedTile& tile, int rows, int depth, const MatrixView& matrix,
                        int first_row, int outputs, FloatTile& totals) {
  multiply_tile(tile, rows, depth, matrix, first_row, outputs, Accumulate{totals.values, outputs});
}

void install_int8_product(CpuBackend& backend) {
  backend.kernels.network.packed_matrix_bytes = packed_matrix_bytes;
  backend.kernels.network.pack_matrix = pack_matrix;
  backend.spin_int8_products = spin_int8_products;
}

}  // namespace nvc::NVC_ISA
