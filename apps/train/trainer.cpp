#include "apps/train/trainer.h"

namespace nvc::train {
namespace {

// Libraries allocate and choose their kernels on first use, which cannot be recorded.
constexpr int kUnrecordedSteps = 3;
constexpr const char* kAnalysis = "analysis.weights";
constexpr const char* kSynthesis = "synthesis.weights";

// The bases start far from the eigenvectors, and later only have to follow them.
bool refreshes_bases(std::int64_t step) { return step % (step < 100 ? 5 : 40) == 0; }

// Footage never shows whether the synthesis transform undoes the analysis to better than a percent, but loud
// noise at a fine step does. So the loss includes the error of that round trip, if the latent is complete.
Tensor round_trip_penalty(const Parameters& parameters) {
  // As if every fiftieth picture were full-range noise at -q 100.
  constexpr double kWeight = 100;
  const auto& all = parameters.layout().parameters();
  const auto none = [&] { return parameters.compute().zeros({}); };
  if (!all.contains(kAnalysis) || !all.contains(kSynthesis)) return none();
  const Tensor& analysis = parameters.weights(kAnalysis);
  const Tensor& synthesis = parameters.weights(kSynthesis);
  const std::int64_t side = analysis.size(0);
  if (analysis.size(1) != side || synthesis.sizes() != analysis.sizes()) return none();
  const Tensor error = at::mm(synthesis, analysis) - at::eye(side, analysis.options());
  return error.square().sum() * (kWeight / static_cast<double>(side));
}

std::vector<ClipView> views_of(const std::vector<Clip>& clips) {
  std::vector<ClipView> views;
  views.reserve(clips.size());
  for (const Clip& clip : clips) views.push_back({clip.view(0), clip.length()});
  return views;
}

}  // namespace

Trainer::Trainer(const Parameters& parameters, const std::vector<Clip>& clips, const BatchOptions& options)
    : parameters_(parameters),
      compute_(parameters.compute()),
      options_(options),
      sampler_(parameters.start(), views_of(clips), options.side, options.pictures, options.seed),
      coder_(parameters, options.side, options.side, options.pictures, sampler_.slot_count()),
      optimiser_(parameters),
      shots_(compute_.empty({options.pictures, sizeof(Shot)}, at::kByte)),
      block_steps_(compute_.empty({options.pictures, step_blocks(options.side, options.side)})),
      cost_sum_(compute_.zeros({}, at::kDouble)),
      run_step_([this] { queue_step(); }) {}

void Trainer::queue_step() {
  // The last batch's gradients are applied while the next one's motion is found.
  compute_.runner().run_aside([this] { optimiser_.step(); });
  compute_.run(Render{data_of<Shot>(shots_), options_.pictures, coder_.view(coder_.sources())});
  const Compensated motion = coder_.compensate();
  compute_.runner().join();
  parameters_.round();
  const CodedBatch coded = coder_.code(motion, data_of(block_steps_));
  parameters_.differentiate(coded.loss + round_trip_penalty(parameters_));
  cost_sum_ += coded.costs.detach().mean();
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
