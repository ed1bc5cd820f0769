#include "kernels/ops/elementwise.h"

#include <algorithm>

namespace nvc::ops {

void map(Context& context, MapOp op, std::initializer_list<Tensor> inputs,
         std::initializer_list<Tensor> outputs, const MapParameters& parameters) {
  const Checker check("map");
  check.that(std::ssize(inputs) == arity_of(op).inputs && std::ssize(outputs) == arity_of(op).outputs,
             "the operation takes another number of tensors");
  for (const Tensor& input : inputs) check.that(input.present(), "an input is missing");
  for (const Tensor& output : outputs)
    check.that(output.type != DType::kI32, "floats do not convert to int32");
  const Shape& shape = outputs.begin()->shape;
  if (count_elements(shape) == 0) return;

  MapArgs args{.rank = 0, .parameters = parameters, .op = op};
  std::vector<std::pair<MapOperand*, Shape>> operands;
  const auto enter = [&](std::initializer_list<Tensor> tensors, MapOperand* operand) {
    for (const Tensor& tensor : tensors) {
      *operand = {tensor.data, tensor.type};
      if (tensor.present()) operands.emplace_back(operand, tensor.broadcast(shape).strides);
      ++operand;
    }
  };
  enter(inputs, args.inputs);
  enter(outputs, args.outputs);

  // Axes that continue each other in every operand become one, so that rows are long.
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    const int last = args.rank - 1;
    if (last >= 0 && std::all_of(operands.begin(), operands.end(), [&](const auto& operand) {
          return operand.second[axis] == operand.first->strides[last] * args.extents[last];
        })) {
      args.extents[last] *= shape[axis];
      continue;
    }
    for (const auto& [operand, strides] : operands) operand->strides[args.rank] = strides[axis];
    args.extents[args.rank++] = shape[axis];
  }
  context.kernels().map(context.queue(), args);
}

void copy(Context& context, const Tensor& from, const Tensor& to) {
  const Checker check("copy");
  check.type("the source", from, {to.type == DType::kI32 ? to.type : from.type});
  check.output("the destination", to, to.type, to.shape);
  Tensor source = from;
  Tensor destination = to;
  if (from.type == to.type) {
    // These types pass through a float with every bit intact.
    constexpr DType kCarriers[] = {DType::kU8, DType::kI16, DType::kF32};
    source.type = destination.type = kCarriers[bytes_of(to.type) / 2];
  }
  map(context, MapOp::kCopy, {source}, {destination});
}

Tensor contiguous(Context& context, const Tensor& tensor) { return converted(context, tensor, tensor.type); }

Tensor converted(Context& context, const Tensor& tensor, DType type) {
  if (tensor.type == type && tensor.is_contiguous()) return tensor;
  Tensor result = context.empty(type, tensor.shape);
  copy(context, tensor, result);
  return result;
}

Tensor optional_floats(Context& context, const Checker& check, const char* name, const Tensor& vector,
                       std::ptrdiff_t size) {
  if (!vector.present()) return {};
  check.type(name, vector, {DType::kF32, DType::kF16, DType::kBf16});
  check.shape(name, vector, {size});
  return converted(context, vector, DType::kF32);
}

Tensor output_or_new(Context& context, const Checker& check, const Tensor& out, DType type,
                     const Shape& shape) {
  if (!out.present()) return context.empty(type, shape);
  check.output("out", out, type, shape);
  return out;
}

}  // namespace nvc::ops
