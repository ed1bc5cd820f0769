// One run of a model's graph over a batch, with the codec's rounding, and the way back through it.
// Each operation has its own backward step: autograd's chains of small kernels would take most of the time.
#pragma once

#include "apps/train/network/parameters.h"

namespace nvc::train {

// A table of FrameSetting on the device.
class Settings {
 public:
  Settings(const Compute& compute, int count);
  void assign(const std::vector<FrameSetting>& settings) const;

  [[nodiscard]] int count() const { return static_cast<int>(words_.size(0)); }
  [[nodiscard]] const FrameSetting* data() const { return data_of<FrameSetting>(words_); }
  // A field of each, by offsetof: [count, length].
  [[nodiscard]] Tensor field(std::size_t offset, at::ScalarType type, int length = 1) const {
    return words_.view(type).narrow(1, static_cast<int>(offset / 4), length);
  }

 private:
  const Compute& compute_;
  Tensor words_;
};

class NetworkRun {
 public:
  // For padded pictures of this size. The input ports start as zeros.
  NetworkRun(const Parameters& parameters, const Settings& settings, int width, int height);

  // [picture, y, x, channel]
  [[nodiscard]] const Tensor& tensor(TensorId id) const { return tensors_[id]; }
  // Zeros until something is added.
  const Tensor& gradient(TensorId id);

  // Returns the bits of each picture's symbols.
  Tensor forward();
  // Sets the parameters' gradients, from those of the output ports and what a bit counts for in each picture.
  void backward(const Tensor& bit_weights);

 private:
  // What a node's backward step needs.
  struct Saved {
    Tensor operand;
    Tensor product;
    Tensor hidden;
  };

  Tensor& make(TensorId id);
  [[nodiscard]] Tensor weights(const Node& node, const char* part) const;
  [[nodiscard]] Tensor weight_gradient(const Node& node, const char* part) const;
  [[nodiscard]] Gather gather_of(const Node& node, const LinearOp& op) const;
  [[nodiscard]] Pass pass_of(const LatentOp& op) const;
  [[nodiscard]] int pool_size(const Node& node, const PoolOp& op) const;

  void forward_conditions();
  void forward(const Node& node, const LinearOp& op);
  void forward(const Node& node, const BlockOp& op);
  void forward(const Node& node, const PoolOp& op);
  void forward(const Node& node, const LatentOp& op);
  void forward(const Node& node, const MergeOp& op);

  void run_aside(const std::function<void()>& work);
  void backward_conditions();
  void backward(const Node& node, const LinearOp& op);
  void backward(const Node& node, const BlockOp& op);
  void backward(const Node& node, const PoolOp& op);
  void backward(const Node& node, const LatentOp& op);
  void backward(const Node& node, const MergeOp& op);

  // WeightLayout refuses a model with these by name, so they are never reached.
  static void forward(const Node& /*node*/, const std::variant<DepthConvOp, SubpelConvOp>& /*op*/) {}
  static void backward(const Node& /*node*/, const std::variant<DepthConvOp, SubpelConvOp>& /*op*/) {}

  const Parameters& parameters_;
  const Compute& compute_;
  const Graph& graph_;
  const Settings& settings_;
  int width_;
  int height_;
  // By tensor.
  std::vector<Tensor> tensors_;
  std::vector<Tensor> gradients_;
  std::vector<Saved> saved_;
  Saved condition_layers_;
  Tensor conditions_;
  Tensor condition_gradient_;
  Tensor bits_;
  Tensor bit_weights_;
  std::vector<std::function<void()>> work_aside_;
};

}  // namespace nvc::train
