#include "kernels/cpu/simd/install.h"

namespace nvc::NVC_ISA {

void install(CpuBackend& backend) {
  install_int8_layers(backend);
  install_float_linear(backend.kernels);
  install_mix(backend.kernels);
  install_latents(backend.kernels);
  install_pictures(backend.kernels);
  install_layers(backend.kernels);
  install_resampling(backend.kernels);
  install_motion_compensation(backend.kernels);
  install_motion_matching(backend.kernels);
  install_motion_smoothing(backend.kernels);
  install_analysis(backend.kernels);
#ifdef __x86_64__
  install_motion_search(backend.kernels);
  install_block_refinement(backend.kernels);
  install_rd_refinement(backend.kernels);
#endif
}

}  // namespace nvc::NVC_ISA
