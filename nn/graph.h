// The network as data: tensors, and the operations that make them, in the order they run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/gemm/kernels.h"
#include "kernels/latent/kernels.h"

namespace nvc {

// An index into Graph::tensors.
using TensorId = int;

// The tensors that a graph's user fills or reads, by the names that both agree on.
using Ports = std::map<std::string, TensorId>;

constexpr int kFinestLevel = 2;
constexpr int kCellLevel = 3;  // that of the inputs and outputs
constexpr int kCoarsestLevel = 7;

struct TensorSpec {
  std::string name;
  int level = kCellLevel;  // a position stands for 2^level luma samples a side
  int channels = 0;
  Element element = Element::kBf16;

  // For a padded picture of this size; the view has no data.
  [[nodiscard]] TensorView shape(int width, int height) const {
    return {nullptr, ceil_div(width, 1 << level), ceil_div(height, 1 << level), channels, element};
  }
  [[nodiscard]] bool has_shape_of(const TensorSpec& other) const {
    return level == other.level && channels == other.channels && element == other.element;
  }
};

struct LinearOp {
  struct Input {
    TensorId tensor = 0;
    Sampling sampling = Sampling::kSame;
    bool absolute = false;
  };
  std::vector<Input> inputs;
  bool float_weights = false;
  int phases = 1;
  std::optional<int> condition;  // where its channels start among the frame's conditions
  std::optional<TensorId> addend;
};

struct BlockOp {
  TensorId input = 0;
  int groups = 1;
  bool is_depth_conv = false;  // a hard DepthConv: DCVC-RT's topology, with piecewise activations

  [[nodiscard]] int expand_squares() const { return is_depth_conv ? 2 * groups : groups; }
};

struct PoolOp {
  TensorId input = 0;
};

// Codes one pass of a latent. This is the only way from the encoder's tensors to the decoder's.
struct LatentOp {
  TensorId latent = 0;
  TensorId parameters = 0;
  PassMask mask;
  TensorId magnitudes = 0;  // a second output
};

// Its inputs are the outputs of a latent's passes.
struct MergeOp {
  std::vector<TensorId> passes;
};

// A tensor whose channels join an operation's own in its output.
struct Concatenation {
  std::optional<TensorId> tensor;
  bool in_front = true;
};

struct DepthConvOp {
  TensorId input = 0;
  bool force_adaptor = false;
  bool shortcut = false;
  bool stepped = false;  // the result is multiplied by a step for each channel
  Concatenation extra;

  [[nodiscard]] bool adapts(int inputs, int outputs) const { return force_adaptor || inputs != outputs; }
};

// A convolution over zero padding, whose four sets of outputs are the phases of the next finer level.
struct SubpelConvOp {
  TensorId input = 0;
  int kernel = 1;
  Concatenation extra;

  [[nodiscard]] bool is_one_product() const { return kernel == 1 && !extra.tensor; }
};

// A node's weights are the model's arrays that start with its output's name, so graphs can share them.
struct Node {
  TensorId output = 0;
  std::variant<LinearOp, BlockOp, PoolOp, LatentOp, MergeOp, DepthConvOp, SubpelConvOp> op;
};

enum class Direction { kEncode, kDecode };

struct Graph {
  std::string name;
  std::vector<TensorSpec> tensors;
  Ports inputs;
  Ports encoder_inputs;  // what a decoder does not have
  Ports outputs;
  std::vector<Node> nodes;

  // Those that this side fills, in the order of their numbers.
  [[nodiscard]] std::vector<TensorId> filled_by(Direction direction) const;
  [[nodiscard]] static std::vector<TensorId> reads(const Node& node, Direction direction);
  [[nodiscard]] static std::vector<TensorId> writes(const Node& node);
  // The pass that makes this tensor, if one does.
  [[nodiscard]] const LatentOp* pass_of(TensorId values) const;
  // The channels of the node's output, less those that it concatenates.
  [[nodiscard]] int own_channels(const Node& node, const Concatenation& extra) const {
    return tensors[node.output].channels - (extra.tensor ? tensors[*extra.tensor].channels : 0);
  }
  // For each tensor, whether it depends on the source other than through coded symbols.
  [[nodiscard]] std::vector<bool> encoder_only() const;
  // The indexes of the nodes that run, in order.
  [[nodiscard]] std::vector<int> schedule(Direction direction) const;

  [[nodiscard]] double multiply_adds(const Node& node, int width, int height) const;
  [[nodiscard]] double multiply_adds(Direction direction, int width, int height) const;
};

template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

}  // namespace nvc
