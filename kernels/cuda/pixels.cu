// Pixel format conversion, a thread to each pixel.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"

namespace nvc::cuda {
namespace {

constexpr int kPixelThreads = 256;

__global__ void pixel_kernel(const __grid_constant__ PixelArgs args) {
  const int x = blockIdx.x * kPixelThreads + threadIdx.x;
  if (x < args.width) args.compute(x, blockIdx.y);
}

void convert_pixels(Queue& queue, const PixelArgs& args) {
  launch(queue, pixel_kernel, {dim3(ceil_div(args.width, kPixelThreads), args.height), dim3(kPixelThreads)},
         args);
}

}  // namespace

void install_pixels(KernelTable& table) { table.pixels = convert_pixels; }

}  // namespace nvc::cuda
