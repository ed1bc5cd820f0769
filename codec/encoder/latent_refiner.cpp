#include "codec/encoder/latent_refiner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codec/encoder/bit_price.h"
#include "entropy/symbol_store.h"
#include "kernels/gradient/pictures.h"
#include "kernels/runtime/float_environment.h"
#include "kernels/table.h"
#include "nn/frame_ports.h"
#include "nn/gates.h"

namespace nvc {
namespace {

// The slopes are differences between tables this many scale indexes to each side, which evens out their
// rounding.
constexpr int kSlopeReach = 3;

std::vector<SymbolRate> symbol_rates(const Model& model) {
  const auto& bounds = model.array<std::uint32_t>("entropy.bounds");
  const auto& firsts = model.array<std::uint32_t>("entropy.firsts");
  const auto& levels = model.array<std::uint8_t>("entropy.levels");
  const int last_level = static_cast<int>(firsts.size()) - 2;
  const auto bits = [&](int level, std::uint32_t rank) {
    const std::uint32_t escape = firsts[level + 1] - 2;
    const std::uint32_t entry = minimum(firsts[level] + rank, escape);
    constexpr float kEscapeBits = 4;
    return kFrequencyBits - exact_log2(static_cast<float>(bounds[entry + 1] - bounds[entry])) +
           (entry == escape ? kEscapeBits : 0);
  };
  // The least raw scale, give or take a constant, that has at least this scale index.
  const auto raw_scale = [&](int level) {
    const auto key = std::ranges::find_if(levels, [&](int found) { return found >= level; }) - levels.begin();
    return reinterpret_bits<float>(kScaleKeyBase + (static_cast<std::int32_t>(key) << kScaleKeyShift));
  };
  std::vector<SymbolRate> rates(bounds.size());
  for (int level = 0; level <= last_level; ++level) {
    const int low = maximum(level - kSlopeReach, 0);
    const int high = minimum(level + kSlopeReach, last_level);
    const float span = maximum(raw_scale(high) - raw_scale(low), 0x1p-8F);
    for (std::uint32_t rank = 0; firsts[level] + rank + 1 < firsts[level + 1]; ++rank)
      rates[firsts[level] + rank] = {bits(level, rank), (bits(high, rank) - bits(low, rank)) / span};
  }
  return rates;
}

std::size_t refiner_arena_bytes(const BackwardModel& model, int width, int height) {
  std::size_t bytes = 0;
  for (const auto& [index, backward] : model.graphs())
    bytes = maximum(bytes, Executor::arena_bytes(backward.graph, Direction::kEncode, width, height));
  return bytes;
}

}  // namespace

RefinementModel::RefinementModel(const Engine& engine) : backward(engine.device(), engine.model()) {
  const DefaultFloatEnvironment environment;
  rates = engine.device().upload(*engine.device().make_queue(), symbol_rates(engine.model()));
}

int RefinementModel::bytes_per_pixel() const {
  constexpr int kSide = 512;
  // The gradients and the variables take less than the network's own tensors.
  return static_cast<int>(2 * refiner_arena_bytes(backward, kSide, kSide) / kSide / kSide);
}

LatentRefiner::LatentRefiner(const Engine& engine, const RefinementModel& model, Queue& queue, int width,
                             int height)
    : engine_(engine),
      model_(model),
      queue_(queue),
      clock_(queue, nullptr),
      backward_(engine.device(), queue, model.backward) {
  const Buffer arena = engine.device().allocate(refiner_arena_bytes(model.backward, width, height));
  for (const auto& [index, backward] : model.backward.graphs())
    executors_.try_emplace(index, engine.weights(), backward.graph, Direction::kEncode, width, height, arena);
}

// Runs the whole graph once, which gives the variables the analysis network's values.
void LatentRefiner::start(const Task& task) {
  Device& device = engine_.device();
  graph_ = &model_.backward.graphs().at(task.graph);
  executor_ = &executors_.at(task.graph);
  const Graph& graph = graph_->graph;
  latents_.clear();
  symbols_ = 0;
  for (const Node& node : graph.nodes) {
    if (!std::holds_alternative<LatentOp>(node.op)) continue;
    firsts_[node.output] = symbols_;
    symbols_ += latents_.emplace_back(executor_->tensor(node.output)).size();
  }
  patches_ = row_offset(cell_grid(task.source).size(), kGatedPatches);
  const auto allocate = [&](std::size_t bytes) { return device.allocate(bytes); };
  reserve(variables_, sizeof(float) * symbols_, allocate);
  reserve(moments_, 2 * sizeof(float) * symbols_, allocate);
  reserve(costs_, sizeof(float) * (patches_ + symbols_ / kRunChannels), allocate);
  queue_.zero(moments_.data(), 2 * sizeof(float) * symbols_);
  conditions_ = device.upload(queue_, compute_conditions(engine_.model(), task.conditions));
  for (const TensorId id : graph.filled_by(Direction::kEncode)) {
    const TensorView& port = executor_->tensor(id);
    queue_.copy(port.data, task.inputs.tensor(id).data, port.size() * element_bytes(port.element));
  }
  annealing_ = {};
  for (const int index : graph.schedule(Direction::kEncode)) run_node(index, true);
}

SoftPass LatentRefiner::soft_pass(const Node& node) const {
  const DeviceTables& tables = engine_.tables();
  return {
      {executor_->tensor(std::get<LatentOp>(node.op).parameters), tables.scale_table(), tables.skip_below()},
      tables.frequencies().firsts,
      model_.rates.data<SymbolRate>(),
      variables_.data<float>() + firsts_.at(node.output),
      annealing_.sharpness,
      annealing_.noise,
      scramble(annealing_.seed, node.output)};
}

void LatentRefiner::run_node(int index, bool starts) {
  const Node& node = graph_->graph.nodes[index];
  const auto* op = std::get_if<LatentOp>(&node.op);
  if (op == nullptr) return executor_->run_node(queue_, index, conditions_.data<float>(), {}, clock_);
  engine_.device().kernels().gradient.soft_round(
      queue_, {soft_pass(node), executor_->tensor(node.output), executor_->tensor(op->magnitudes),
               costs_.data<float>() + patches_ + firsts_.at(node.output) / kRunChannels,
               starts ? executor_->tensor(op->latent) : TensorView{}, op->mask});
}

// In bits. It seeds the backward pass.
void LatentRefiner::measure_errors(const Task& task) {
  const Graph& graph = task.inputs.graph();
  const TensorId residual = graph.outputs.at("residual");
  PictureErrorArgs args{.prediction = task.prediction,
                        .source = task.source,
                        .residual = executor_->tensor(residual),
                        .weight = 1 / kErrorPerBit,
                        .errors = costs_.data<float>(),
                        .residual_gradient = backward_.seed(*executor_, residual)};
  const std::optional<TensorId> gates = tensor_of(graph, kGatesPort);
  if (gates && uses_gates(engine_.model(), task.conditions.qp_code)) {
    args.gates = executor_->tensor(*gates).floats();
    args.gate_gradient = backward_.seed(*executor_, *gates);
    queue_.zero(args.gate_gradient.data, args.gate_gradient.size() * sizeof(Bf16));
  }
  engine_.device().kernels().gradient.picture_error(queue_, args);
}

double LatentRefiner::cost(const Task& task) {
  measure_errors(task);
  backward_.drop_seeds();
  std::vector<float> costs(patches_ + symbols_ / kRunChannels);
  queue_.copy(costs.data(), costs_.data(), costs.size() * sizeof(float));
  queue_.wait();
  return std::accumulate(costs.begin(), costs.end(), 0.0);
}

// A longer search starts softer, with more noise, and ends with smaller steps. Tuned on held-out clips.
void LatentRefiner::iterate(const Task& task, int iteration) {
  const float length = std::sqrt(static_cast<float>(task.iterations));
  const float share = static_cast<float>(iteration) / static_cast<float>(maximum(task.iterations - 1, 1));
  const auto glide = [&](float first, float last) {
    return first * rough_exp2(share * exact_log2(last / first));
  };
  annealing_.sharpness = glide(2.25F + 6 / length, 35);
  annealing_.noise = length * glide(0.55F, 0.45F);
  annealing_.seed = iteration;
  for (const BackwardNode& step : graph_->nodes) run_node(step.index, false);
  measure_errors(task);
  // The first iterations take plain means, so Adam needs no correction.
  const float memory = static_cast<float>(iteration) / static_cast<float>(iteration + 1);
  backward_.run(*graph_, *executor_, [&](const Node& node, const PassGradients& gradients) {
    float* const momenta = moments_.data<float>() + firsts_.at(node.output);
    engine_.device().kernels().gradient.descend(queue_, {.soft = soft_pass(node),
                                                         .gradients = gradients,
                                                         .mask = std::get<LatentOp>(node.op).mask,
                                                         .momenta = momenta,
                                                         .variances = momenta + symbols_,
                                                         .momentum_memory = minimum(memory, 0.75F),
                                                         .variance_memory = minimum(memory, 0.99F),
                                                         .rate = glide(0.06F, 0.13F / length),
                                                         .curvature = 0.45F / kErrorPerBit});
  });
}

bool LatentRefiner::refine(const Task& task) {
  start(task);
  const double before = cost(task);
  for (int iteration = 0; iteration < task.iterations; ++iteration) iterate(task, iteration);
  annealing_ = {};
  for (const BackwardNode& step : graph_->nodes) run_node(step.index, false);
  return cost(task) < before;
}

TensorView LatentRefiner::next_latent() {
  const TensorView latent = latents_.front();
  latents_.pop_front();
  return latent;
}

}  // namespace nvc
