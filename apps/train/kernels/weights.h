// What keeps the int8 matrices in the forms that a model file can hold.
#pragma once

#include "apps/train/kernels/grid.h"

namespace nvc::train {

enum class WeightForm : std::int32_t {
  kDense,
  kSparse,   // its pattern is one where a weight may be other than zero
  kTrellis,  // its pattern is its int8 values, so only its scale is free
};

// The weights that share one int8 scale.
struct WeightRun {
  std::int32_t first = 0;
  std::int32_t length = 0;
  WeightForm form = WeightForm::kDense;
};

// Moves weights, or their gradients, to the nearest that their forms allow.
struct ConstrainWeights {
  Grid weights;  // one long row
  const std::int8_t* patterns;
  const WeightRun* runs;
  int run_count;

  [[nodiscard]] int count() const { return run_count; }
  NVC_INLINE void operator()(int index, const Team& team) const {
    const WeightRun run = runs[index];
    if (run.form == WeightForm::kDense) return;
    const auto for_each_quad = [&](const auto& body) {
      for (int turn = 0; team.channel(turn) < run.length; ++turn) body(run.first + team.channel(turn));
    };
    const float scale = run.form == WeightForm::kSparse ? 0 : fitted_scale(team, for_each_quad);
    for_each_quad([&](int at) {
      Quad quad = weights.load(0, at);
      for (int i = 0; i < 4; ++i)
        quad.values[i] =
            static_cast<float>(patterns[at + i]) * (run.form == WeightForm::kSparse ? quad[i] : scale);
      weights.store(0, at, quad);
    });
  }

  template <class ForEachQuad>
  [[nodiscard]] NVC_INLINE float fitted_scale(const Team& team, const ForEachQuad& for_each_quad) const {
    float product = 0;
    float energy = 0;
    for_each_quad([&](int at) {
      const Quad quad = weights.load(0, at);
      for (int i = 0; i < 4; ++i) {
        const auto code = static_cast<float>(patterns[at + i]);
        product += code * quad[i];
        energy += code * code;
      }
    });
    return team.sum(product) / Math<float>::max(team.sum(energy), 1);
  }
};

struct RoundWeights {
  const float* weights;
  const WeightRun* runs;
  int run_count;
  Grid rounded;  // one long row

  [[nodiscard]] int count() const { return run_count; }
  NVC_INLINE void operator()(int index, const Team& team) const {
    const WeightRun run = runs[index];
    const auto load = [&](int c) { return load_quad(weights + run.first + c); };
    const auto store = [&](int c, const Quad& quad) { rounded.store(0, run.first + c, quad); };
    if (run.form != WeightForm::kTrellis) return round_row(team, run.length, load, store);
    // These are whole multiples of a scale already, though the largest is not 127.
    for (int turn = 0; team.channel(turn) < run.length; ++turn)
      store(team.channel(turn), load(team.channel(turn)));
  }
};

}  // namespace nvc::train
