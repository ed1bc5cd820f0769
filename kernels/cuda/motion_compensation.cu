// Each thread compensates one patch for one side, by the reference's own code.
#include "kernels/cuda/install.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/motion_filter.h"

namespace nvc::cuda {
namespace {

// A warp covers few tiles, because it takes as many rounds as the tile with the most vectors.
constexpr int kPatchesAcross = 8;
constexpr int kPatchesDown = 16;

template <class Filter, int kFirstPlane, int kPlanes>
__global__ void __launch_bounds__(kPatchesAcross* kPatchesDown)
    compensate_kernel(const __grid_constant__ CompensateArgs args) {
  const auto layer = static_cast<int>(blockIdx.x % (2 * kPlanes));
  const PatchPlace place{
      .picture = static_cast<int>(blockIdx.z),
      .future_side = layer % 2 != 0,
      .plane = kFirstPlane + layer / 2,
      .column = static_cast<int>(blockIdx.x / (2 * kPlanes) * kPatchesAcross + threadIdx.x),
      .row = static_cast<int>(blockIdx.y * kPatchesDown + threadIdx.y)};
  if (place.column < patches_along<Filter>(args.past.plane_width(kFirstPlane)) &&
      place.row < patches_along<Filter>(args.past.plane_height(kFirstPlane))) {
    compensate_patch<Filter>(args, place);
  }
}

template <class Filter, int kFirstPlane, int kPlanes>
void compensate_planes(Queue& queue, const CompensateArgs& args) {
  const int columns = ceil_div(patches_along<Filter>(args.past.plane_width(kFirstPlane)), kPatchesAcross);
  const int rows = ceil_div(patches_along<Filter>(args.past.plane_height(kFirstPlane)), kPatchesDown);
  launch(queue, compensate_kernel<Filter, kFirstPlane, kPlanes>,
         {dim3(columns * 2 * kPlanes, rows, args.count), dim3(kPatchesAcross, kPatchesDown)}, args);
}

void compensate(Queue& queue, const CompensateArgs& args) {
  compensate_planes<LumaFilter, 0, 1>(queue, args);
  compensate_planes<ChromaFilter, 1, 2>(queue, args);
}

}  // namespace

void install_motion_compensation(KernelTable& table) { table.motion.compensate = compensate; }

}  // namespace nvc::cuda
