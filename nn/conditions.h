// The per-frame biases through which one network serves every frame kind and quality.
#pragma once

#include <vector>

#include "nn/model.h"

namespace nvc {

constexpr int kConditionInputs = 6;
// The SiLU is tabulated from -16 to 16 in steps of 1/16.
constexpr int kSiluEntries = 513;

struct FrameConditions {
  int qp_code = 0;
  int references = 0;          // 0, 1 or 2
  int reference_qp_codes = 0;  // the past one's plus the future one's; a single reference counts twice
};

[[nodiscard]] inline std::size_t condition_count(const Model& model) {
  return model.array<float>("condition.output.bias").size();
}

// Normative, and computed on the host for every back end.
[[nodiscard]] std::vector<float> compute_conditions(const Model& model, const FrameConditions& frame);

}  // namespace nvc
