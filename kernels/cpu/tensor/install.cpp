#include "kernels/cpu/tensor/install.h"

namespace nvc::ops::NVC_ISA {

void install(KernelTable& table) {
  install_map(table);
  install_gemm(table);
  install_trellis(table);
}

}  // namespace nvc::ops::NVC_ISA
