#include "apps/train/network/network.h"

namespace nvc::train {
namespace {

Tensor as_rows(const Tensor& tensor) { return tensor.view({-1, tensor.size(-1)}); }
Tensor channels_first(const Tensor& tensor) { return tensor.permute({0, 3, 1, 2}); }

// Plain products get kernels that split a long sum over the GPU, which batched ones do not.
void multiply_phases(const Tensor& result, const Tensor& left, const Tensor& right) {
  Tensor out = result.size(0) == 1 ? result[0] : result;
  if (result.size(0) == 1) {
    at::mm_out(out, left[0], right[0]);
  } else {
    at::bmm_out(out, left, right);
  }
}

void multiply_into(Tensor result, const Tensor& left, const Tensor& right) {
  at::mm_out(result, left, right);
}
void sum_rows_into(Tensor result, const Tensor& rows) { at::sum_out(result, rows, 0); }

}  // namespace

Settings::Settings(const Compute& compute, int count)
    : compute_(compute), words_(compute.zeros({count, sizeof(FrameSetting) / 4}, at::kInt)) {}

void Settings::assign(const std::vector<FrameSetting>& settings) const {
  compute_.copy_bytes(words_, std::as_bytes(std::span(settings)));
}

NetworkRun::NetworkRun(const Parameters& parameters, const Settings& settings, int width, int height)
    : parameters_(parameters),
      compute_(parameters.compute()),
      graph_(parameters.start().graph),
      settings_(settings),
      width_(width),
      height_(height),
      tensors_(graph_.tensors.size()),
      gradients_(graph_.tensors.size()),
      saved_(graph_.tensors.size()) {
  for (TensorId port = 0; port < kResidualPort; ++port) make(port).zero_();
}

Tensor& NetworkRun::make(TensorId id) {
  const TensorView shape = graph_.tensors[id].shape(width_, height_);
  return tensors_[id] = compute_.empty({settings_.count(), shape.height, shape.width, shape.channels},
                                       shape.element == Element::kFloat ? at::kFloat : at::kBFloat16);
}

const Tensor& NetworkRun::gradient(TensorId id) {
  if (!gradients_[id].defined()) {
    const bool is_float = graph_.tensors[id].element == Element::kFloat;
    gradients_[id] = compute_.zeros(tensors_[id].sizes(), is_float ? at::kFloat : compute_.product_type());
  }
  return gradients_[id];
}

Tensor NetworkRun::weights(const Node& node, const char* part) const {
  return parameters_.weights(array_name(graph_, node, part));
}

Tensor NetworkRun::weight_gradient(const Node& node, const char* part) const {
  return parameters_.gradient(array_name(graph_, node, part));
}

Tensor NetworkRun::forward() {
  // The transforms need every bit of a float; their gradients do not.
  const at::NoTF32Guard exact;
  bits_ = compute_.zeros({settings_.count()});
  forward_conditions();
  for (const Node& node : graph_.nodes) std::visit([&](const auto& op) { forward(node, op); }, node.op);
  return bits_;
}

void NetworkRun::backward(const Tensor& bit_weights) {
  bit_weights_ = bit_weights;
  condition_gradient_ = at::zeros_like(conditions_);
  std::for_each(graph_.nodes.rbegin(), graph_.nodes.rend(),
                [&](const Node& node) { std::visit([&](const auto& op) { backward(node, op); }, node.op); });
  compute_.runner().join();
  backward_conditions();
}

// Nothing waits for the weights' gradients, and their kernels fill only part of a GPU.
void NetworkRun::run_aside(const std::function<void()>& work) {
  // What it captured stays alive with it.
  compute_.runner().run_aside(work_aside_.emplace_back(work));
}

void NetworkRun::forward_conditions() {
  const auto layer = [&](const std::string& name, const Tensor& inputs) {
    return at::mm(inputs, parameters_.weights(name + ".weights")).add_(parameters_.weights(name + ".bias"));
  };
  Saved& saved = condition_layers_;
  saved.operand =
      settings_.field(offsetof(FrameSetting, conditions), at::kFloat, kConditionInputs).contiguous();
  saved.product = layer("condition.hidden", saved.operand);
  saved.hidden = at::silu(saved.product);
  conditions_ = layer("condition.output", saved.hidden);
}

void NetworkRun::backward_conditions() {
  const auto layer = [&](const std::string& name, const Tensor& inputs, const Tensor& output_gradient) {
    multiply_into(parameters_.gradient(name + ".weights"), inputs.t(), output_gradient);
    sum_rows_into(parameters_.gradient(name + ".bias"), output_gradient);
  };
  layer("condition.output", condition_layers_.hidden, condition_gradient_);
  const Tensor hidden = at::mm(condition_gradient_, parameters_.weights("condition.output.weights").t());
  layer("condition.hidden", condition_layers_.operand, at::silu_backward(hidden, condition_layers_.product));
}

Gather NetworkRun::gather_of(const Node& node, const LinearOp& op) const {
  Gather gather{.rows = {grid_of(tensors_[node.output]), op.phases}, .rounds = !op.float_weights};
  int column = 0;
  for (const LinearOp::Input& input : op.inputs) {
    gather.inputs[gather.input_count++] = {grid_of(tensors_[input.tensor]), input.sampling, input.absolute,
                                           column};
    column += graph_.tensors[input.tensor].channels;
  }
  return gather;
}

void NetworkRun::forward(const Node& node, const LinearOp& op) {
  const Tensor& output = make(node.output);
  const Tensor matrix = weights(node, "weights").view({op.phases, output.size(3), -1});
  Gather gather = gather_of(node, op);
  const int rows = gather.rows.phase.rows();
  const Tensor& operand = saved_[node.output].operand =
      compute_.empty({op.phases, rows, matrix.size(2)}, matrix.scalar_type());
  gather.operand = grid_of(operand);
  compute_.run(gather);
  const Tensor product = compute_.empty({op.phases, rows, output.size(3)}, matrix.scalar_type());
  multiply_phases(product, operand, matrix.mT());
  compute_.run(Finish{gather.rows, grid_of(product), grid_of(output),
                      op.addend ? grid_of(tensors_[*op.addend]) : Grid{}, data_of(weights(node, "bias")),
                      op.condition ? grid_of(conditions_) : Grid{}, op.condition.value_or(0)});
}

void NetworkRun::backward(const Node& node, const LinearOp& op) {
  const Gather gather = gather_of(node, op);
  const Tensor& operand = saved_[node.output].operand;
  const int channels = graph_.tensors[node.output].channels;
  const Grid& phase = gather.rows.phase;
  const Tensor product = compute_.empty({op.phases, phase.rows(), channels}, operand.scalar_type());
  const Tensor sums =
      compute_.empty({op.phases, phase.pictures, ceil_div(phase.height * phase.width, kStrip), channels});
  compute_.run(FinishBackward{gather.rows, grid_of(gradient(node.output)), grid_of(product),
                              op.addend ? grid_of(gradient(*op.addend)) : Grid{}, grid_of(sums)});
  run_aside([=, this, &node, &op] {
    Tensor bias = weight_gradient(node, "bias").view({op.phases, channels});
    at::sum_out(bias, sums, at::IntArrayRef{1, 2});
    if (op.condition)
      condition_gradient_.narrow(1, *op.condition, channels).add_(sums.sum(at::IntArrayRef{0, 2}));
    multiply_phases(weight_gradient(node, "weights").view({op.phases, channels, -1}), product.mT(), operand);
  });

  const auto is_port = [](const LinearOp::Input& input) { return input.tensor < kResidualPort; };
  if (std::all_of(op.inputs.begin(), op.inputs.end(), is_port)) return;
  const Tensor operand_gradient = at::empty_like(operand);
  multiply_phases(operand_gradient, product, weights(node, "weights").view({op.phases, channels, -1}));
  for (int i = 0; i < gather.input_count; ++i) {
    if (is_port(op.inputs[i])) continue;
    compute_.run(GatherBackward{gather.rows, grid_of(operand_gradient), gather.inputs[i],
                                grid_of(gradient(op.inputs[i].tensor))});
  }
}

void NetworkRun::forward(const Node& node, const BlockOp& op) {
  const Grid input = grid_of(tensors_[op.input]);
  Saved& saved = saved_[node.output];
  saved.operand = compute_.empty({input.rows(), input.channels}, compute_.product_type());
  compute_.run(Filter{input, data_of(weights(node, "depthwise")), grid_of(saved.operand)});
  saved.product = at::mm(saved.operand, weights(node, "expand").t());
  saved.hidden = at::empty_like(saved.product);
  compute_.run(
      Activate{grid_of(saved.product), data_of(weights(node, "bias")), op.groups, grid_of(saved.hidden)});
  const Tensor projected = at::mm(saved.hidden, weights(node, "project").t());
  compute_.run(Finish{{input, 1}, grid_of(projected), grid_of(make(node.output)), input});
}

void NetworkRun::backward(const Node& node, const BlockOp& op) {
  const Grid input = grid_of(tensors_[op.input]);
  const Saved& saved = saved_[node.output];
  const Tensor output = as_rows(gradient(node.output));
  const Tensor hidden = at::mm(output, weights(node, "project"));
  const Tensor bias_sums = compute_.empty({ceil_div(input.rows(), kStrip), hidden.size(1)});
  compute_.run(ActivateBackward{grid_of(saved.product), data_of(weights(node, "bias")), grid_of(hidden),
                                grid_of(bias_sums)});
  const Tensor filtered = at::mm(hidden, weights(node, "expand"));
  const Tensor tap_sums = compute_.empty({input.spans(kStrip).rows(), kTaps * input.channels});
  compute_.run(FilterBackward{input, data_of(weights(node, "depthwise")), grid_of(filtered), grid_of(output),
                              grid_of(gradient(op.input)), grid_of(tap_sums)});
  run_aside([=, this, &node] {
    sum_rows_into(weight_gradient(node, "depthwise"), tap_sums);
    multiply_into(weight_gradient(node, "expand"), hidden.t(), saved.operand);
    sum_rows_into(weight_gradient(node, "bias"), bias_sums);
    multiply_into(weight_gradient(node, "project"), output.t(), saved.hidden);
  });
}

int NetworkRun::pool_size(const Node& node, const PoolOp& op) const {
  return 1 << (graph_.tensors[node.output].level - graph_.tensors[op.input].level);
}

void NetworkRun::forward(const Node& node, const PoolOp& op) {
  const int size = pool_size(node, op);
  const Tensor input = channels_first(tensors_[op.input]).to(at::kFloat);
  channels_first(make(node.output)).copy_(at::avg_pool2d(input, size, size, 0, true));
}

void NetworkRun::backward(const Node& node, const PoolOp& op) {
  const int size = pool_size(node, op);
  const Tensor input = channels_first(gradient(op.input));
  const Tensor output = channels_first(gradient(node.output)).to(input.scalar_type());
  input.add_(at::avg_pool2d_backward(output, input, size, size, 0, true, true, std::nullopt));
}

Pass NetworkRun::pass_of(const LatentOp& op) const {
  return {grid_of(tensors_[op.latent]), grid_of(tensors_[op.parameters]), op.mask, parameters_.tables()};
}

void NetworkRun::forward(const Node& node, const LatentOp& op) {
  const Pass pass = pass_of(op);
  const Tensor by_row = compute_.empty({pass.latent.pictures, pass.latent.height * pass.latent.width});
  compute_.run(TallyHidden{pass, data_of(by_row)});
  const Tensor hidden_energies = by_row.sum(1);
  compute_.run(Quantise{pass, data_of(hidden_energies), grid_of(make(node.output)),
                        grid_of(make(op.magnitudes)), data_of(by_row)});
  bits_ += by_row.sum(1);
}

void NetworkRun::backward(const Node& node, const LatentOp& op) {
  compute_.run(QuantiseBackward{pass_of(op), settings_.data(), data_of(bit_weights_), node.output,
                                grid_of(gradient(node.output)), grid_of(gradient(op.magnitudes)),
                                grid_of(gradient(op.latent)), grid_of(gradient(op.parameters))});
}

void NetworkRun::forward(const Node& node, const MergeOp& op) {
  const Grid merged = grid_of(make(node.output));
  for (const TensorId pass : op.passes)
    compute_.run(MergePass{grid_of(tensors_[pass]), graph_.pass_of(pass)->mask, merged, false});
}

void NetworkRun::backward(const Node& node, const MergeOp& op) {
  const Grid merged = grid_of(gradient(node.output));
  for (const TensorId pass : op.passes)
    compute_.run(MergePass{grid_of(gradient(pass)), graph_.pass_of(pass)->mask, merged, true});
}

}  // namespace nvc::train
