// Random tensors and matrices for kernel tests.
#pragma once

#include <cmath>

#include "tests/support/harness.h"

namespace nvc::test {

inline TensorView upload_tensor(Trial& trial, TensorView shape, const std::vector<float>& values) {
  if (shape.element == Element::kFloat) {
    shape.data = trial.input(values);
  } else {
    std::vector<Bf16> halves(values.size());
    std::transform(values.begin(), values.end(), halves.begin(), [](float value) { return to_bf16(value); });
    shape.data = trial.input(halves);
  }
  return shape;
}

// Each position has its own size: zero, denormal, ordinary or at the limit. Some values are exact ties.
inline TensorView random_tensor(Trial& trial, Random& random, const TensorView& shape) {
  std::vector<float> values;
  for (int position = 0; position < shape.positions(); ++position) {
    const float size = random.pick({0.0F, 1e-39F, 1e-3F, 1.0F, 1.0F, 4.0F, 4.0F, 127.0F, kActivationLimit});
    for (int c = 0; c < shape.channels; ++c) {
      values.push_back(random.one_in(4) ? size / 254 * static_cast<float>(random.between(-254, 254))
                                        : random.real(-size, size));
    }
  }
  return upload_tensor(trial, shape, values);
}

inline TensorView output_tensor(Trial& trial, TensorView shape) {
  shape.data = trial.output<std::byte>(shape.size() * element_bytes(shape.element));
  return shape;
}

inline MatrixView upload_matrix(Trial& trial, const std::vector<std::int8_t>& weights,
                                const std::vector<float>& scales) {
  const int rows = static_cast<int>(scales.size());
  const int depth = static_cast<int>(weights.size()) / rows;
  std::vector<std::byte> packed(trial.kernels().network.packed_matrix_bytes(rows, depth));
  trial.kernels().network.pack_matrix(packed.data(), weights.data(), rows, depth);
  return {trial.input(packed), trial.input(scales)};
}

inline MatrixView random_matrix(Trial& trial, Random& random, int rows, int depth) {
  const auto weights = random.integers<std::int8_t>(row_offset(rows, depth), -127, 127);
  return upload_matrix(trial, weights, random.reals(rows, 0, 0.002F));
}

// Each four weights keep two or fewer. Only a block takes it.
inline MatrixView random_sparse_matrix(Trial& trial, Random& random, int rows, int depth) {
  std::vector<std::int8_t> weights(row_offset(rows, depth));
  const auto kept = random.integers<std::int8_t>(weights.size() / 2, -127, 127);
  for (std::size_t i = 0; i < kept.size(); ++i) weights[i / 2 * 4 + random.between(0, 3)] = kept[i];
  const std::vector<float> scales = random.reals(rows, 0, 0.002F);
  const NetworkKernels& kernels = trial.kernels().network;
  std::vector<std::byte> packed(kernels.packed_matrix_bytes(rows, depth));
  if (kernels.pack_sparse_matrix == nullptr ||
      !kernels.pack_sparse_matrix(packed.data(), weights.data(), rows, depth))
    return upload_matrix(trial, weights, scales);
  return {trial.input(packed), trial.input(scales), true};
}

}  // namespace nvc::test
