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
      if (first == i) gradients[i] = at::zeros_like(inputs[i]);
      compute.run(GatherBackward{kernel.rows, grid_of(from[0]), kernel.inputs[i], grid_of(gradients[first])});
    }
    return gradients;
  });
  return operand;
}

// Plain products get kernels that split a long sum over the GPU, which batched ones do not.
Tensor multiply_phases(const Tensor& operand, const Tensor& weights, int phases) {
  if (phases == 1) return at::mm(operand, weights.t());
  return at::bmm(operand.unflatten(0, {phases, -1}), weights.unflatten(0, {phases, -1}).mT()).flatten(0, 1);
}

// Returns the filtered rows, and the input again, so that one kernel can add up both gradients.
Tensors filter(const Compute& compute, const Tensor& input, const Tensor& taps) {
  const Grid grid = grid_of(input);
  Tensors outputs{compute.empty({grid.rows(), grid.channels}, input.scalar_type()), input.detach()};
  compute.run(Filter{grid, data_of(taps), grid_of(outputs[0])});
  record_function({input, taps}, outputs, [&compute, grid, input, taps](const Tensors& from) {
    const Tensor gradient = at::empty_like(input);
    const Tensor tap_sums = compute.empty({grid.spans(kStrip).rows(), taps.size(0)});
    compute.run(FilterBackward{grid, data_of(taps), grid_of(from[0]), grid_of(from[1]), grid_of(gradient),
                               grid_of(tap_sums)});
    return Tensors{gradient, tap_sums.sum(0)};
  });
  return outputs;
}

Tensor activate(const Compute& compute, const Tensor& product, const Tensor& bias, int groups) {
  Tensor hidden = at::empty_like(product);
  compute.run(Activate{grid_of(product), data_of(bias), groups, grid_of(hidden)});
  record_function({product, bias}, {hidden}, [&compute, product, bias](const Tensors& from) {
    const Tensor bias_sums = compute.empty({ceil_div(grid_of(product).rows(), kStrip), bias.size(0)});
    // In place: only the projection reads the hidden layer, so this gradient is nobody else's.
    compute.run(ActivateBackward{grid_of(product), data_of(bias), grid_of(from[0]), grid_of(bias_sums)});
    return Tensors{from[0], bias_sums.sum(0)};
  });
  return hidden;
}

}  // namespace

Tensor linear(const Compute& compute, const LinearLayer& layer, Tensor output) {
  const ProductRows rows(grid_of(output), layer.phases);
  const Tensor product = multiply_phases(gather(compute, layer, rows), layer.weights, layer.phases);
  compute.run(Finish{rows, grid_of(product), grid_of(output), grid_of(layer.addend),
                     layer.bias.defined() ? data_of(layer.bias) : nullptr, grid_of(layer.condition)});
  const auto backward = [&compute, rows, type = product.scalar_type(), phases = layer.phases,
                         conditioned = layer.condition.defined()](const Tensors& from) {
    const std::int64_t channels = from[0].size(3);
    const Tensor gradient = compute.empty({rows.count(), channels}, type);
    const Grid& phase = rows.phase;
    const Tensor strips =
        compute.empty({phases, phase.pictures, ceil_div(phase.height * phase.width, kStrip), channels});
    compute.run(FinishBackward{rows, grid_of(from[0]), grid_of(gradient), grid_of(strips)});
    return Tensors{gradient, from[0], strips.sum(at::IntArrayRef{1, 2}).flatten(),
                   conditioned ? strips.sum(at::IntArrayRef{0, 2}) : Tensor()};
  };
  record_function({product, layer.addend, layer.bias, layer.condition}, {output}, backward);
  return output;
}

Tensor block(const Compute& compute, const Tensor& input, const BlockWeights& weights) {
  const Tensors filtered = filter(compute, input, weights.depthwise);
  const Tensor hidden =
      activate(compute, at::mm(filtered[0], weights.expand.t()), weights.bias, weights.groups);
  return filtered[1] + at::mm(hidden, weights.project.t()).view(input.sizes());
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
      compute.empty({residual.size(0), residual.size(1) * residual.size(2) * kCellPatches});
  // The kernel finds the errors' slopes on its way.
  const Tensors slopes{at::empty_like(residual), at::zeros_like(gates)};
  compute.run(Reconstruct{batch, grid_of(residual), data_of(gates), pictures, data_of(by_patch),
                          grid_of(slopes[0]), data_of(slopes[1])});
  Tensor errors = by_patch.sum(1);
  record_function({residual, gates}, {errors}, [slopes](const Tensors& from) {
    const Tensor weights = from[0].view({-1, 1, 1, 1});
    return Tensors{slopes[0] * weights, slopes[1] * weights};
  });
  return errors;
}

}  // namespace nvc::train
