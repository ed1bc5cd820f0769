#include "apps/train/model/weights.h"

#include <algorithm>
#include <numeric>

#include "kernels/gemm/sparse_pattern.h"
#include "nn/compound_ops.h"
#include "nn/conditions.h"
#include "nn/model_file.h"

namespace nvc::train {
namespace {

// Calls visit(piece, the row in its array, the row's place in the flat array) for each row of each piece.
template <class Visit>
void for_each_run(const Parameter& parameter, const Visit& visit) {
  int column = 0;
  for (const Parameter::Piece& piece : parameter.pieces) {
    for (int row = 0; row < parameter.rows; ++row)
      visit(piece, piece.first_row + row, parameter.offset + row * parameter.columns + column);
    column += piece.columns;
  }
}

// Makes room for it.
template <class T>
T* row_of(Model& model, const std::string& name, int row, int columns) {
  auto& values = std::get<std::vector<T>>(model.arrays.try_emplace(name, std::vector<T>()).first->second);
  values.resize(std::max<std::size_t>(values.size(), row_offset(row + 1, columns)));
  return values.data() + row_offset(row, columns);
}

void write_int8_row(std::span<const float> values, Model& model, const std::string& array, int row) {
  *row_of<float>(model, array + ".scales", row, 1) = quantise_row(
      values, row_of<std::int8_t>(model, array + ".weights", row, static_cast<int>(values.size())));
}

void write_scale(std::span<const float> values, Model& model, const std::string& array, int row) {
  const auto* codes = row_of<std::int8_t>(model, array + ".weights", row, static_cast<int>(values.size()));
  const double energy = std::inner_product(codes, codes + values.size(), codes, 0.0);
  *row_of<float>(model, array + ".scales", row, 1) = static_cast<float>(
      std::inner_product(values.begin(), values.end(), codes, 0.0) / std::max(energy, 1.0));
}

WeightForm form_of(const Model& model, const std::string& matrix) {
  const Packing packing = stored_form(model, matrix + ".weights").packing;
  if (packing == Packing::kTrellis) return WeightForm::kTrellis;
  return packing == Packing::kSparse ? WeightForm::kSparse : WeightForm::kDense;
}

// Replaces four weights by ones at the two places that they keep.
void mark_kept(std::int8_t* group) {
  const unsigned nibble = nibble_of(group);
  std::fill_n(group, 4, 0);
  for (const int which : {0, 1}) group[kept_position(nibble, which)] = 1;
}

}  // namespace

WeightLayout::WeightLayout(const std::vector<Layer>& layers, int condition_width, int condition_count) {
  for (const Layer& layer : layers) add_node(*layer.graph, *layer.node);
  add_plain("condition.hidden.weights", ParameterKind::kFloatMatrix, kConditionInputs, condition_width);
  add_plain("condition.hidden.bias", ParameterKind::kVector, 1, condition_width);
  add_plain("condition.output.weights", ParameterKind::kFloatMatrix, condition_width, condition_count);
  add_plain("condition.output.bias", ParameterKind::kVector, 1, condition_count);
  for (const bool int8 : {true, false}) {
    int8_size_ = size_;
    for (auto& [name, parameter] : parameters_) {
      if ((parameter.kind == ParameterKind::kInt8Matrix) != int8) continue;
      for (const Parameter::Piece& piece : parameter.pieces) parameter.columns += piece.columns;
      parameter.offset = size_;
      size_ += round_up(parameter.size(), kChannelAlignment);
    }
  }
}

WeightLayout::WeightLayout(const Model& model, Forms forms)
    : WeightLayout(model.layers(), static_cast<int>(model.array<float>("condition.hidden.bias").size()),
                   static_cast<int>(model.array<float>("condition.output.bias").size())) {
  for (auto& [name, parameter] : parameters_) {
    if (parameter.kind != ParameterKind::kInt8Matrix || forms == Forms::kFreed) continue;
    for (Parameter::Piece& piece : parameter.pieces) {
      piece.form = form_of(model, piece.array);
      compressed_ = compressed_ || piece.form != WeightForm::kDense;
    }
  }
}

void WeightLayout::add_plain(const std::string& name, ParameterKind kind, int rows, int columns) {
  parameters_[name] = {kind, rows, {{name, 0, columns}}};
}

void WeightLayout::add_node(const Graph& graph, const Node& node) {
  const auto name = [&](const std::string& part) { return array_name(graph, node, part); };
  const int channels = graph.tensors[node.output].channels;
  for (const CompoundPart& part : compound_parts(graph, node)) {
    if (part.depth > 0) {
      add_plain(name(part.name), ParameterKind::kInt8Matrix, part.rows, part.depth);
    } else {
      add_plain(name(part.name), ParameterKind::kVector, 1, part.rows);
    }
  }
  if (const auto* block = std::get_if<BlockOp>(&node.op)) {
    add_plain(name("depthwise"), ParameterKind::kVector, 1, 9 * channels);
    add_plain(name("expand"), ParameterKind::kInt8Matrix, block->expand_squares() * channels, channels);
    add_plain(name("bias"), ParameterKind::kVector, 1, block->expand_squares() * channels);
    Parameter& project = parameters_[name("project")] = {ParameterKind::kInt8Matrix, channels};
    for (int group = 0; group < block->groups; ++group)
      project.pieces.push_back({name("project"), group * channels, channels});
  } else if (const auto* linear = std::get_if<LinearOp>(&node.op)) {
    add_plain(name("bias"), ParameterKind::kVector, 1, linear->phases * channels);
    Parameter& matrix = parameters_[name("weights")] = {
        linear->float_weights ? ParameterKind::kTransform : ParameterKind::kInt8Matrix,
        linear->phases * channels};
    for (const LinearOp::Input& input : linear->inputs) {
      const std::string array = name(std::to_string(matrix.pieces.size()));
      matrix.pieces.push_back(
          {linear->float_weights ? array + ".weights" : array, 0, graph.tensors[input.tensor].channels});
    }
  }
}

std::vector<WeightRun> WeightLayout::int8_runs() const {
  std::vector<WeightRun> runs;
  for (const auto& [name, parameter] : parameters_) {
    if (parameter.kind != ParameterKind::kInt8Matrix) continue;
    for_each_run(parameter, [&](const Parameter::Piece& piece, int /*row*/, int first) {
      runs.push_back({first, piece.columns, piece.form});
    });
  }
  return runs;
}

std::vector<std::int8_t> WeightLayout::patterns(const Model& model) const {
  std::vector<std::int8_t> patterns(int8_size_);
  for (const auto& [name, parameter] : parameters_) {
    for_each_run(parameter, [&](const Parameter::Piece& piece, int row, int first) {
      if (piece.form == WeightForm::kDense) return;
      std::copy_n(model.array<std::int8_t>(piece.array + ".weights").begin() + row_offset(row, piece.columns),
                  piece.columns, patterns.begin() + first);
      for (int c = 0; piece.form == WeightForm::kSparse && c < piece.columns; c += 4)
        mark_kept(&patterns[first + c]);
    });
  }
  return patterns;
}

std::vector<float> WeightLayout::read(const Model& model) const {
  std::vector<float> values(size_);
  for (const auto& [name, parameter] : parameters_) {
    const bool int8 = parameter.kind == ParameterKind::kInt8Matrix;
    for_each_run(parameter, [&](const Parameter::Piece& piece, int row, int first) {
      const std::ptrdiff_t from = row_offset(row, piece.columns);
      if (int8) {
        const std::int8_t* weights = model.array<std::int8_t>(piece.array + ".weights").data() + from;
        const float scale = model.array<float>(piece.array + ".scales")[row];
        for (int c = 0; c < piece.columns; ++c) values[first + c] = scale * static_cast<float>(weights[c]);
      } else {
        std::copy_n(model.array<float>(piece.array).begin() + from, piece.columns, values.begin() + first);
      }
    });
  }
  return values;
}

void WeightLayout::write(std::span<const float> values, Model& model) const {
  for (const auto& [name, parameter] : parameters_) {
    const bool int8 = parameter.kind == ParameterKind::kInt8Matrix;
    for_each_run(parameter, [&](const Parameter::Piece& piece, int row, int first) {
      const std::span<const float> run = values.subspan(first, piece.columns);
      if (piece.form == WeightForm::kTrellis) {
        write_scale(run, model, piece.array, row);
      } else if (int8) {
        write_int8_row(run, model, piece.array, row);
      } else {
        std::copy(run.begin(), run.end(), row_of<float>(model, piece.array, row, piece.columns));
      }
    });
  }
  for (const std::string& name : model.halves)
    model.arrays[name] = unpack_halves(pack_halves(model.array<float>(name)));
}

}  // namespace nvc::train
