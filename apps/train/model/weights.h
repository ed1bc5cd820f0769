// A model's trainable values as one flat array of floats.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "apps/train/kernels/weights.h"
#include "nn/model.h"

namespace nvc::train {

enum class ParameterKind {
  kInt8Matrix,
  kTransform,  // a float matrix that carries the signal itself
  kFloatMatrix,
  kVector,
};

// A row-major matrix in the flat array. A linear layer's "<node>.weights" has all its inputs side by side,
// and a block's "<node>.project" all its groups. The others are named as in the model file.
struct Parameter {
  // Some of its columns, and where the model file keeps them.
  struct Piece {
    std::string array;
    int first_row;  // in that array
    int columns;
    WeightForm form = WeightForm::kDense;
  };

  ParameterKind kind = ParameterKind::kVector;
  int rows = 1;
  std::vector<Piece> pieces;
  int columns = 0;
  int offset = 0;

  [[nodiscard]] int size() const { return rows * columns; }
  [[nodiscard]] bool learns_only_scales() const { return pieces.front().form == WeightForm::kTrellis; }
};

// Whether one of the name's parts, between its dots, is this. Each graph puts its own name in front.
[[nodiscard]] inline bool has_part(const std::string& name, const std::string& part) {
  return ("." + name + ".").find("." + part + ".") != std::string::npos;
}

// What training does with a model's 2:4 and trellis-coded matrices.
enum class Forms { kKept, kFreed };

class WeightLayout {
 public:
  // The conditions' network has `condition_width` hidden units and `condition_count` outputs.
  WeightLayout(const std::vector<Layer>& layers, int condition_width, int condition_count);
  explicit WeightLayout(const Model& model, Forms forms = Forms::kKept);

  [[nodiscard]] const std::map<std::string, Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] const Parameter& at(const std::string& name) const { return parameters_.at(name); }
  [[nodiscard]] int size() const { return size_; }
  // The int8 matrices come first.
  [[nodiscard]] int int8_size() const { return int8_size_; }
  [[nodiscard]] bool is_compressed() const { return compressed_; }
  [[nodiscard]] std::vector<WeightRun> int8_runs() const;
  // One for each int8 weight; see WeightForm.
  [[nodiscard]] std::vector<std::int8_t> patterns(const Model& model) const;

  [[nodiscard]] std::vector<float> read(const Model& model) const;
  // Rounds the int8 matrices as training does, and the floats that the model keeps in 16 bits.
  void write(std::span<const float> values, Model& model) const;

 private:
  void add_node(const Graph& graph, const Node& node);
  void add_plain(const std::string& name, ParameterKind kind, int rows, int columns);

  std::map<std::string, Parameter> parameters_;
  int size_ = 0;
  int int8_size_ = 0;
  bool compressed_ = false;
};

}  // namespace nvc::train
