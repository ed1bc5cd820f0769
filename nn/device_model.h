// A model's weights, packed for one device and resident on it.
#pragma once

#include <map>
#include <vector>

#include "kernels/runtime/device.h"
#include "nn/model.h"

namespace nvc {

struct NodeWeights {
  std::vector<MatrixView>
      matrices;  // a linear layer's, by input; a block's expand and project, then its parts
  const float* bias = nullptr;
  const float* depthwise = nullptr;
  std::vector<const float*> vectors;  // a compound operation's
};

// The device must outlive it.
class DeviceModel {
 public:
  DeviceModel(Device& device, const Model& model);

  [[nodiscard]] Device& device() const { return device_; }
  // By the name of the node's output.
  [[nodiscard]] const NodeWeights& weights(const std::string& layer) const { return layers_.at(layer); }

 private:
  Device& device_;
  Buffer memory_;
  std::map<std::string, NodeWeights> layers_;
};

}  // namespace nvc
