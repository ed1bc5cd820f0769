// Elementwise operations: a thread takes eight elements of a row, with wide accesses wherever an operand's
// own address allows them.
#include "kernels/ops/cuda/map_operands.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kThreads = 256;

struct Walk {
  unsigned runs_per_row;
  unsigned rows;
  bool down_columns;  // neighbouring threads take neighbouring rows, which suits a transposed input
};

template <MapOp Op>
__device__ __forceinline__ void map_run(const MapArgs& args, const MapParameters& parameters, unsigned row,
                                        unsigned column) {
  constexpr MapArity kArity = arity_of(Op);
  Cursors<kArity.inputs> from(args.inputs, column);
  Cursors<kArity.outputs> to(args.outputs, column);
#pragma unroll 1
  for (int axis = 1; axis < args.rank; ++axis) {
    const unsigned outer = axis + 1 == args.rank ? 0 : row / args.extents[axis];
    from.advance(args.inputs, axis, row - outer * args.extents[axis]);
    to.advance(args.outputs, axis, row - outer * args.extents[axis]);
    row = outer;
  }
  const int length = minimum<unsigned>(kRun, args.extents[0] - column);
  float inputs[kArity.inputs][kRun];
  float outputs[kArity.outputs][kRun];
  load_inputs(args.inputs, from, length, inputs);
  apply_to_runs<Op>(inputs, outputs, parameters);
#pragma unroll
  for (int i = 0; i < kArity.outputs; ++i) store_output(args.outputs[i], to.at[i], length, outputs[i]);
}

template <MapOp Op>
__global__ void __launch_bounds__(kThreads, 3)
    map_kernel(const __grid_constant__ MapArgs args, const Walk walk) {
  const MapParameters parameters = share_parameters<Op>(args.parameters);
  await_earlier_kernels();
  const unsigned inner = walk.down_columns ? walk.rows : walk.runs_per_row;
#pragma unroll 1
  for (unsigned run = blockIdx.x * kThreads + threadIdx.x; run < walk.rows * walk.runs_per_row;
       run += gridDim.x * kThreads) {
    const unsigned major = args.rank <= 1 ? 0 : run / inner;
    const unsigned minor = run - major * inner;
    map_run<Op>(args, parameters, walk.down_columns ? minor : major,
                kRun * (walk.down_columns ? major : minor));
  }
}

template <MapOp Op>
struct Loop {
  static void run(Queue& queue, const MapArgs& args) {
    const MapOperand& first = args.inputs[0];
    const Walk walk{ceil_div<unsigned>(args.extents[0], kRun), args.rows(),
                    first.strides[0] > 1 && first.strides[1] == 1};
    // Several runs to a thread spread the cost of starting a block.
    const unsigned blocks = minimum<unsigned>(ceil_div<unsigned>(walk.rows * walk.runs_per_row, kThreads),
                                              32 * multiprocessor_count());
    launch_early<map_kernel<Op>>(queue, {blocks, kThreads}, args, walk);
  }
};

struct Depthwise {
  DepthwiseArgs args;

  __device__ void operator()(int at) const {
    args.compute(at / args.width / args.height, at / args.width % args.height, at % args.width);
  }
};

void depthwise(Queue& queue, const DepthwiseArgs& args) {
  for_each_index(queue, row_offset(args.planes * args.height, args.width), Depthwise{args});
}

}  // namespace

void map_strided(Queue& queue, MapOp op, const MapArgs& args) {
  MapKernels kernels{};
  install_map_loops<Loop>(kernels);
  kernels.run[static_cast<int>(op)](queue, args);
}

void install_map(OpTable& table) {
  install_map_loops<Loop>(table.map);
  table.map.depthwise = depthwise;
}

}  // namespace nvc::ops::cuda
