#include "apps/train/validation/simulated_encode.h"

#include "apps/train/data/sampler.h"
#include "apps/train/network/batch_coder.h"
#include "codec/encoder/gop.h"
#include "codec/encoder/keyframe_analysis.h"
#include "kernels/table.h"

namespace nvc::train {
namespace {

struct Step {
  int frame;
  int graph;
  FrameSetting setting;
};

// Frame f is kept in slot first_slot + f.
std::vector<Step> plan_trial(const Model& model, const Trial& trial, bool low_delay, int first_slot) {
  FramePlanner planner({trial.clip.layout}, {.keyint = -1, .low_delay = low_delay});
  std::map<std::int64_t, int> qp_codes;
  const auto slot = [&](std::int64_t frame) { return first_slot + static_cast<int>(frame); };
  std::vector<Step> steps;
  while (planner.planned_frames() < trial.clip.length()) {
    const std::int64_t length =
        std::min(planner.longest_mini_gop(), trial.clip.length() - planner.planned_frames());
    for (const PlannedFrame& frame : planner.take_mini_gop(length)) {
      const int qp_code = qp_codes[frame.index] = usual_qp_code(base_qp_code(trial.quality), frame);
      FrameSetting setting =
          setting_for(model, {qp_code, frame.references, qp_codes[frame.l0] + qp_codes[frame.l1]});
      setting.l0 = frame.references == 0 ? kUnusedSlot : slot(frame.l0);
      setting.l1 = frame.references == 0 ? kUnusedSlot : slot(frame.l1);
      setting.output = slot(frame.index);
      steps.push_back({static_cast<int>(frame.index), graph_for(model, frame), setting});
    }
  }
  return steps;
}

std::vector<Outcome> simulate_batch(const Parameters& parameters, const std::vector<Trial>& trials,
                                    bool low_delay) {
  const at::NoGradGuard no_gradients;
  const Compute& compute = parameters.compute();
  const PictureKernels& kernels = compute.device().kernels().picture;
  const Clip& model_clip = trials.front().clip;
  const auto count = static_cast<int>(trials.size());
  const int length = model_clip.length();
  BatchCoder coder(parameters, padded(model_clip.layout.width), padded(model_clip.layout.height), count,
                   kUnusedSlot + 1 + count * length);
  std::vector<std::vector<Step>> plans;
  std::vector<Clip> decoded;
  for (int i = 0; i < count; ++i) {
    plans.push_back(plan_trial(parameters.start(), trials[i], low_delay, kUnusedSlot + 1 + i * length));
    decoded.push_back({model_clip.layout, at::empty_like(model_clip.frames)});
  }

  std::vector<KeyframeParameters> keyframes(count);
  Tensor totals = compute.zeros({2, count}, at::kDouble);
  for (int step = 0; step < length; ++step) {
    std::vector<FrameSetting> settings;
    for (int i = 0; i < count; ++i) {
      settings.push_back(plans[i][step].setting);
      kernels.import_frame(compute.queue(), trials[i].clip.view(plans[i][step].frame),
                           coder.view(coder.sources()[i]));
      if (step == 0)
        keyframes[i] =
            choose_keyframe_parameters(coder.view(coder.sources()[i].cpu()), settings[i].search.step);
      for (const int plane : {1, 2}) settings[i].chroma_gains[plane - 1] = keyframes[i].gain(plane);
    }
    coder.settings().assign(settings);
    const CodedBatch coded =
        coder.code(coder.compensate(MotionPlan::quick()), {plans[0][step].graph, 0, count});
    totals += at::stack({coded.bits, coded.costs / length});
    for (int i = 0; i < count; ++i)
      kernels.export_frame(compute.queue(), coder.view(coded.pictures[i]),
                           decoded[i].view(plans[i][step].frame));
  }

  totals = totals.cpu();
  std::vector<Outcome> outcomes;
  outcomes.reserve(count);
  for (int i = 0; i < count; ++i) {
    outcomes.push_back(
        {totals[0][i].item<double>(), totals[1][i].item<double>(), psnr_between(trials[i].clip, decoded[i])});
  }
  return outcomes;
}

}  // namespace

std::array<double, 3> psnr_between(const Clip& a, const Clip& b) {
  const auto psnr = [&](int plane) {
    const Tensor squares = (a.plane(plane).to(at::kFloat) - b.plane(plane)).square_().flatten(1);
    return (-10 * (squares.mean(1) / (255 * 255)).log10()).clamp_max(kExactPsnr).mean().item<double>();
  };
  return {psnr(0), psnr(1), psnr(2)};
}

std::vector<Outcome> simulate_encodes(const Parameters& parameters, const std::vector<Trial>& trials,
                                      bool low_delay) {
  std::map<std::array<int, 3>, std::vector<int>> batches;
  for (int i = 0; i < std::ssize(trials); ++i) {
    const Clip& clip = trials[i].clip;
    batches[{clip.layout.width, clip.layout.height, clip.length()}].push_back(i);
  }
  std::vector<Outcome> outcomes(trials.size());
  for (const auto& [shape, members] : batches) {
    std::vector<Trial> batch;
    for (const int member : members) batch.push_back(trials[member]);
    const std::vector<Outcome> results = simulate_batch(parameters, batch, low_delay);
    for (std::size_t i = 0; i < members.size(); ++i) outcomes[members[i]] = results[i];
  }
  return outcomes;
}

}  // namespace nvc::train
