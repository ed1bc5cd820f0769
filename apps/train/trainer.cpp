#include "apps/train/trainer.h"

#include "apps/train/model/architecture.h"
#include "codec/encoder/gop.h"

namespace nvc::train {
namespace {

// Libraries allocate and choose their kernels on first use, which cannot be recorded.
constexpr int kUnrecordedSteps = 3;

// The bases start far from the eigenvectors, and later only have to follow them.
bool refreshes_bases(std::int64_t step) { return step % (step < 100 ? 5 : 40) == 0; }

// Footage never shows whether the synthesis transform undoes the analysis to better than a percent, but loud
// noise at a fine step does. So the loss includes the error of that round trip, for each complete latent.
Tensor round_trip_penalty(const Parameters& parameters) {
  // As if every fiftieth picture were full-range noise at -q 100.
  constexpr double kWeight = 100;
  Tensor penalty = parameters.compute().zeros({});
  const auto& all = parameters.layout().parameters();
  for (const auto& [name, parameter] : all) {
    if (parameter.kind != ParameterKind::kTransform || !has_part(name, "synthesis")) continue;
    Tensors bands;
    const auto next = [&, trunk = name.substr(0, name.rfind("synthesis"))] {
      return trunk + "analysis" + band_suffix(bands.size()) + ".weights";
    };
    while (all.contains(next())) bands.push_back(parameters.weights(next()));
    if (bands.empty() || parameter.rows != parameter.columns) continue;
    const Tensor error =
        at::mm(parameters.weights(name), at::cat(bands)) - at::eye(parameter.rows, penalty.options());
    penalty = penalty + error.square().sum() * (kWeight / parameter.rows);
  }
  return penalty;
}

// A screenshot, in which most samples equal their neighbour.
bool is_drawn(const Clip& clip) {
  const Tensor luma = clip.plane(0)[0];
  return clip.length() == 1 &&
         (luma.slice(1, 1) == luma.slice(1, 0, -1)).to(at::kFloat).mean().item<float>() > 0.7F;
}

std::vector<ClipView> views_of(const std::vector<Clip>& clips) {
  std::vector<ClipView> views;
  views.reserve(clips.size());
  for (const Clip& clip : clips) views.push_back({clip.view(0), clip.length(), is_drawn(clip)});
  return views;
}

}  // namespace

Trainer::Trainer(const Parameters& parameters, const std::vector<Clip>& clips, const BatchOptions& options)
    : parameters_(parameters),
      compute_(parameters.compute()),
      options_(options),
      sampler_(parameters.start(), views_of(clips), options.side, options.pictures, options.seed),
      coder_(parameters, options.side, options.side, options.pictures, sampler_.slot_count(),
             sampler_.keyframe_count()),
      optimiser_(parameters),
      shots_(compute_.empty({options.pictures, sizeof(Shot)}, at::kByte)),
      block_steps_(compute_.empty({options.pictures, step_blocks(options.side, options.side)})),
      cost_sum_(compute_.zeros({}, at::kDouble)),
      run_step_([this] { queue_step(); }) {}

void Trainer::queue_step() {
  // The last batch's gradients are applied while the next one's motion is found.
  compute_.runner().run_aside([this] { optimiser_.step(); });
  compute_.run(Render{data_of<Shot>(shots_), options_.pictures, coder_.view(coder_.sources())});
  const Compensated motion = coder_.compensate(lookahead_plan(Preset::kMedium));
  compute_.runner().join();
  parameters_.round();
  // Most kernels are too small to fill a GPU, so the graphs run side by side.
  std::vector<Tensors> gradients;
  Tensors costs;
  for (const BatchPart& part : sampler_.parts()) {
    compute_.runner().run_aside([&] {
      const CodedBatch coded = coder_.code(motion, part, data_of(block_steps_));
      gradients.push_back(parameters_.differentiate(coded.loss));
      costs.push_back(coded.costs.detach());
    });
  }
  const Tensor penalty = round_trip_penalty(parameters_);
  if (penalty.requires_grad()) gradients.push_back(parameters_.differentiate(penalty));
  compute_.runner().join();
  parameters_.set_gradients(gradients);
  cost_sum_ += at::cat(costs).mean();
}

void Trainer::step(double learning_rate) {
  if (steps_ == kUnrecordedSteps && !options_.eager) run_step_ = compute_.runner().record(run_step_);
  const Batch batch = sampler_.next();
  compute_.copy_bytes(shots_, std::as_bytes(std::span(batch.shots)));
  compute_.copy_bytes(block_steps_, std::as_bytes(std::span(batch.block_steps)));
  coder_.settings().assign(batch.settings);
  optimiser_.set_learning_rate(learning_rate);
  run_step_();
  if (refreshes_bases(++steps_)) {
    optimiser_.refresh_bases();
    compute_.queue().wait();
  }
}

double Trainer::take_mean_cost() {
  const auto sum = cost_sum_.item<double>();
  cost_sum_.zero_();
  return sum /
         static_cast<double>(std::max<std::int64_t>(steps_ - std::exchange(reported_steps_, steps_), 1));
}

}  // namespace nvc::train
