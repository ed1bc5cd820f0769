#include "apps/train/optimiser/soap.h"

namespace nvc::train {
namespace {

constexpr int kWidestTile = 128;
constexpr double kMomentumMemory = 0.9;
constexpr double kVarianceMemory = 0.98;
constexpr double kStatisticsMemory = 0.99;
constexpr double kEpsilon = 1e-10;
constexpr float kWeightDecay = 0.02F;
// Gradients are clipped against their own running norm, so that no threshold needs tuning.
constexpr double kClipRatio = 1.5;

// The layers whose errors reach the picture undamped take smaller steps.
float rate_factor(const std::string& name, const Parameter& parameter) {
  if (parameter.learns_only_scales()) return 0.125F;  // a row's steps all add up in its scale
  return parameter.kind == ParameterKind::kTransform || has_part(name, "gates") ? 0.25F : 1;
}

// No wider than the blocks, so that a small model is not mostly padding.
int tile_side_for(const Model& model) {
  int side = kChannelAlignment;
  for (const auto& [graph, node] : model.layers()) {
    if (std::holds_alternative<BlockOp>(node->op) || std::holds_alternative<DepthConvOp>(node->op))
      side = std::max(side, graph->tensors[node->output].channels);
  }
  return std::min(side, kWidestTile);
}

// Appends the parameter's indexes tile by tile, with -1 for padding.
void append_tiles(const Parameter& parameter, int side, std::vector<int>& order) {
  for (int top = 0; top < parameter.rows; top += side) {
    for (int left = 0; left < parameter.columns; left += side) {
      for (int at = 0; at < side * side; ++at) {
        const int row = top + at / side;
        const int column = left + at % side;
        const bool exists = row < parameter.rows && column < parameter.columns;
        order.push_back(exists ? parameter.offset + row * parameter.columns + column : -1);
      }
    }
  }
}

}  // namespace

Soap::Soap(const Parameters& parameters)
    : parameters_(parameters), tile_side_(tile_side_for(parameters.start())) {
  const Compute& compute = parameters.compute();
  const WeightLayout& layout = parameters.layout();
  std::vector<int> order;
  std::vector<int> vectors;
  std::vector<float> rate_factors(layout.size());
  std::vector<float> decays(layout.size());
  for (const auto& [name, parameter] : layout.parameters()) {
    std::fill_n(rate_factors.begin() + parameter.offset, parameter.size(), rate_factor(name, parameter));
    if (parameter.kind == ParameterKind::kVector) {
      for (int i = 0; i < parameter.size(); ++i) vectors.push_back(parameter.offset + i);
    } else {
      append_tiles(parameter, static_cast<int>(tile_side_), order);
      if (parameter.kind != ParameterKind::kTransform)
        std::fill_n(decays.begin() + parameter.offset, parameter.size(), kWeightDecay);
    }
  }
  tile_count_ = std::ssize(order) / (tile_side_ * tile_side_);
  order.insert(order.end(), vectors.begin(), vectors.end());
  std::vector<int> places(layout.size());
  for (int place = 0; place < std::ssize(order); ++place) {
    if (order[place] >= 0) places[order[place]] = place;
  }

  sources_ = compute.upload(order, at::kInt);
  real_ = (sources_ >= 0).to(at::kFloat);
  sources_.clamp_min_(0);
  places_ = compute.upload(places, at::kInt);
  rate_factors_ = compute.upload(rate_factors, at::kFloat);
  decays_ = compute.upload(decays, at::kFloat);
  momentum_ = at::zeros_like(real_);
  variance_ = at::zeros_like(real_);
  statistics_ = compute.zeros({2, tile_count_, tile_side_, tile_side_});
  bases_ = statistics_ + at::eye(tile_side_, statistics_.options());
  usual_norm_ = compute.zeros({}).fill_(1e3);
  step_count_ = compute.zeros({});
  learning_rate_ = compute.zeros({});
}

Tensor Soap::tiles_of(const Tensor& ordered) const {
  return ordered.narrow(0, 0, tile_count_ * tile_side_ * tile_side_).view({-1, tile_side_, tile_side_});
}

Tensor Soap::clipped_gradients() {
  const Tensor gradients = parameters_.collect_gradients().index_select(0, sources_).mul_(real_);
  const Tensor norm = gradients.nan_to_num_(0, 0, 0).norm();
  const Tensor clipped = at::minimum(norm, usual_norm_ * kClipRatio);
  usual_norm_.lerp_(clipped, 0.05);
  return gradients.mul_(clipped / (norm + 1e-12));
}

void Soap::step() {
  const Tensor left = bases_[0];
  const Tensor right = bases_[1];
  const Tensor work = clipped_gradients();
  Tensor tiles = tiles_of(work);
  momentum_.lerp_(work, 1 - kMomentumMemory);
  statistics_[0].baddbmm_(tiles, tiles.mT(), kStatisticsMemory, 1 - kStatisticsMemory);
  statistics_[1].baddbmm_(tiles.mT(), tiles, kStatisticsMemory, 1 - kStatisticsMemory);

  at::bmm_out(tiles, at::bmm(left.mT(), tiles), right);
  variance_.lerp_(work.square_(), 1 - kVarianceMemory);
  work.copy_(momentum_);
  at::bmm_out(tiles, at::bmm(left.mT(), tiles), right);
  work.div_(variance_.sqrt().add_(kEpsilon));
  at::bmm_out(tiles, at::bmm(left, tiles), right.mT());

  step_count_ += 1;
  const Tensor unbiasing =
      (1 - at::pow(kVarianceMemory, step_count_)).sqrt() / (1 - at::pow(kMomentumMemory, step_count_));
  const Tensor& values = parameters_.values();
  const Tensor update = work.index_select(0, places_).mul_(unbiasing).addcmul_(values, decays_);
  values.addcmul_(update.mul_(learning_rate_), rate_factors_, -1);
}

// One power iteration, made orthonormal again by Cholesky's method, which unlike QR runs as a batch.
void Soap::refresh_bases() {
  Tensor statistics = statistics_.to(at::kDouble);
  statistics /= statistics.diagonal(0, -2, -1).sum(-1).unsqueeze(-1).unsqueeze(-1) + 1e-300;
  const Tensor old = bases_.to(at::kDouble);
  Tensor moved = at::matmul(statistics, old) + 2e-6 * old;
  const Tensor order = (moved * old).sum(-2).argsort(-1, true);
  const Tensor columns = order.unsqueeze(-2).expand_as(old);
  moved = moved.gather(-1, columns);
  moved /= moved.square().sum(-2, true).sqrt();
  const auto [factor, failures] = at::linalg_cholesky_ex(at::matmul(moved.mT(), moved));
  const Tensor fresh = at::linalg_solve_triangular(factor, moved.mT(), false).mT();
  bases_.copy_(at::where((failures == 0).unsqueeze(-1).unsqueeze(-1), fresh, old.gather(-1, columns)));
  const Tensor variance = tiles_of(variance_);
  variance.copy_(variance.gather(1, order[0].unsqueeze(2).expand_as(variance)).gather(2, columns[1]));
}

}  // namespace nvc::train
