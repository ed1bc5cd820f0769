// 2:4 pruning that changes a layer's output, rather than its weights, least.
#pragma once

#include <vector>

namespace nvc::ops {

class RowPruner {
 public:
  // For rows of `depth` weights, a multiple of four. H is as in ldlq.h; if empty, it is the identity.
  RowPruner(int depth, std::vector<float> hessian);

  [[nodiscard]] std::vector<float> prune(const std::vector<float>& weights) const;

 private:
  // Both change `kept`, which starts as the weights.
  void choose(const std::vector<float>& weights, std::vector<float>& kept) const;
  void refit(const std::vector<float>& weights, std::vector<float>& kept) const;

  int depth_;
  std::vector<float> hessian_;
  // H = A D A^T, with A unit lower triangular.
  std::vector<float> feedback_;
  std::vector<float> costs_;
};

}  // namespace nvc::ops
