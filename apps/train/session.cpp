#include "apps/train/session.h"

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <filesystem>

#include "apps/train/model/tables.h"
#include "apps/train/optimiser/divergence.h"
#include "apps/train/trainer.h"
#include "apps/train/validation/validation.h"
#include "io/output_file.h"
#include "nn/model_file.h"

namespace nvc::train {
namespace {

constexpr double kProgressSeconds = 10;
constexpr double kCheckpointSeconds = 120;
// Validations take at most about this share of the time.
constexpr double kValidationShare = 0.05;
constexpr std::size_t kMostValidationClips = 10;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Takes every tenth video, or photo if there are too few videos.
std::vector<Clip> hold_out(std::vector<Clip>& clips) {
  const bool videos =
      std::count_if(clips.begin(), clips.end(), [](const Clip& c) { return c.length() > 1; }) > 2;
  std::vector<Clip> held;
  std::vector<Clip> kept;
  int seen = 0;
  for (const Clip& clip : clips) {
    const bool holds =
        (clip.length() > 1) == videos && seen++ % 10 == 1 && held.size() < kMostValidationClips;
    (holds ? held : kept).push_back(clip);
  }
  clips = kept;
  return held;
}

class Session {
 public:
  Session(const Compute& compute, Model start, const SessionOptions& options)
      : compute_(compute), options_(options), parameters_(compute, std::move(start), options.forms) {}

  void run(const Model& baseline) {
    // An output that cannot be written is found now, not after the first minutes.
    static_cast<void>(OutputFile(options_.output, {.overwrite = options_.overwrite}));
    load();
    if (cancelled()) return;
    const double began = seconds_now();
    const Parameters first(compute_, baseline);
    const Validation validation(first, excerpts(held_.empty() ? clips_ : held_), false);
    validation_seconds_ = seconds_now() - began;
    const bool is_baseline = baseline.arrays == parameters_.start().arrays;
    const Score start = is_baseline ? validation.first_score() : validation.run(parameters_);
    say(fmt::format("{} at the start: {}", validation_name(), start.text()));
    train(validation);
    save();
    const double progress = options_.schedule.progress(done_);
    say("wrote " + options_.output +
        (progress < 1 ? fmt::format("; --resume goes on from {:.0f}% of its schedule", 100 * progress) : ""));
    if (cancelled()) return;
    const Score score = validation.run(parameters_);
    say(fmt::format("{} at the end: {}", validation_name(), score.text()));
    if (progress < 1) return;
    if (!held_.empty()) {
      say("held out, in low delay: " + Validation(first, excerpts(held_), true).run(parameters_).text());
      say("trained on: " + Validation(first, excerpts(clips_), false).run(parameters_).text());
    }
    if (score.rate_change > start.rate_change)
      say("warning: the model got worse; train for longer, or on more footage");
  }

 private:
  [[nodiscard]] bool cancelled() const {
    return options_.reader.cancel != nullptr && *options_.reader.cancel;
  }
  [[nodiscard]] bool is_over() const {
    return options_.schedule.progress(done_) >= 1 ||
           done_.steps >= options_.pause_steps.value_or(INT64_MAX) ||
           done_.seconds >= options_.pause_seconds.value_or(HUGE_VAL);
  }
  [[nodiscard]] const char* validation_name() const { return held_.empty() ? "trained on" : "held out"; }
  void say(const std::string& line) const { options_.reader.on_notice(line); }

  void spare(const std::vector<std::string>& inputs) const {
    for (const std::string& input : inputs) refuse_same_file(input, options_.output);
  }

  void load() {
    const std::vector<std::string> held_files = list_files(options_.held_out);
    std::vector<std::string> files = list_files(options_.data);
    spare(files);
    spare(held_files);
    std::erase_if(files, [&](const std::string& file) {
      return std::any_of(held_files.begin(), held_files.end(), [&](const std::string& held) {
        std::error_code ignored;
        return std::filesystem::equivalent(file, held, ignored);
      });
    });
    const std::size_t memory = compute_.device().memory_bytes();
    clips_ = load_footage(compute_, files, memory / 2, options_.reader);
    held_ = held_files.empty() ? hold_out(clips_)
                               : load_footage(compute_, held_files, memory / 16, options_.reader);
    for (const auto* clips : {&clips_, &held_}) {
      for (const Clip& clip : *clips) spare(clip.sources);
    }
    if (cancelled()) return;
    if (clips_.empty()) throw Error(ErrorKind::kFailed, "found no video or photo to train on");
    if (held_.empty() && !options_.held_out.empty())
      throw Error(ErrorKind::kFailed, "found no video or photo under --held-out");
    std::int64_t frames = 0;
    for (const Clip& clip : clips_) frames += clip.length();
    say(fmt::format("training {:.2f} M weights on {}; clips and photos: {}, frames: {}, held out: {}",
                    parameters_.layout().size() / 1e6, compute_.device().description(), clips_.size(), frames,
                    held_.size()));
  }

