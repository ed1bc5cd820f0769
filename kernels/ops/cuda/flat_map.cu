// The latent operations on whole fp16 tensors. One frame's latents fit in L2, where the general kernel's
// choosing of types and strides costs as much as moving the bytes.
#include "kernels/ops/cuda/map_operands.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kThreads = 256;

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

template <MapOp Op>
void run(Queue& queue, const MapArgs& args) {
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
  if (!suits) return map_strided(queue, Op, args);
  const unsigned blocks =
      minimum<unsigned>(ceil_div<unsigned>(flat.runs, kThreads), 32 * multiprocessor_count());
  launch_early<flat_kernel<Op>>(queue, {blocks, kThreads}, flat);
}

template <MapOp... Ops>
void install(MapKernels& kernels) {
  ((kernels.run[static_cast<int>(Ops)] = run<Ops>), ...);
}

}  // namespace

void install_flat_map(OpTable& table) {
  install<MapOp::kRound, MapOp::kClampDivide, MapOp::kQuantiseMasked, MapOp::kIndexScales,
          MapOp::kIndexSymbols>(table.map);
}

}  // namespace nvc::ops::cuda
