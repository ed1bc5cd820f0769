#include "kernels/reference/install.h"

namespace nvc::reference {
namespace {

double spin_int8_products(int rounds) {
  std::int8_t weights[64] = {1};
  std::int8_t activations[64] = {1};
  std::int32_t sum = 0;
  for (int round = 0; round < rounds; ++round) {
    // Hides the values from the compiler, which would otherwise compute one product and reuse it.
    asm volatile("" : "+m"(weights), "+m"(activations), "+r"(sum));
    for (std::size_t k = 0; k < sizeof weights; ++k) sum += weights[k] * activations[k];
  }
  return static_cast<double>(sizeof weights) * rounds;
}

}  // namespace

void install(CpuBackend& backend) {
  backend.spin_int8_products = spin_int8_products;
  install_network(backend.kernels);
  install_mix(backend.kernels);
  install_pictures(backend.kernels);
  install_pixels(backend.kernels);
  install_latents(backend.kernels);
  install_rans(backend.kernels);
  install_motion(backend.kernels);
  install_cells(backend.kernels);
}

}  // namespace nvc::reference
