// The weights that take a gradient from a graph's outputs back to its symbols, resident on a device.
#pragma once

#include <map>
#include <vector>

#include "kernels/runtime/device.h"
#include "nn/model.h"

namespace nvc {

// What a linear layer hands back to one of the tensors that it reads. It is a linear layer too.
struct BackwardLinear {
  TensorId tensor = 0;
  int phases = 1;
  std::vector<std::pair<Sampling, MatrixView>> matrices;
};

// A block keeps only its input, so the way back needs some of its own products again.
struct BackwardBlock {
  struct Group {
    MatrixView expand;
    const float* bias = nullptr;
    MatrixView project_back;
    MatrixView expand_back;
  };
  std::vector<Group> groups;
  const float* taps = nullptr;
  // A hard DepthConv's.
  MatrixView mix_in;
  const float* mix_in_bias = nullptr;
  MatrixView mix_out;
  MatrixView mix_out_back;
  MatrixView mix_in_back;
};

struct BackwardNode {
  int index = 0;  // in the graph
  std::vector<BackwardLinear> linears;
  const BackwardBlock* block = nullptr;
};

// The part of a graph that depends on its latents' symbols.
struct BackwardGraph {
  // The model's, but with every tensor of a decoder as an output, so that none is overwritten.
  Graph graph;
  std::vector<bool> depends;        // by tensor
  std::vector<BackwardNode> nodes;  // in the order they run forwards
};

// The device must outlive it.
class BackwardModel {
 public:
  BackwardModel(Device& device, const Model& model);
  BackwardModel(const BackwardModel&) = delete;
  BackwardModel& operator=(const BackwardModel&) = delete;

  // By their places in the model. Left out are those with a `depth_conv`, a wide SubpelConv2x or another rare
  // form between their symbols and outputs.
  [[nodiscard]] const std::map<int, BackwardGraph>& graphs() const { return graphs_; }
  // Enough for any layer's bias.
  [[nodiscard]] const float* zeros() const { return zeros_; }

 private:
  class Builder;

  std::vector<Buffer> memory_;
  std::map<int, BackwardGraph> graphs_;
  // By layer, since graphs share them.
  std::map<std::string, BackwardBlock> blocks_;
  const float* zeros_ = nullptr;
};

}  // namespace nvc
