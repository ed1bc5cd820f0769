// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/cuda/cuda_device.h"
#include "kernels/kernel_table.h"

namespace nvc::cuda {

double measure_int8_peak(Queue& queue, int multiprocessors, CudaLevel level);

}  // namespace nvc::cuda
