// The definition of the elementwise operations, selection and the depthwise convolution.
#include "kernels/ops/reference/install.h"
#include "kernels/runtime/float_environment.h"

namespace nvc::ops::reference {
namespace {

template <MapOp Op>
struct Loop {
  static void run(Queue& queue, const MapArgs& args) {
    parallel_for(queue, static_cast<int>(args.rows()), [&](int row) {
      for (std::uint32_t column = 0; column < args.extents[0]; ++column) {
        float in[kMaxMapOperands] = {};
        float out[kMaxMapOperands] = {};
        for (int i = 0; i < arity_of(Op).inputs; ++i)
          in[i] = load_element(args.inputs[i].data, args.inputs[i].type,
                               args.offset(args.inputs[i], row, column));
        apply_map<Op>(in, out, args.parameters);
        for (int i = 0; i < arity_of(Op).outputs; ++i) {
          const MapOperand& output = args.outputs[i];
          if (output.data != nullptr)
            store_element(output.data, output.type, args.offset(output, row, column), out[i]);
        }
      }
    });
  }
};

void select(Queue& /*queue*/, const SelectArgs& args) {
  const DefaultFloatEnvironment environment;
  int count = 0;
  for (int at = 0; at < args.size; ++at) {
    const float in[] = {load_element(args.inputs[0].data, args.inputs[0].type, at),
                        load_element(args.inputs[1].data, args.inputs[1].type, at)};
    float out[2];
    apply_map<MapOp::kIndexSymbols>(in, out, args.parameters);
    if (out[1] != 0) store_element(args.kept, DType::kI16, count++, out[0]);
  }
  *args.count = count;
}

void depthwise(Queue& queue, const DepthwiseArgs& args) {
  parallel_for(queue, args.planes, [&](int plane) {
    for (int at = 0; at < args.height * args.width; ++at)
      args.compute(plane, at / args.width, at % args.width);
  });
}

}  // namespace

void install_map(OpTable& table) {
  install_map_loops<Loop>(table.map);
  table.map.select = select;
  table.map.depthwise = depthwise;
}

}  // namespace nvc::ops::reference
