#include "kernels/ops/simd/install.h"

namespace nvc::ops::NVC_ISA {

void install_ops(OpTable& table) {
  install_map(table);
  install_gemm(table);
  install_bits(table);
  install_trellis(table);
}

}  // namespace nvc::ops::NVC_ISA
