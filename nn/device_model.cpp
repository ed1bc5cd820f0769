#include "nn/device_model.h"

#include <algorithm>
#include <functional>

#include "kernels/table.h"
#include "nn/compound_ops.h"

namespace nvc {
namespace {

// Lays all weights out in one image, so that they take one allocation and one copy. Without an image it
// only measures.
class Packer {
 public:
  Packer(const Model& model, const NetworkKernels& kernels, std::byte* image, const std::byte* device_address)
      : model_(model), kernels_(kernels), image_(image), device_address_(device_address) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  NodeWeights pack(const Graph& graph, const Node& node) {
    const auto name = [&](const std::string& part) { return array_name(graph, node, part); };
    const int channels = graph.tensors[node.output].channels;
    NodeWeights weights;
    if (std::holds_alternative<BlockOp>(node.op)) {
      weights = {{matrix(name("expand"), channels, true), matrix(name("project"), channels, true)},
                 floats(name("bias")),
                 floats(name("depthwise"))};
    } else if (const auto* linear = std::get_if<LinearOp>(&node.op)) {
      weights.bias = floats(name("bias"));
      for (const LinearOp::Input& input : linear->inputs) {
        const std::string part = name(std::to_string(weights.matrices.size()));
        const int depth = graph.tensors[input.tensor].channels;
        weights.matrices.push_back(linear->float_weights ? float_matrix(part, depth) : matrix(part, depth));
      }
    }
    for (const CompoundPart& part : compound_parts(graph, node)) {
      if (part.depth > 0) {
        weights.matrices.push_back(matrix(name(part.name), part.depth));
      } else {
        weights.vectors.push_back(floats(name(part.name)));
      }
    }
    return weights;
  }

 private:
  const void* add(std::size_t bytes, const std::function<void(void*)>& fill) {
    const std::size_t offset = size_;
    size_ += round_up<std::size_t>(bytes, 256);
    if (image_ == nullptr) return nullptr;
    fill(image_ + offset);
    return device_address_ + offset;
  }

  const float* floats(const std::string& name) {
    const std::vector<float>& values = model_.array<float>(name);
    return static_cast<const float*>(add(values.size() * sizeof(float), [&](void* to) {
      std::copy(values.begin(), values.end(), static_cast<float*>(to));
    }));
  }

  MatrixView matrix(const std::string& name, int depth, bool of_block = false) {
    const std::vector<std::int8_t>& weights = model_.array<std::int8_t>(name + ".weights");
    const int rows = static_cast<int>(weights.size()) / depth;
    bool sparse = of_block && kernels_.pack_sparse_matrix != nullptr;
    const void* packed = add(kernels_.packed_matrix_bytes(rows, depth), [&](void* to) {
      sparse = sparse && kernels_.pack_sparse_matrix(to, weights.data(), rows, depth);
      if (!sparse) kernels_.pack_matrix(to, weights.data(), rows, depth);
    });
    return {packed, floats(name + ".scales"), sparse};
  }

  MatrixView float_matrix(const std::string& name, int depth) {
    const std::vector<float>& weights = model_.array<float>(name + ".weights");
    return {add(weights.size() * sizeof(float), [&](void* to) {
      for (int at = 0; at < std::ssize(weights); ++at)
        static_cast<float*>(to)[float_weight_index(at / depth, at % depth, depth)] = weights[at];
    })};
  }

  const Model& model_;
  const NetworkKernels& kernels_;
  std::byte* image_;
  const std::byte* device_address_;
  std::size_t size_ = 0;
};

}  // namespace

DeviceModel::DeviceModel(Device& device, const Model& model) : device_(device) {
  const std::vector<Layer> layers = model.layers();
  Packer measurer(model, device.kernels().network, nullptr, nullptr);
  for (const Layer& layer : layers) measurer.pack(*layer.graph, *layer.node);
  memory_ = device.allocate(measurer.size());

  std::vector<std::byte> image(measurer.size());
  Packer packer(model, device.kernels().network, image.data(), memory_.data());
  for (const Layer& layer : layers) layers_[layer.name()] = packer.pack(*layer.graph, *layer.node);
  const auto queue = device.make_queue();
  queue->copy(memory_.data(), image.data(), image.size());
  queue->wait();
}

}  // namespace nvc
