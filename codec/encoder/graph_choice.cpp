#include "codec/encoder/graph_choice.h"

#include <algorithm>
#include <numeric>

#include "nn/model.h"

namespace nvc {
namespace {

// Of the mean frame's bits. A frame with less gains next to nothing.
constexpr double kLeastShare = 0.2;

// How much more a decoder may have to do than with each frame in its own class.
double spare_work(Preset preset) {
  if (preset == Preset::kSlower) return 1;
  return preset == Preset::kSlow ? 0.5 : 0.125;
}

struct Promotion {
  std::size_t place;
  int graph;
  double work;
};

}  // namespace

std::vector<int> choose_graphs(const Model& model, std::span<const PlannedFrame> mini_gop,
                               std::span<const double> bits, Preset preset) {
  std::vector<int> graphs;
  for (const PlannedFrame& frame : mini_gop)
    graphs.push_back(graph_for(model, frame, preset == Preset::kFast ? -1 : 0));
  if (bits.empty()) return graphs;

  std::vector<double> work;
  for (const Graph& graph : model.graphs)
    work.push_back(graph.multiply_adds(Direction::kDecode, 1 << kCoarsestLevel, 1 << kCoarsestLevel));
  const double total_bits = std::accumulate(bits.begin(), bits.end(), 0.0);
  std::vector<Promotion> promotions;
  double spare = 0;
  for (std::size_t place = 0; place < bits.size(); ++place) {
    spare += spare_work(preset) * work[graphs[place]];
    const int heavier = graph_for(model, mini_gop[place], 1);
    const double added = work[heavier] - work[graphs[place]];
    if (added > 0 && bits[place] * static_cast<double>(bits.size()) > kLeastShare * total_bits)
      promotions.push_back({place, heavier, added});
  }
  std::ranges::stable_sort(promotions, std::greater(), [&](const Promotion& promotion) {
    return bits[promotion.place] / promotion.work;
  });
  for (const Promotion& promotion : promotions) {
    if (promotion.work > spare) continue;
    spare -= promotion.work;
    graphs[promotion.place] = promotion.graph;
  }
  return graphs;
}

}  // namespace nvc