  // Evenly spread, and videos if there are any.
  [[nodiscard]] std::vector<Clip> excerpts(std::vector<Clip> clips) const {
    const auto is_photo = [](const Clip& clip) { return clip.length() == 1; };
    if (!std::all_of(clips.begin(), clips.end(), is_photo)) std::erase_if(clips, is_photo);
    const std::size_t count = std::min(clips.size(), kMostValidationClips);
    std::vector<Clip> chosen;
    for (std::size_t i = 0; i < count; ++i)
      chosen.push_back(clips[i * clips.size() / count].excerpt(options_.schedule.batch.side,
                                                               compute_.device().is_gpu() ? 33 : 9));
    return chosen;
  }

  void train(const Validation& validation) {
    Trainer trainer(parameters_, clips_, options_.schedule.batch);
    DivergenceGuard divergence;
    const double began = seconds_now();
    double shown = began;
    double saved = began;
    double validated = began;
    std::int64_t shown_steps = 0;
    const Schedule& schedule = options_.schedule;
    while (!is_over() && !cancelled()) {
      const double rate = schedule.learning_rate(done_);
      trainer.step(rate);
      const double now = seconds_now();
      done_ = {trainer.steps(), now - began};
      if (now - shown > kProgressSeconds || is_over() || cancelled()) {
        const double cost = trainer.take_mean_cost();
        const auto steps = static_cast<double>(trainer.steps() - std::exchange(shown_steps, trainer.steps()));
        divergence.check(cost, steps * schedule.batch.pictures);
        const double seconds = seconds_now() - shown;
        shown += seconds;
        say(fmt::format("{:3.0f}%, step {}, {:.1f} steps/s, learning rate {:.1e}, cost {:.4f}",
                        100 * schedule.progress(done_), (schedule.earlier + done_).steps, steps / seconds,
                        rate, cost));
      }
      if (now - saved > kCheckpointSeconds && shown_steps == trainer.steps() && !is_over()) {
        save();
        saved = now;
        if (validation_seconds_ > kValidationShare * (now - validated)) continue;
        say(fmt::format("{}: {}", validation_name(), validation.run(parameters_).text()));
        validated = now;
      }
    }
  }

  void save() {
    OutputFile file(options_.output, {.overwrite = options_.overwrite || has_saved_});
    Model model = parameters_.to_model();
    options_.schedule.save(done_, model);
    file.write(serialise_model(model));
    file.commit();
    has_saved_ = true;
  }

  const Compute& compute_;
  const SessionOptions& options_;
  Parameters parameters_;
  std::vector<Clip> clips_;
  std::vector<Clip> held_;
  double validation_seconds_ = 0;
  Effort done_;
  bool has_saved_ = false;
};

}  // namespace

std::shared_ptr<Device> open_training_device(DeviceOptions options) {
  if (options.choice == DeviceChoice::kAuto && !built_with_cuda()) options.choice = DeviceChoice::kCpu;
  if (options.threads > 0) at::set_num_threads(options.threads);
  return open_device(options);
}

void run_session(std::shared_ptr<Device> device, const Model& baseline, Model start,
                 const SessionOptions& options) {
  set_limits(start);
  try {
    const Compute compute(std::move(device));
    Session(compute, std::move(start), options).run(baseline);
  } catch (const c10::OutOfMemoryError&) {
    throw Error(ErrorKind::kFailed, "out of GPU memory; lower --batch or --crop");
  } catch (const c10::Error& error) {
    throw Error(ErrorKind::kFailed, "libtorch failed: " + error.msg().substr(0, error.msg().find('\n')));
  }
}

}  // namespace nvc::train
