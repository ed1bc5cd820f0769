#include "nn/layers/weight_compression.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "nn/layers/ldlq.h"

namespace nvc::ops {
namespace {

constexpr Checker kCheck("weight compression");

struct Matrix {
  std::string name;
  std::vector<std::int8_t> weights;
  std::vector<float> scales;
  int depth = 0;

  Matrix(const Model& model, const std::string& matrix)
      : name(matrix),
        weights(model.array<std::int8_t>(matrix + ".weights")),
        scales(model.array<float>(matrix + ".scales")) {
    kCheck.that(!scales.empty() && weights.size() % (4 * scales.size()) == 0,
                "the weights do not fill rows of whole groups of four");
    depth = static_cast<int>(weights.size() / scales.size());
  }

  [[nodiscard]] int rows() const { return static_cast<int>(scales.size()); }
  [[nodiscard]] std::span<std::int8_t> row(int index) {
    return std::span(weights).subspan(row_offset(index, depth), depth);
  }

  void store(Model& model) const {
    model.arrays[name + ".weights"] = weights;
    model.arrays[name + ".scales"] = scales;
  }
};

}  // namespace

void round_matrix(Model& model, const std::string& matrix, int bits) {
  kCheck.that(bits >= 2 && bits <= 8, "rounding needs 2 to 8 bits");
  Matrix own(model, matrix);
  const int most = (1 << (bits - 1)) - 1;
  const auto rounded = [&](float weight, float step) {
    return std::clamp(round_to_int(weight / step), std::max(-most - 1, -127), most);
  };
  for (int row = 0; row < own.rows(); ++row) {
    float best_step = 1;
    float least = INFINITY;
    for (int trial = 0; trial < 64; ++trial) {
      const float step = std::pow(128.0F / static_cast<float>(most), static_cast<float>(trial) / 63);
      float error = 0;
      for (const float weight : own.row(row))
        error += std::pow(weight - step * static_cast<float>(rounded(weight, step)), 2.0F);
      if (error < least) std::tie(least, best_step) = std::pair(error, step);
    }
    for (std::int8_t& weight : own.row(row)) weight = static_cast<std::int8_t>(rounded(weight, best_step));
    own.scales[row] *= best_step;
  }
  own.store(model);
}

void prune_matrix(Model& model, const std::string& matrix) {
  Matrix own(model, matrix);
  for (std::size_t first = 0; first < own.weights.size(); first += 4) {
    std::array order = {first, first + 1, first + 2, first + 3};
    std::stable_sort(order.begin(), order.end(),
                     [&](auto a, auto b) { return std::abs(own.weights[a]) < std::abs(own.weights[b]); });
    own.weights[order[0]] = own.weights[order[1]] = 0;
  }
  own.store(model);
}

void trellis_code_matrix(Context& context, Model& model, const std::string& matrix, int bits,
                         const Tensor& hessian) {
  Matrix own(model, matrix);
  TrellisArray coded{own.rows(), own.depth, bits};
  kCheck.that(coded.rows % TrellisArray::kBlock == 0 && coded.columns % TrellisArray::kBlock == 0,
              "the sides must be multiples of 32");
  const TrellisLayout layout = coded.layout();
  check_layout(layout);

  // Rows are rotated into each other, so they are first brought to one size.
  std::vector<float> values;
  for (int row = 0; row < own.rows(); ++row) {
    const std::span<std::int8_t> weights = own.row(row);
    const float rms = std::sqrt(std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0F) /
                                static_cast<float>(own.depth));
    for (const float weight : weights) values.push_back(rms > 0 ? weight / rms : 0);
    own.scales[row] *= rms;
  }
  // Each row's S (signs * row), as a column.
  const auto rotate_rows = [&](const Tensor& rows, bool row_signs) {
    const auto length = static_cast<int>(rows.extent(1));
    std::vector<float> signs(length);
    for (int i = 0; i < length; ++i)
      signs[i] = static_cast<float>(TrellisArray::sign(row_signs ? -1 - i : i));
    return Hadamard(context, length, length / TrellisArray::kBlock)
        .apply(context, rows, {.before = context.upload(DType::kF32, {length}, signs)})
        .transposed();
  };
  const Tensor rotated =
      rotate_rows(rotate_rows(context.upload(DType::kF32, {coded.rows, coded.columns}, values), false), true);
  if (hessian.present()) kCheck.matches("H", hessian, DType::kF32, {coded.columns, coded.columns});
  const Tensor curvature = hessian.present() ? rotate_rows(rotate_rows(hessian, false), false) : Tensor{};
  const Tensor states =
      unpack_trellis(context, layout, find_strings(context, layout, {}, rotated, curvature));
  for (const std::uint16_t state : context.download<std::uint16_t>(states))
    coded.steps.push_back(state & ((1 << bits) - 1));

  for (const std::int32_t value : coded.rotated())
    coded.divisor = std::max(coded.divisor, ceil_div(std::abs(value), 127));
  for (float& scale : own.scales)
    scale *= static_cast<float>(coded.divisor) / (TrellisArray::kBlock * kByteSumDeviation);
  own.weights = coded.decode();
  own.store(model);
  model.trellises[matrix + ".weights"] = std::move(coded);
}

}  // namespace nvc::ops
