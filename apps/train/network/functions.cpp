#include "apps/train/network/functions.h"

namespace nvc::train {
namespace {

// Lays a layer's inputs side by side: [phase and position, channel].
Tensor gather(const Compute& compute, const LinearLayer& layer, const ProductRows& rows) {
  Tensor operand = compute.empty({rows.count(), layer.weights.size(1)}, layer.weights.scalar_type());
  Gather kernel{.rows = rows, .operand = grid_of(operand), .rounds = layer.is_int8};
  Tensors inputs;
  int column = 0;
  for (const LayerInput& input : layer.inputs) {
    kernel.inputs[kernel.input_count++] = {grid_of(input.tensor), input.sampling, input.absolute, column};
    column += static_cast<int>(inputs.emplace_back(input.tensor).size(3));
  }
  compute.run(kernel);
  record_function(inputs, {operand}, [&compute, kernel, inputs](const Tensors& from) {
    Tensors gradients(inputs.size());
    for (int i = 0; i < kernel.input_count; ++i) {
      if (!inputs[i].requires_grad()) continue;
      // A tensor that is read several times, as for its four children, gets one gradient.
      int first = 0;
      while (!inputs[first].is_same(inputs[i])) ++first;
      const auto is_child = [&](int input) { return kernel.inputs[input].sampling < Sampling::kSame; };
      if (first == i) gradients[i] = is_child(i) ? at::zeros_like(inputs[i]) : at::empty_like(inputs[i]);
      compute.run(GatherBackward{kernel.rows, grid_of(from[0]), kernel.inputs[i], grid_of(gradients[first]),
                                 first != i || is_child(i)});
    }
    return gradients;
  });
  return operand;
}

// [row, output], in the order that `rows` is left with.
Tensor multiply(const Compute& compute, LinearLayer layer, ProductRows& rows) {
  const auto reads_parent = [](const LayerInput& input) { return input.sampling == Sampling::kParent; };
  // Plain products get kernels that split a long sum over the GPU, which batched ones do not.
  if (layer.phases == 1) return at::mm(gather(compute, layer, rows), layer.weights.t());
  if (!std::all_of(layer.inputs.begin(), layer.inputs.end(), reads_parent)) {
    return at::bmm(gather(compute, layer, rows).unflatten(0, {layer.phases, -1}),
                   layer.weights.unflatten(0, {layer.phases, -1}).mT())
        .flatten(0, 1);
  }
  rows.interleaved = true;
  for (LayerInput& input : layer.inputs) input.sampling = Sampling::kSame;
  return at::mm(gather(compute, layer, {rows.phase, 1}), layer.weights.t()).view({rows.count(), -1});
}

}  // namespace

Tensor linear(const Compute& compute, const LinearLayer& layer, Tensor output) {
  ProductRows rows(grid_of(output), layer.phases);
  const Tensor product = multiply(compute, layer, rows);
  compute.run(Finish{rows, grid_of(product), grid_of(output), grid_of(layer.addend),
                     layer.bias.defined() ? data_of(layer.bias) : nullptr, grid_of(layer.condition)});
  const auto backward = [&compute, rows, type = product.scalar_type(), phases = layer.phases,
                         conditioned = layer.condition.defined()](const Tensors& from) {
    const std::int64_t channels = from[0].size(3);
    const bool is_same = phases == 1 && from[0].scalar_type() == type;
    const Tensor gradient =
        is_same ? from[0].view({-1, channels}) : compute.empty({rows.count(), channels}, type);
    const Grid& phase = rows.phase;
    const Tensor strips =
        compute.empty({ceil_div(phase.height * phase.width, kStrip), phase.pictures, phases, channels});
    compute.run(
        FinishBackward{rows, grid_of(from[0]), is_same ? Grid{} : grid_of(gradient), grid_of(strips)});
    const Tensor by_picture = compute.sum_rows(strips);
    return Tensors{gradient, from[0], compute.sum_rows(by_picture).flatten(),
                   conditioned ? by_picture.sum(1) : Tensor()};
  };
  record_function({product, layer.addend, layer.bias, layer.condition}, {output}, backward);
  return output;
}

CodedPass code_pass(const Compute& compute, const Tensor& latent, const Tensor& parameters,
                    const PassCoding& coding) {
  const Pass pass{grid_of(latent), grid_of(parameters), coding.mask, coding.tables};
  const Grid& grid = pass.latent;
  const Tensor by_row = compute.empty({grid.pictures, row_offset(grid.height, grid.width)});
  compute.run(TallyHidden{pass, data_of(by_row)});
  const Tensor hidden_energies = by_row.sum(1);
  CodedPass coded{compute.empty({grid.pictures, grid.height, grid.width, pass.channels()})};
  coded.magnitudes = compute.empty(coded.values.sizes(), compute.product_type());
  compute.run(Quantise{pass, data_of(hidden_energies), grid_of(coded.values), grid_of(coded.magnitudes),
                       data_of(by_row)});
  coded.bits = by_row.sum(1);
  const auto backward = [&compute, pass, coding, latent, parameters](const Tensors& from) {
    Tensors gradients{at::zeros_like(latent), at::empty_like(parameters)};
    compute.run(QuantiseBackward{pass, coding.settings, data_of(from[2]), coding.number, grid_of(from[0]),
                                 grid_of(from[1]), grid_of(gradients[0]), grid_of(gradients[1])});
    return gradients;
  };
  record_function({latent, parameters}, {coded.values, coded.magnitudes, coded.bits}, backward);
  return coded;
}

Tensor merge_passes(const Compute& compute, const Tensors& passes, const std::vector<PassMask>& masks) {
  const Grid grid = grid_of(passes[0]);
  Tensor merged = compute.empty({grid.pictures, grid.height, grid.width, grid.channels * std::ssize(passes)});
  for (std::size_t i = 0; i < passes.size(); ++i)
    compute.run(MergePass{grid_of(passes[i]), masks[i], grid_of(merged), false});
  record_function(passes, {merged}, [&compute, passes, masks](const Tensors& from) {
    Tensors gradients(passes.size());
    for (std::size_t i = 0; i < passes.size(); ++i) {
      gradients[i] = at::empty_like(passes[i]);
      compute.run(MergePass{grid_of(gradients[i]), masks[i], grid_of(from[0]), true});
    }
    return gradients;
  });
  return merged;
}

Tensor reconstruct(const Compute& compute, const PictureBatch& batch, const Tensor& residual,
                   const Tensor& gates, const PictureView& pictures) {
  const Tensor by_patch =
      compute.empty({residual.size(0), residual.size(1) * residual.size(2) * kGatedPatches});
  // The kernel finds the errors' slopes on its way.
  const Tensors slopes{at::empty_like(residual), at::zeros_like(gates)};
  compute.run(Reconstruct{batch, grid_of(residual), data_of(gates), pictures, data_of(by_patch),
                          data_of(slopes[0]), data_of(slopes[1])});
  Tensor errors = by_patch.sum(1);
  record_function({residual, gates}, {errors}, [slopes](const Tensors& from) {
    const Tensor weights = from[0].view({-1, 1, 1, 1});
    return Tensors{slopes[0] * weights, slopes[1] * weights};
  });
  return errors;
}

}  // namespace nvc::train
