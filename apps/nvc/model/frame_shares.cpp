#include "apps/nvc/model/frame_shares.h"

#include "codec/encoder/gop.h"

namespace nvc::cli {

std::map<std::string, double> frame_shares(const Model& model) {
  constexpr int kMiniGops = 8;
  FramePlanner planner({}, {.keyint = -1});
  std::vector<int> counts(model.graphs.size());
  for (int i = 0; i <= kMiniGops; ++i) {
    for (const PlannedFrame& frame : planner.take_mini_gop(planner.longest_mini_gop()))
      ++counts[graph_for(model, frame)];
  }
  std::map<std::string, double> shares;
  auto count = counts.begin();
  for (const Graph& graph : model.graphs) {
    const double share = *count++ / static_cast<double>(planner.planned_frames());
    for (const Node& node : graph.nodes) shares[graph.tensors[node.output].name] += share;
  }
  return shares;
}

}  // namespace nvc::cli
