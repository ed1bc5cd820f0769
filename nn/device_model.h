// A model's weights, packed for one device and resident on it.
#pragma once

#include <vector>

#include "kernels/runtime/device.h"
#include "nn/model.h"

namespace nvc {

struct NodeWeights {
  std::vector<MatrixView> matrices;  // a linear layer's, by input; a block's expand and project
  const float* bias = nullptr;
  const float* depthwise = nullptr;
  std::vector<const float*> vectors;  // a compound operation's
};

// The device and the model must outlive it.
class DeviceModel {
 public:
  DeviceModel(Device& device, const Model& model);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const NodeWeights& weights(int node) const { return nodes_[node]; }

 private:
  Device& device_;
  const Graph& graph_;
  Buffer memory_;
  std::vector<NodeWeights> nodes_;
};

}  // namespace nvc
