// At fine steps the gates' own rounding noise, times the references' detail, outweighs what they predict.
#pragma once

#include "nn/model.h"

namespace nvc {

// An optional array: the lowest QP code that has gates.
constexpr const char* kGatesFromArray = "gates_from";

// Normative. A frame without gates takes them all as zero.
[[nodiscard]] inline bool uses_gates(const Model& model, int qp_code) {
  if (!model.arrays.contains(kGatesFromArray)) return true;
  const auto& lowest = model.array<std::uint8_t>(kGatesFromArray);
  return lowest.empty() || qp_code >= lowest.front();
}

}  // namespace nvc
