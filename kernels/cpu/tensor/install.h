// Each file of kernels enters its own into the table. As in kernels/cpu/simd, this folder is compiled once
// for each instruction set, and must not instantiate standard containers or algorithms.
#pragma once

#include "kernels/cpu/simd/vector.h"
#include "kernels/runtime/parallel.h"
#include "kernels/tensor/plain.h"

namespace nvc::ops::NVC_ISA {

using namespace nvc::NVC_ISA;

void install_map(KernelTable& table);
void install_gemm(KernelTable& table);
void install_trellis(KernelTable& table);

}  // namespace nvc::ops::NVC_ISA
