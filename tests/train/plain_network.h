// A model's graph in libtorch's own operations on the CPU: the reference for the fused functions.
#pragma once

#include "apps/train/network/network.h"
#include "tests/train/fixtures.h"

namespace nvc::train {

// After each node it checks the run's output and then takes it over, so that roundings cannot part the two.
class PlainNetwork {
 public:
  PlainNetwork(const Parameters& parameters, const NetworkRun& run, const std::vector<FrameSetting>& settings,
               double tolerance)
      : parameters_(parameters),
        graph_(parameters.start().graphs[0]),
        run_(run),
        settings_(settings),
        values_(parameters.values().cpu().clone().set_requires_grad(true)),
        tensors_(graph_.tensors.size()),
        bits_(at::zeros({std::ssize(settings)})) {
    std::vector<Tensor> inputs;
    inputs.reserve(settings.size());
    for (FrameSetting setting : settings)
      inputs.push_back(at::tensor(at::ArrayRef<float>(setting.conditions)));
    conditions_ = dense("condition.output", at::silu(dense("condition.hidden", at::stack(inputs))));
    for (TensorId port = 0; port < kResidualPort; ++port) tensors_[port] = actual(port);
    for (const Node& node : graph_.nodes) {
      const Tensor output = std::visit([&](const auto& op) { return compute(node, op); }, node.op);
      EXPECT_LT(relative_error(actual(node.output), output), tolerance) << graph_.tensors[node.output].name;
      tensors_[node.output] = straight_through(output, actual(node.output));
    }
  }

  [[nodiscard]] const Tensor& tensor(TensorId id) const { return tensors_[id]; }
  // Only its gradient means anything.
  [[nodiscard]] const Tensor& bits() const { return bits_; }
  [[nodiscard]] Tensor gradients() const { return values_.grad(); }

  // Keeps, at each position, the group of channels that its phase names.
  static Tensor by_phase(const Tensor& all, std::int64_t channels, const PassMask& mask) {
    const Tensor phases =
        at::arange(all.size(1)).remainder(2).unsqueeze(1) * 2 + at::arange(all.size(2)).remainder(2);
    Tensor chosen = at::zeros({});
    for (int phase = 0; phase < 4; ++phase)
      chosen =
          chosen + all.narrow(3, mask.groups[phase] * channels, channels) * (phases == phase).unsqueeze(2);
    return chosen;
  }

 private:
  static Tensor rounded(const Tensor& x) {
    const Tensor scale = x.detach().abs().amax(-1, true).clamp_min(0x1p-20) / 127;
    return straight_through(x, (x / scale).round() * scale);
  }
  static Tensor logistic_bits(const Tensor& x, const Tensor& raw_scale) {
    const Tensor width = (at::softplus(raw_scale, 2) + kMinScale) * kLogisticWidth;
    const Tensor far = x.abs().to(at::kDouble);
    return -(((0.5 - far) / width).sigmoid() - ((-0.5 - far) / width).sigmoid()).log2();
  }

  [[nodiscard]] Tensor actual(TensorId id) const { return run_.tensor(id).detach().cpu().to(at::kFloat); }
  [[nodiscard]] Tensor named(const std::string& name) const {
    const Parameter& parameter = parameters_.layout().at(name);
    return values_.narrow(0, parameter.offset, parameter.size()).view({parameter.rows, parameter.columns});
  }
  [[nodiscard]] Tensor part(const Node& node, const std::string& name) const {
    return named(array_name(graph_, node, name));
  }
  [[nodiscard]] Tensor dense(const std::string& name, const Tensor& inputs) const {
    return at::mm(inputs, named(name + ".weights")) + named(name + ".bias");
  }

  [[nodiscard]] Tensor sampled(const LinearOp::Input& input, const Tensor& output) const {
    Tensor x = input.absolute ? tensors_[input.tensor].abs() : tensors_[input.tensor];
    if (input.sampling == Sampling::kParent) {
      x = x.repeat_interleave(2, 1).repeat_interleave(2, 2);
    } else if (input.sampling != Sampling::kSame) {
      const int child = static_cast<int>(input.sampling);
      x = at::constant_pad_nd(x, {0, 0, 0, 1, 0, 1}).slice(1, child / 2, {}, 2).slice(2, child % 2, {}, 2);
    }
    return x.narrow(1, 0, output.size(1)).narrow(2, 0, output.size(2));
  }

  Tensor compute(const Node& node, const LinearOp& op) {
    const Tensor& shape = run_.tensor(node.output);
    Tensor sum = part(node, "bias");
    std::int64_t column = 0;
    for (const LinearOp::Input& input : op.inputs) {
      const Tensor x = sampled(input, shape);
      const Tensor weights = part(node, "weights").narrow(1, column, x.size(3));
      sum = sum + (op.float_weights ? at::linear(x, weights) : at::linear(rounded(x), rounded(weights)));
      column += x.size(3);
    }
    if (op.phases == 4) sum = by_phase(sum, shape.size(3), {{0, 1, 2, 3}});
    if (op.condition)
      sum = sum + conditions_.narrow(1, *op.condition, shape.size(3)).unsqueeze(1).unsqueeze(1);
    return op.addend ? sum + tensors_[*op.addend] : sum;
  }

