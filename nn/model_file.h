// The .nvm file: a hashed header, a JSON description and the arrays.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nn/model.h"

namespace nvc {

constexpr std::size_t kMaxModelFileBytes = std::size_t{256} << 20;

// The result has passed check_model().
[[nodiscard]] Model parse_model(std::span<const std::uint8_t> file);
[[nodiscard]] std::vector<std::uint8_t> serialise_model(const Model& model);

enum class Packing { kNone, kNarrow, kSparse, kTrellis };

// How serialise_model() stores one array.
struct StoredForm {
  std::size_t bytes = 0;
  Packing packing = Packing::kNone;
  int bits = 0;  // of each stored value
};
[[nodiscard]] StoredForm stored_form(const Model& model, const std::string& array);

}  // namespace nvc
