#include "nn/conditions.h"

#include "kernels/runtime/float_environment.h"

namespace nvc {
namespace {

// The weights are stored input by input, and each output adds its terms in that order.
std::vector<float> dense(const Model& model, const std::string& name, const std::vector<float>& inputs) {
  std::vector<float> outputs = model.array<float>(name + ".bias");
  const float* weights = model.array<float>(name + ".weights").data();
  for (const float input : inputs) {
    for (float& output : outputs) output += input * *weights++;
  }
  for (float& output : outputs) output = limit_activation(output);
  return outputs;
}

float silu(const std::vector<float>& table, float x) {
  if (x >= 16) return x;
  const float position = (maximum(x, -16.0F) + 16) * 16;
  const int entry = minimum(static_cast<int>(position), kSiluEntries - 2);
  return table[entry] + (table[entry + 1] - table[entry]) * (position - static_cast<float>(entry));
}

}  // namespace

std::vector<float> compute_conditions(const Model& model, const FrameConditions& frame) {
  const DefaultFloatEnvironment environment;
  // Past the range it was trained on, the network acts as at that range's end; only the step goes on.
  const std::vector<float>& limits = model.array<float>("condition.limits");
  const float qp =
      clamped(static_cast<float>(frame.qp_code - kQpZeroCode) / kCodesPerQp, limits[0], limits[1]);
  const int gap_codes = frame.references == 0 ? 0 : 2 * frame.qp_code - frame.reference_qp_codes;
  const float gap = clamped(static_cast<float>(gap_codes) / (2 * kCodesPerQp), limits[2], limits[3]);
  const auto has_references = [&](int count) { return frame.references == count ? 1.0F : 0.0F; };
  const float spread = (qp - 30) / 12;
  std::vector<float> hidden = dense(
      model, "condition.hidden",
      {(qp - 30) / 8, gap / 4, has_references(0), has_references(1), has_references(2), spread * spread});
  const std::vector<float>& table = model.array<float>("condition.silu");
  for (float& value : hidden) value = silu(table, value);
  return dense(model, "condition.output", hidden);
}

}  // namespace nvc
