// Each file of kernels enters its own into the table.
//
// This folder is compiled once for each instruction set, into the namespace NVC_ISA. Anything with
// external linkage must be in that namespace or NVC_INLINE, which rules out standard containers and
// algorithms: the linker could hand their AVX-512 copies to the rest of the program.
#pragma once

#include "kernels/reference/backend.h"

namespace nvc::NVC_ISA {

void install_int8_layers(CpuBackend& backend);
void install_linear(KernelTable& table);
void install_float_linear(KernelTable& table);
void install_block(KernelTable& table);
void install_mix(KernelTable& table);
void install_pictures(KernelTable& table);
void install_layers(KernelTable& table);
void install_resampling(KernelTable& table);
void install_latents(KernelTable& table);
void install_motion_compensation(KernelTable& table);
void install_motion_matching(KernelTable& table);
void install_motion_smoothing(KernelTable& table);
void install_analysis(KernelTable& table);
void install_motion_search(KernelTable& table);
void install_block_refinement(KernelTable& table);
void install_rd_refinement(KernelTable& table);

}  // namespace nvc::NVC_ISA
