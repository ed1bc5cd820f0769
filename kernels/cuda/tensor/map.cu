// Elementwise operations: a thread takes eight elements of a row, with wide accesses wherever an operand's
// own address allows them.
#include "kernels/cuda/tensor/map_operands.cuh"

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

// Several runs to a thread spread the cost of starting a block.
unsigned blocks_for(unsigned runs) {
  return minimum<unsigned>(ceil_div<unsigned>(runs, kThreads), 32 * multiprocessor_count());
}

// The latent operations have a second kernel, for whole fp16 tensors. One frame's latents fit in L2, where
// choosing types and strides costs as much as moving the bytes.
NVC_INLINE constexpr DType output_type(MapOp op, int output) {
  if (op == MapOp::kRound && output == 1) return DType::kI8;
  if (op < MapOp::kIndexScales) return DType::kF16;
  if (output == 1) return DType::kBool;
  return op == MapOp::kIndexScales ? DType::kU8 : DType::kI16;
}

struct FlatArgs {
  const std::uint16_t* inputs[kMaxMapOperands];
  void* outputs[kMaxMapOperands];
  MapParameters parameters;
  unsigned runs;
};

template <MapOp Op>
__global__ void __launch_bounds__(kThreads) flat_kernel(const __grid_constant__ FlatArgs args) {
  constexpr MapArity kArity = arity_of(Op);
  const MapParameters parameters = share_parameters<Op>(args.parameters);
  await_earlier_kernels();
#pragma unroll 1
  for (unsigned run = blockIdx.x * kThreads + threadIdx.x; run < args.runs; run += gridDim.x * kThreads) {
    float inputs[kArity.inputs][kRun];
    float outputs[kArity.outputs][kRun];
#pragma unroll
    for (int i = 0; i < kArity.inputs; ++i) {
      RawRun<kRun> raw;
      raw.load(args.inputs[i] + run * kRun, DType::kF16);
      raw.convert(DType::kF16, inputs[i]);
    }
    apply_to_runs<Op>(inputs, outputs, parameters);
#pragma unroll
    for (int i = 0; i < kArity.outputs; ++i) {
      const DType type = output_type(Op, i);
      if (args.outputs[i] != nullptr)
        store_runs<kRun>(element_address(args.outputs[i], type, run * kRun), type, outputs[i]);
    }
  }
}

// Returns false, and does nothing, unless the operands suit.
template <MapOp Op>
bool run_flat(Queue& queue, const MapArgs& args) {
  FlatArgs flat{.parameters = args.parameters, .runs = args.extents[0] / kRun};
  const auto is_flat = [](const MapOperand& operand, DType type) {
    return operand.data == nullptr || (operand.type == type && operand.strides[0] == 1 &&
                                       reinterpret_cast<std::uintptr_t>(operand.data) % 16 == 0);
  };
  bool suits = args.rank == 1 && args.extents[0] % kRun == 0;
  for (int i = 0; i < kMaxMapOperands; ++i) {
    suits = suits && is_flat(args.inputs[i], DType::kF16) && is_flat(args.outputs[i], output_type(Op, i));
    flat.inputs[i] = static_cast<const std::uint16_t*>(args.inputs[i].data);
    flat.outputs[i] = args.outputs[i].data;
  }
  if (!suits) return false;
  launch_early<flat_kernel<Op>>(queue, {blocks_for(flat.runs), kThreads}, flat);
  return true;
}

template <MapOp Op>
struct Loop {
  static void run(Queue& queue, const MapArgs& args) {
    if constexpr (Op >= MapOp::kRound) {
      if (run_flat<Op>(queue, args)) return;
    }
    const MapOperand& first = args.inputs[0];
    const Walk walk{ceil_div<unsigned>(args.extents[0], kRun), args.rows(),
                    first.strides[0] > 1 && first.strides[1] == 1};
    launch_early<map_kernel<Op>>(queue, {blocks_for(walk.rows * walk.runs_per_row), kThreads}, args, walk);
  }
};

}  // namespace

void install_map(KernelTable& table) { table.tensor.map = run_map_loop<Loop>; }

}  // namespace nvc::ops::cuda
