#include "kernels/cpu/simd/install.h"

namespace nvc::NVC_ISA {

void install(CpuBackend& backend) {
  install_int8_product(backend);
  install_linear(backend.kernels);
  install_block(backend.kernels);
  install_mix(backend.kernels);
  install_pictures(backend.kernels);
  install_latents(backend.kernels);
  install_motion_compensation(backend.kernels);
  install_motion_search(backend.kernels);
}

}  // namespace nvc::NVC_ISA
