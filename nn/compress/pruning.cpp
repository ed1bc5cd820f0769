#include "nn/compress/pruning.h"

#include <array>
#include <cmath>

#include "nn/layers/ldlq.h"

namespace nvc::ops {
namespace {

constexpr int kGroup = 4;
constexpr std::array kKeptPairs = {0b0011U, 0b0101U, 0b0110U, 0b1001U, 0b1010U, 0b1100U};
constexpr int kRefitSweeps = 12;

void add_scaled(float* __restrict to, const float* __restrict row, float factor, int count) {
  for (int k = 0; k < count; ++k) to[k] += factor * row[k];
}

}  // namespace

RowPruner::RowPruner(int depth, std::vector<float> hessian)
    : depth_(depth), hessian_(std::move(hessian)), feedback_(row_offset(depth, depth)), costs_(depth) {
  if (hessian_.empty()) {
    hessian_.resize(feedback_.size());
    for (int k = 0; k < depth; ++k) hessian_[row_offset(k, depth + 1)] = 1;
  }
  const std::vector<double> lower = cholesky_factor(hessian_, depth);
  for (int column = 0; column < depth; ++column) {
    const double diagonal = lower[row_offset(column, depth + 1)];
    costs_[column] = static_cast<float>(diagonal * diagonal);
    for (std::ptrdiff_t at = row_offset(column, depth + 1); at < std::ssize(lower); at += depth)
      feedback_[at] = static_cast<float>(lower[at] / diagonal);
  }
}

std::vector<float> RowPruner::prune(const std::vector<float>& weights) const {
  std::vector<float> kept = weights;
  choose(weights, kept);
  refit(weights, kept);
  return kept;
}

// As in LDLQ, each column aims at its weight plus the feedback of the errors after it. Each group drops the
// pair whose aims cost least to miss.
void RowPruner::choose(const std::vector<float>& weights, std::vector<float>& kept) const {
  for (int first = depth_ - kGroup; first >= 0; first -= kGroup) {
    std::array<float, kGroup> best{};
    float least = INFINITY;
    for (const unsigned pair : kKeptPairs) {
      std::array<float, kGroup> aims{};
      std::copy_n(&kept[first], kGroup, aims.begin());
      float loss = 0;
      for (int i = kGroup - 1; i >= 0; --i) {
        if ((pair >> i & 1) == 0) {
          loss += costs_[first + i] * aims[i] * aims[i];
          aims[i] = 0;
        }
        add_scaled(aims.data(), &feedback_[row_offset(first + i, depth_) + first],
                   weights[first + i] - aims[i], i);
      }
      if (loss < least) std::tie(least, best) = std::pair(loss, aims);
    }
    for (int k = first; k < first + kGroup; ++k) {
      kept[k] = best[k - first];
      add_scaled(kept.data(), &feedback_[row_offset(k, depth_)], weights[k] - kept[k], first);
    }
  }
}

// Gauss-Seidel on the kept weights, so that they also make up for the errors before them.
void RowPruner::refit(const std::vector<float>& weights, std::vector<float>& kept) const {
  std::vector<float> pulls(depth_);
  for (int k = 0; k < depth_; ++k)
    add_scaled(pulls.data(), &hessian_[row_offset(k, depth_)], weights[k] - kept[k], depth_);
  for (int sweep = 0; sweep < kRefitSweeps; ++sweep) {
    for (int k = 0; k < depth_; ++k) {
      if (kept[k] == 0) continue;
      const float move = pulls[k] / hessian_[row_offset(k, depth_ + 1)];
      kept[k] += move;
      add_scaled(pulls.data(), &hessian_[row_offset(k, depth_)], -move, depth_);
    }
  }
}

}  // namespace nvc::ops
