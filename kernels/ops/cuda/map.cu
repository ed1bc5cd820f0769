// Elementwise operations: a thread takes eight elements of a row, with wide accesses wherever an operand's
// own address allows them.
#include "kernels/ops/cuda/runs.cuh"

namespace nvc::ops::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kRun = 8;

struct Walk {
  unsigned runs_per_row;
  unsigned rows;
  bool down_columns;  // neighbouring threads take neighbouring rows, which suits a transposed input
};

__device__ __noinline__ float load_one(const void* from, DType type) { return load_element(from, type, 0); }
__device__ __noinline__ void store_one(void* to, DType type, float value) {
  store_element(to, type, 0, value);
}

__device__ __forceinline__ bool is_whole_run(const MapOperand& operand, const void* at, int length) {
  return length == kRun && operand.strides[0] == 1 && moves_in_runs(operand.type) &&
         (reinterpret_cast<std::uintptr_t>(at) & (run_alignment(operand.type, kRun) - 1)) == 0;
}

template <int kCount>
struct Cursors {
  std::ptrdiff_t at[kCount];

  __device__ __forceinline__ Cursors(const MapOperand* operands, unsigned column) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) at[i] = column * operands[i].strides[0];
  }
  __device__ __forceinline__ void advance(const MapOperand* operands, int axis, unsigned steps) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) at[i] += steps * operands[i].strides[axis];
  }
};

template <int kInputs>
__device__ __forceinline__ void load_inputs(const MapOperand* inputs, const Cursors<kInputs>& cursors,
                                            int length, float (&values)[kInputs][kRun]) {
  RawRun<kRun> raw[kInputs];
  bool whole[kInputs];
#pragma unroll
  for (int i = 0; i < kInputs; ++i) {
    const void* from = element_address(inputs[i].data, inputs[i].type, cursors.at[i]);
    whole[i] = is_whole_run(inputs[i], from, length);
    if (whole[i]) raw[i].load(from, inputs[i].type);
  }
#pragma unroll
  for (int i = 0; i < kInputs; ++i) {
    const MapOperand& input = inputs[i];
    if (whole[i]) {
      raw[i].convert(input.type, values[i]);
      continue;
    }
#pragma unroll
    for (int e = 0; e < kRun; ++e) {
      const bool fresh = e == 0 || (e < length && input.strides[0] != 0);
      values[i][e] =
          fresh ? load_one(element_address(input.data, input.type, cursors.at[i] + e * input.strides[0]),
                           input.type)
                : values[i][0];
    }
  }
}

__device__ __forceinline__ void store_output(const MapOperand& output, std::ptrdiff_t at, int length,
                                             const float (&values)[kRun]) {
  if (output.data == nullptr) return;
  std::uint8_t* to = element_address(output.data, output.type, at);
  if (is_whole_run(output, to, length)) return store_runs<kRun>(to, output.type, values);
#pragma unroll
  for (int e = 0; e < kRun; ++e) {
    if (e < length)
      store_one(element_address(to, output.type, e * output.strides[0]), output.type, values[e]);
  }
}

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
