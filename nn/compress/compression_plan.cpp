#include "nn/compress/compression_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nvc::ops {
namespace {

using Plan = std::vector<LayerForm>;

double bytes_of(const Plan& plan) {
  return std::accumulate(plan.begin(), plan.end(), 0.0,
                         [](double sum, const LayerForm& form) { return sum + form.bytes; });
}

// Plans at one price of a byte, in units of loss.
class Planner {
 public:
  Planner(const std::vector<LayerChoices>& layers, double price) : layers_(layers), price_(price) {
    for (const LayerChoices& layer : layers) {
      const LayerForm* form = cheapest(layer, [](Packing packing) { return packing != Packing::kSparse; });
      plan_.push_back(form != nullptr ? *form : layer.forms.front());
    }
  }

  Plan meet(const CompressionGoals& goals) && {
    cover(Packing::kSparse, &LayerChoices::decode_multiply_adds, goals.least_sparse_multiply_adds);
    cover(Packing::kTrellis, &LayerChoices::weights, goals.least_trellis_weights);
    return std::move(plan_);
  }

 private:
  struct Change {
    std::size_t layer;
    LayerForm form;
    double gain;
    double cost;
  };

  [[nodiscard]] double cost(const LayerForm& form) const { return form.loss + price_ * form.bytes; }

  template <class Allows>
  [[nodiscard]] const LayerForm* cheapest(const LayerChoices& layer, const Allows& allows) const {
    const LayerForm* best = nullptr;
    for (const LayerForm& form : layer.forms) {
      if (allows(form.packing) && (best == nullptr || cost(form) < cost(*best))) best = &form;
    }
    return best;
  }

  // Changes layers to `packing`, the best value first, until they add up to `wanted` of `measure`.
  void cover(Packing packing, double LayerChoices::*measure, double wanted) {
    std::vector<Change> changes;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const double gain = layers_[i].*measure;
      const LayerForm* form = cheapest(layers_[i], [&](Packing other) { return other == packing; });
      if (plan_[i].packing == packing) {
        wanted -= gain;
      } else if (form != nullptr && gain > 0 && plan_[i].packing != Packing::kSparse) {
        changes.push_back({i, *form, gain, cost(*form) - cost(plan_[i])});
      }
    }
    std::stable_sort(changes.begin(), changes.end(),
                     [](const Change& a, const Change& b) { return a.cost / a.gain < b.cost / b.gain; });
    if (wanted > 0) {
      for (const Change& change : cheapest_cover(changes, wanted)) plan_[change.layer] = change.form;
    }
  }

  // The first few changes, and a later one that makes up the rest; all of them if they are too few.
  static std::vector<Change> cheapest_cover(const std::vector<Change>& changes, double wanted) {
    std::vector<Change> best = changes;
    double least = INFINITY;
    double spent = 0;
    for (auto end = changes.begin(); end != changes.end() && wanted > 0; ++end) {
      for (auto last = end; last != changes.end(); ++last) {
        if (last->gain < wanted || spent + last->cost >= least) continue;
        least = spent + last->cost;
        best.assign(changes.begin(), end);
        best.push_back(*last);
      }
      spent += end->cost;
      wanted -= end->gain;
    }
    return best;
  }

  const std::vector<LayerChoices>& layers_;
  double price_;
  Plan plan_;
};

}  // namespace

Plan plan_compression(const std::vector<LayerChoices>& layers, const CompressionGoals& goals) {
  constexpr int kHalvings = 60;
  double too_low = 1e-15;
  double enough = 1e3;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double price = std::sqrt(too_low * enough);
    (bytes_of(Planner(layers, price).meet(goals)) <= goals.most_bytes ? enough : too_low) = price;
  }
  return Planner(layers, enough).meet(goals);
}

}  // namespace nvc::ops