  Tensor compute(const Node& node, const BlockOp& op) {
    const Tensor& x = tensors_[op.input];
    const Tensor taps = part(node, "depthwise").view({3, 3, 1, -1}).permute({3, 2, 1, 0});
    const auto product = [&](const char* name, const Tensor& input) {
      return at::linear(rounded(input), rounded(part(node, name)));
    };
    const auto filter = [&](const Tensor& input) {
      return at::conv2d(input.permute({0, 3, 1, 2}), taps, {}, 1, 1, 1, x.size(3)).permute({0, 2, 3, 1});
    };
    const Tensor u =
        op.is_depth_conv
            ? x + product("mix_out", filter((product("mix_in", x) + part(node, "mix_in.bias")).relu()))
            : x;
    const Tensor expanded = product("expand", op.is_depth_conv ? u : filter(x)) + part(node, "bias");
    const auto w = [](const Tensor& value) { return value * (value + 0.5).clamp(0, 1); };
    const auto half = [&](int which) {
      return expanded.unflatten(-1, {op.groups, 2, -1}).select(-2, which).flatten(-2);
    };
    const Tensor hidden = op.is_depth_conv ? w(half(0)) + w(half(1)) : at::hardswish(expanded);
    const auto by_group = [&](const Tensor& t) {
      return rounded(t.unflatten(-1, {op.groups, -1})).flatten(-2);
    };
    return u + at::linear(by_group(hidden), by_group(part(node, "project")));
  }

  Tensor compute(const Node& /*node*/, const PoolOp& op) {
    return at::avg_pool2d(tensors_[op.input].permute({0, 3, 1, 2}), 4, 4, 0, true).permute({0, 2, 3, 1});
  }

  Tensor compute(const Node& node, const LatentOp& op) {
    const std::vector<Tensor> halves = tensors_[op.parameters].chunk(2, 3);
    const Tensor offsets = by_phase(tensors_[op.latent], halves[0].size(3), op.mask) - halves[0];
    const Tensor symbols = straight_through(offsets, offsets.round());
    const Tensor dither = at::empty(offsets.sizes());
    for (int i = 0; i < dither.numel(); ++i)
      data_of(dither)[i] = QuantiseBackward::dither(settings_[i / dither.stride(0)].seed, node.output, i);
    const Tensor bits =
        logistic_bits(symbols.detach(), halves[1]) + logistic_bits(offsets + dither, halves[1].detach());
    bits_ = bits_ + bits.flatten(1).sum(1);
    tensors_[op.magnitudes] = symbols.abs();
    return symbols + halves[0];
  }

  [[nodiscard]] Tensor joined(const Tensor& own, const Concatenation& extra) const {
    if (!extra.tensor) return own;
    const Tensor& other = tensors_[*extra.tensor];
    return at::cat({extra.in_front ? other : own, extra.in_front ? own : other}, 3);
  }

  Tensor compute(const Node& node, const DepthConvOp& op) {
    const auto layer = [&](const std::string& name, const Tensor& x) {
      return at::linear(rounded(x), rounded(part(node, name))) + part(node, name + ".bias");
    };
    const auto w = [](const Tensor& x) { return x * (4 * x).sigmoid(); };
    const Tensor x = tensors_[op.input];
    const Tensor mixed = at::constant_pad_nd(w(layer("mix_in", x)), {0, 0, 1, 1, 1, 1});
    Tensor filtered = part(node, "depthwise.bias");
    for (int tap = 0; tap < 9; ++tap) {
      filtered = filtered + mixed.narrow(1, tap / 3, x.size(1)).narrow(2, tap % 3, x.size(2)) *
                                part(node, "depthwise.weights").view({9, -1})[tap];
    }
    const Tensor u = x + layer("mix_out", filtered);
    const Tensor y = u + layer("project", w(layer("expand0", u)) + w(layer("expand1", u)));
    return joined(op.shortcut ? y + x : y, op.extra);
  }

  Tensor compute(const Node& node, const SubpelConvOp& op) {
    std::vector<Tensor> taps(row_offset(op.kernel, op.kernel));
    for (std::size_t tap = 0; tap < taps.size(); ++tap) taps[tap] = rounded(part(node, std::to_string(tap)));
    const Tensor phases = at::conv2d(rounded(tensors_[op.input]).permute({0, 3, 1, 2}),
                                     at::stack(taps, 2).unflatten(2, {op.kernel, op.kernel}),
                                     part(node, "bias").flatten(), 1, op.kernel / 2);
    const Tensor fine = at::pixel_shuffle(phases.unflatten(1, {4, -1}).transpose(1, 2).flatten(1, 2), 2);
    return joined(fine.permute({0, 2, 3, 1}), op.extra);
  }

  Tensor compute(const Node& /*node*/, const MergeOp& op) {
    std::vector<Tensor> passes;
    for (const TensorId pass : op.passes) passes.push_back(tensors_[pass]);
    std::vector<Tensor> groups;
    for (std::size_t group = 0; group < passes.size(); ++group) {
      PassMask holders;
      for (std::size_t pass = 0; pass < passes.size(); ++pass) {
        for (int phase = 0; phase < 4; ++phase) {
          if (graph_.pass_of(op.passes[pass])->mask.groups[phase] == group) holders.groups[phase] = pass;
        }
      }
      groups.push_back(by_phase(at::cat(passes, 3), passes[0].size(3), holders));
    }
    return at::cat(groups, 3);
  }

  const Parameters& parameters_;
  const Graph& graph_;
  const NetworkRun& run_;
  const std::vector<FrameSetting>& settings_;
  Tensor values_;
  std::vector<Tensor> tensors_;
  Tensor conditions_;
  Tensor bits_;
};

}  // namespace nvc::train
