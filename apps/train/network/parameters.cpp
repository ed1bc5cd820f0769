#include "apps/train/network/parameters.h"

namespace nvc::train {

Parameters::Parameters(const Compute& compute, Model model, Forms forms)
    : compute_(compute),
      start_(std::move(model)),
      layout_(start_, forms),
      values_(compute.upload(layout_.read(start_), at::kFloat)),
      runs_(compute.upload(layout_.int8_runs(), at::kInt)),
      patterns_(compute.upload(layout_.patterns(start_), at::kChar)),
      rounded_(compute.zeros({layout_.int8_size()}, compute.product_type())),
      gradients_(at::zeros_like(values_)),
      int8_gradients_(at::zeros_like(rounded_)),
      table_memory_{compute.upload(start_.array<std::uint8_t>("entropy.levels"), at::kByte),
                    compute.upload(start_.array<std::uint32_t>("entropy.bounds"), at::kInt),
                    compute.upload(start_.array<std::uint32_t>("entropy.firsts"), at::kInt)},
      tables_{data_of<std::uint8_t>(table_memory_[0]), data_of<std::uint32_t>(table_memory_[1]),
              data_of<std::uint32_t>(table_memory_[2]),
              start_.array<std::uint8_t>("entropy.skip_below").at(0)} {
  round();
  for (const auto& [name, parameter] : layout_.parameters())
    leaves_[name] = slice(name, rounded_, values_).detach().set_requires_grad(true);
}

Model Parameters::to_model() const {
  const Tensor values = values_.cpu();
  if (!values.isfinite().all().item<bool>())
    throw Error(ErrorKind::kFailed, "training diverged; try a lower --learning-rate");
  Model model = start_;
  layout_.write({data_of(values), static_cast<std::size_t>(values.numel())}, model);
  check_model(model);
  return model;
}

int Parameters::run_count() const { return static_cast<int>(runs_.nbytes() / sizeof(WeightRun)); }

void Parameters::constrain(const Tensor& weights) const {
  if (!layout_.is_compressed()) return;
  compute_.run(ConstrainWeights{grid_of(weights), data_of<std::int8_t>(patterns_), data_of<WeightRun>(runs_),
                                run_count()});
}

void Parameters::round() const {
  constrain(values_);
  compute_.run(RoundWeights{data_of(values_), data_of<WeightRun>(runs_), run_count(), grid_of(rounded_)});
}

Tensors Parameters::differentiate(const Tensor& loss) const {
  Tensors leaves;
  for (const auto& [name, leaf] : leaves_) leaves.push_back(leaf);
  Tensors gradients = gradients_of(loss, leaves);
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = gradient.contiguous();
  }
  return gradients;
}

void Parameters::set_gradients(const std::vector<Tensors>& terms) const {
  // A list of one type is added by a few kernels, not by one for each tensor.
  const auto add = [&](const Tensors& gradients, bool int8) {
    Tensors to;
    Tensors from;
    auto gradient = gradients.begin();
    for (const auto& [name, parameter] : layout_.parameters()) {
      if (gradient->defined() && (parameter.kind == ParameterKind::kInt8Matrix) == int8) {
        to.push_back(slice(name, int8_gradients_, gradients_));
        from.push_back(*gradient);
      }
      ++gradient;
    }
    if (!to.empty()) at::_foreach_add_(to, from);
  };
  int8_gradients_.zero_();
  gradients_.slice(0, layout_.int8_size()).zero_();
  for (const Tensors& gradients : terms) {
    for (const bool int8 : {true, false}) add(gradients, int8);
  }
  constrain(int8_gradients_);
}

const Tensor& Parameters::collect_gradients() const {
  gradients_.narrow(0, 0, layout_.int8_size()).copy_(int8_gradients_);
  return gradients_;
}

Tensor Parameters::slice(const std::string& name, const Tensor& if_int8, const Tensor& otherwise) const {
  const Parameter& parameter = layout_.at(name);
  const Tensor flat = (parameter.kind == ParameterKind::kInt8Matrix ? if_int8 : otherwise)
                          .narrow(0, parameter.offset, parameter.size());
  return parameter.kind == ParameterKind::kVector ? flat : flat.view({parameter.rows, parameter.columns});
}

}  // namespace nvc::train
