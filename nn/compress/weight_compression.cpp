#include "nn/layers/weight_compression.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "nn/compress/pruning.h"
#include "nn/layers/ldlq.h"

namespace nvc::ops {
namespace {

constexpr Checker kCheck("weight compression");

// Of the code's deviation, for the weights. LDLQ's feedback takes the rest.
constexpr float kCodebookShare = 0.9F;
// Of the int8 weights. Beyond it, their pairs often spill on a CPU without VNNI, which takes a second step.
constexpr double kMostDeviation = 24;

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

  // The rows of each band.
  [[nodiscard]] int band_rows(const Hessians& hessians) const {
    for (const std::vector<float>& hessian : hessians)
      kCheck.that(std::ssize(hessian) == row_offset(depth, depth), "H does not match the matrix's depth");
    const int bands = std::max(1, static_cast<int>(hessians.size()));
    kCheck.that(rows() % bands == 0, "the bands do not divide the rows");
    return rows() / bands;
  }

  // `values` are in units of the row's present scale, which grows if they need it to.
  void set_row(int index, const std::vector<float>& values) {
    float peak = 127;
    for (const float value : values) peak = std::max(peak, std::abs(value));
    std::ranges::transform(values, row(index).begin(), [&](float value) {
      return static_cast<std::int8_t>(round_to_int(value * (127 / peak)));
    });
    scales[index] *= peak / 127;
  }

  void store(Model& model) const {
    model.arrays[name + ".weights"] = weights;
    model.arrays[name + ".scales"] = scales;
  }
};

// Clamping a few large values can cost less than rounding all of them coarsely.
int best_divisor(const std::vector<std::int32_t>& values) {
  const auto squared_error = [&](int divisor) {
    double sum = static_cast<double>(values.size()) * divisor * divisor / 12;
    for (const int value : values) {
      const double excess = std::max(std::abs(value) - 127 * divisor, 0);
      sum += excess * excess;
    }
    return sum;
  };
  int divisor = 1;
  double energy = 0;
  for (const int value : values) {
    divisor = std::max(divisor, ceil_div(std::abs(value), 127));
    energy += 1.0 * value * value;
  }
  while (divisor > 1 && squared_error(divisor - 1) < squared_error(divisor)) --divisor;
  return std::max(divisor,
                  static_cast<int>(std::sqrt(energy / static_cast<double>(values.size())) / kMostDeviation));
}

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

void prune_matrix(Model& model, const std::string& matrix, const Hessians& hessians) {
  Matrix own(model, matrix);
  const int band_rows = own.band_rows(hessians);
  for (int top = 0; top < own.rows(); top += band_rows) {
    const RowPruner pruner(own.depth, hessians.empty() ? std::vector<float>() : hessians[top / band_rows]);
    for (int row = top; row < top + band_rows; ++row) {
      const std::span<std::int8_t> weights = own.row(row);
      own.set_row(row, pruner.prune({weights.begin(), weights.end()}));
    }
  }
  own.store(model);
}

void trellis_code_matrix(Context& context, Model& model, const std::string& matrix, int bits,
                         const Hessians& hessians) {
  Matrix own(model, matrix);
  TrellisArray coded{own.rows(), own.depth, bits};
  const int band_rows = own.band_rows(hessians);
  kCheck.that(band_rows % TrellisArray::kBlock == 0 && coded.columns % TrellisArray::kBlock == 0,
              "the sides must be multiples of 32");
  TrellisLayout band = coded.layout();
  band.rows = band_rows;
  check_layout(band);

  // Rows are rotated into each other, so they are first brought to one size.
  std::vector<float> values;
  for (int row = 0; row < own.rows(); ++row) {
    const std::span<std::int8_t> weights = own.row(row);
    const float unit = std::sqrt(std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0F) /
                                 static_cast<float>(own.depth)) /
                       kCodebookShare;
    for (const float weight : weights) values.push_back(unit > 0 ? weight / unit : 0);
    own.scales[row] *= unit;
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
  for (int top = 0; top < coded.rows; top += band_rows) {
    Tensor curvature;
    if (!hessians.empty()) {
      const Tensor hessian = context.upload(DType::kF32, {own.depth, own.depth}, hessians[top / band_rows]);
      curvature = rotate_rows(rotate_rows(hessian, false), false);
    }
    const Tensor strings = find_strings(context, band, {}, rotated.slice(0, top, band_rows), curvature);
    for (const std::uint16_t state : context.download<std::uint16_t>(unpack_trellis(context, band, strings)))
      coded.steps.push_back(state & ((1 << bits) - 1));
  }

  coded.divisor = best_divisor(coded.rotated());
  for (float& scale : own.scales)
    scale *= static_cast<float>(coded.divisor) / (TrellisArray::kBlock * kByteSumDeviation);
  own.weights = coded.decode();
  own.store(model);
  model.trellises[matrix + ".weights"] = std::move(coded);
}

void magnify_error(Model& model, const Model& original, const std::string& matrix, float factor) {
  Matrix own(original, matrix);
  Matrix changed(model, matrix);
  std::vector<float> values(own.depth);
  for (int row = 0; row < own.rows(); ++row) {
    if (own.scales[row] == 0) continue;
    const float ratio = changed.scales[row] / own.scales[row];
    std::ranges::transform(own.row(row), changed.row(row), values.begin(),
                           [&](float from, float to) { return from + factor * (ratio * to - from); });
    own.set_row(row, values);
  }
  own.store(model);
  model.trellises.erase(matrix + ".weights");
}

void halve_floats(Model& model) {
  for (auto& [name, array] : model.arrays) {
    auto* values = std::get_if<std::vector<float>>(&array);
    if (values == nullptr ||
        !(name.ends_with(".weights") || name.ends_with(".bias") || name.ends_with(".depthwise")))
      continue;
    *values = unpack_halves(pack_halves(*values));
    model.halves.insert(name);
  }
}

}  // namespace nvc::ops
