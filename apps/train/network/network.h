// One run of a model's graph over a batch, with the codec's rounding. Autograd records it, so an operation
// needs only its forward step here.
#pragma once

#include "apps/train/network/functions.h"
#include "apps/train/network/parameters.h"
#include "apps/train/network/settings.h"
#include "nn/frame_ports.h"

namespace nvc::train {

class NetworkRun {
 public:
  // For padded pictures of this size. The ports start as zeros.
  NetworkRun(const Parameters& parameters, const Graph& graph, const Settings& settings, int width,
             int height);

  // [picture, y, x, channel]
  [[nodiscard]] const Tensor& tensor(TensorId id) const { return tensors_[id]; }
  [[nodiscard]] const Tensor& port(Port id) const { return ports_[id]; }

  // Returns the bits of each picture's symbols.
  Tensor forward();

 private:
  [[nodiscard]] Tensor empty(const Node& node, int channels, at::ScalarType type) const;
  [[nodiscard]] at::ScalarType storage_type(TensorId id) const;
  void store(TensorId id, const Tensor& values);
  [[nodiscard]] Tensor weights(const Node& node, const std::string& part) const;
  [[nodiscard]] Tensor conditions() const;
  [[nodiscard]] Tensor concatenate(const Tensor& own, const Concatenation& extra) const;

  [[nodiscard]] Tensor compute(const Node& node, const LinearOp& op) const;
  [[nodiscard]] Tensor compute(const Node& node, const BlockOp& op) const;
  [[nodiscard]] Tensor compute(const Node& node, const PoolOp& op) const;
  [[nodiscard]] Tensor compute(const Node& node, const LatentOp& op);
  [[nodiscard]] Tensor compute(const Node& node, const MergeOp& op) const;
  [[nodiscard]] Tensor compute(const Node& node, const DepthConvOp& op) const;
  [[nodiscard]] Tensor compute(const Node& node, const SubpelConvOp& op) const;

  const Parameters& parameters_;
  const Compute& compute_;
  const Graph& graph_;
  const Settings& settings_;
  int width_;
  int height_;
  Tensors ports_;
  Tensors tensors_;
  Tensor conditions_;
  Tensor bits_;
};

}  // namespace nvc::train
