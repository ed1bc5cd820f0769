// What each back end's folder gives its device.
#pragma once

#include "kernels/table.h"

namespace nvc {

struct CpuBackend {
  KernelTable kernels;
  // Issues int8 products on registers alone and returns how many multiply-adds that was.
  double (*spin_int8_products)(int rounds);
};

namespace reference {
void install(CpuBackend& backend);
}  // namespace reference

// kernels/cpu/simd is compiled once into each of these. They replace entries of the reference's table.
namespace neon {
void install(CpuBackend& backend);
}  // namespace neon
namespace avx2 {
void install(CpuBackend& backend);
}  // namespace avx2
namespace avx512bw {
void install(CpuBackend& backend);
}  // namespace avx512bw
// These differ from avx2 and avx512bw only in their int8 products, so only those files are compiled again.
namespace avxvnni {
void install_int8_layers(CpuBackend& backend);
}  // namespace avxvnni
namespace avx512vnni {
void install_int8_layers(CpuBackend& backend);
}  // namespace avx512vnni
namespace amx {
void install_int8_layers(CpuBackend& backend);
}  // namespace amx

}  // namespace nvc
