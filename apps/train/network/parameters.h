// A model's weights and their gradients on the device.
#pragma once

#include "apps/train/model/weights.h"
#include "apps/train/runtime/autograd.h"
#include "apps/train/runtime/compute.h"

namespace nvc::train {

class Parameters {
 public:
  Parameters(const Compute& compute, Model model, Forms forms = Forms::kKept);

  [[nodiscard]] const Compute& compute() const { return compute_; }
  [[nodiscard]] const WeightLayout& layout() const { return layout_; }
  [[nodiscard]] const RateTables& tables() const { return tables_; }
  // For the graph and the tables; its weights are those that training started from.
  [[nodiscard]] const Model& start() const { return start_; }
  // With the present weights. Waits for the device, and throws if training has diverged.
  [[nodiscard]] Model to_model() const;

  // Call round() after changing the values. It first holds them to their forms.
  [[nodiscard]] const Tensor& values() const { return values_; }
  void round() const;
  // What the network computes with: a leaf for autograd. Int8 matrices are rounded, in the product type.
  [[nodiscard]] const Tensor& weights(const std::string& name) const { return leaves_.at(name); }

  // One for each parameter; undefined for those that the loss does not depend on.
  [[nodiscard]] Tensors differentiate(const Tensor& loss) const;
  // Takes the sum of those of several losses, as far as a compressed model's forms allow it.
  void set_gradients(const std::vector<Tensors>& terms) const;
  // Laid out like the values.
  [[nodiscard]] const Tensor& collect_gradients() const;

 private:
  [[nodiscard]] int run_count() const;
  void constrain(const Tensor& weights) const;
  [[nodiscard]] Tensor slice(const std::string& name, const Tensor& if_int8, const Tensor& otherwise) const;

  const Compute& compute_;
  Model start_;
  WeightLayout layout_;
  Tensor values_;
  Tensor runs_;
  Tensor patterns_;
  Tensor rounded_;
  Tensor gradients_;
  Tensor int8_gradients_;
  std::vector<Tensor> table_memory_;
  RateTables tables_;
  std::map<std::string, Tensor> leaves_;
};

}  // namespace nvc::train
