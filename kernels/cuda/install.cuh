// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/cuda/cuda_device.h"
#include "kernels/table.h"

namespace nvc::cuda {

void install_linear(KernelTable& table);
void install_float_linear(KernelTable& table);
void install_weight_packing(KernelTable& table);
void install_block(KernelTable& table);
void install_hopper_block(KernelTable& table);
void install_hopper_linear(KernelTable& table);
void install_mix(KernelTable& table);
void install_pictures(KernelTable& table);
void install_pixels(KernelTable& table);
void install_latents(KernelTable& table);
void install_rans(KernelTable& table);
void install_motion_compensation(KernelTable& table);
void install_motion_planes(KernelTable& table);
void install_motion_search(KernelTable& table);
void install_rd_refinement(KernelTable& table);
void install_cells(KernelTable& table);

// On mma.sync, for any shape.
void run_block(Queue& queue, const BlockArgs& args);
void run_linear(Queue& queue, const LinearArgs& args);

// Queues products and nothing else, and returns their multiply-adds.
double spin_wgmma(Queue& queue, int blocks);

double measure_int8_peak(Queue& queue, int multiprocessors, CudaLevel level);

}  // namespace nvc::cuda
