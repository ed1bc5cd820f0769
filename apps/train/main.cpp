#include <fmt/core.h>

#include <charconv>
#include <random>

#include "apps/common/command.h"
#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/train/model/grow_model.h"
#include "apps/train/session.h"
#include "apps/train/validation/comparison.h"
#include "io/output_file.h"

namespace nvc::train {
namespace {

using cli::Count;

constexpr double kDefaultMinutes = 10;
constexpr BatchOptions kCpuBatch{.pictures = 8, .side = 128};

cli::ValueParser number_into(std::optional<double>& target, double low, double high) {
  return [&target, low, high](const std::string& text) {
    double value = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, value).ptr != end || !(value >= low && value <= high))
      throw Error(ErrorKind::kUsage, fmt::format("expected a number from {} to {}", low, high));
    target = value;
  };
}

cli::ValueParser appended_to(std::vector<std::string>& paths) {
  return [&paths](const std::string& text) { cli::text_into(paths.emplace_back())(text); };
}

class Train final : public cli::Command {
 public:
  void declare(cli::Arguments& arguments) override {
    arguments.value("DATA", "PATH", "Videos, photos, and folders of them", appended_to(options_.data),
                    Count::kOneOrMore);
    arguments.value("-o,--output", "FILE", "The model to write; it is also the checkpoint",
                    cli::text_into(options_.output));
    cli::declare_overwrite(arguments, options_.overwrite);
    arguments.value("--resume", "MODEL",
                    "Start from this model, or go on with this checkpoint (default: the built-in model, "
                    "unless --config is given)",
                    cli::text_into(resume_));
    arguments.value("--config", "FILE",
                    "Start a new model of this architecture, or grow the resumed one to it",
                    cli::text_into(config_));
    arguments.value("--held-out", "PATH", "Score on this and never train on it (default: every tenth clip)",
                    appended_to(options_.held_out), Count::kAny);
    arguments.value("--against", "MODEL",
                    "Score against this model (default: the one that the run starts from)",
                    cli::text_into(against_));
    declare_schedule(arguments);
    cli::declare_device(arguments, "Where to train", device_);
    arguments.flag("--eager", "Launch each GPU kernel by itself, without a CUDA graph", eager_);
    arguments.flag("--compare", "Do not train: code each video with the trainer and the codec, at -q",
                   compare_);
    cli::declare_quality(arguments, encoder_);
    arguments.flag("--low-delay", "Compare with P frames only", encoder_.low_delay);
    arguments.footer("Ctrl-C saves a checkpoint and stops. Use any model with 'nvc encode --model FILE'.");
  }

  void run() override {
    options_.reader = {.cancel = &cli::interrupt_flag(), .on_notice = cli::notice};
    if (compare_ && !(options_.output.empty() && config_.empty()))
      throw Error(ErrorKind::kUsage, "--compare does not train, so it takes neither --output nor --config");
    if (!compare_ && (options_.output.empty() || options_.output == "-"))
      throw Error(ErrorKind::kUsage, "name the model file to write with -o; see 'nvc-train --help'");
    if (compare_) {
      compare();
    } else {
      train();
    }
  }

 private:
  void declare_schedule(cli::Arguments& arguments) {
    arguments.value(
        "--minutes", "N",
        "The schedule's length (default: what is left of a checkpoint's, or 10, unless --steps is given)",
        number_into(minutes_, 0.001, 1e6));
    arguments.value("--steps", "N", "The same in steps", cli::integer_into(steps_, 0, 1 << 30));
    arguments.value("--pause-minutes", "N", "Stop this run after so long, and leave a checkpoint to resume",
                    number_into(pause_minutes_, 0.001, 1e6));
    arguments.value("--pause-steps", "N", "The same in steps",
                    cli::integer_into(options_.pause_steps, 0, 1 << 30));
    arguments.value("--learning-rate", "RATE", "Its peak (default: suited to the run's start and length)",
                    number_into(peak_rate_, 1e-9, 0.1));
    arguments.value("--batch", "N", "Pictures a step (default: 36 on a GPU, 8 on a CPU)",
                    cli::integer_into(pictures_, 1, 1024));
    arguments.value("--crop", "N", "Their side, a multiple of 16 (default: 256 on a GPU, 128 on a CPU)",
                    [this](const std::string& text) {
                      cli::integer_into(side_, 16, 2048)(text);
                      if (*side_ % 16 != 0) throw Error(ErrorKind::kUsage, "expected a multiple of 16");
                    });
    arguments.value("--seed", "N", "For new weights and the choice of pictures (default: a new one each run)",
                    cli::integer_into(seed_, 0, std::numeric_limits<int>::max()));
  }

  [[nodiscard]] std::shared_ptr<const Model> resumed_model() const {
    return resume_.empty() ? default_model() : load_model(resume_);
  }

  // A length starts a new schedule; without one, a checkpoint's goes on.
  [[nodiscard]] Schedule choose_schedule(const Model& model, bool fine_tunes, const Device& device) const {
    std::optional<Schedule> saved = minutes_ || steps_ ? std::nullopt : Schedule::saved_in(model);
    if (saved) return *saved;
    Schedule schedule{
        .steps = steps_, .fine_tunes = fine_tunes, .batch = device.is_gpu() ? BatchOptions() : kCpuBatch};
    if (minutes_ || !steps_) schedule.seconds = 60 * minutes_.value_or(kDefaultMinutes);
    return schedule;
  }

  void train() {
    for (const std::string& input : {config_, against_}) {
      if (!input.empty()) refuse_same_file(input, options_.output);
    }
    const std::uint32_t seed = seed_ ? *seed_ : std::random_device()();
    const bool resumes = config_.empty() || !resume_.empty();
    const Model baseline = resumes ? *resumed_model() : new_model(read_architecture(config_), seed);
    Model start =
        resumes && !config_.empty() ? grow_model(baseline, read_architecture(config_), seed) : baseline;
    if (resume_.empty()) options_.forms = Forms::kFreed;

    auto device = open_training_device(device_);
    Schedule& schedule = options_.schedule = choose_schedule(start, resumes, *device);
    if (peak_rate_) schedule.peak_rate = peak_rate_;
    if (pause_minutes_) options_.pause_seconds = 60 * *pause_minutes_;
    // A later run of one schedule sees new pictures, even with the same --seed.
    schedule.batch = {pictures_.value_or(schedule.batch.pictures), side_.value_or(schedule.batch.side),
                      seed + static_cast<std::uint32_t>(schedule.earlier.steps), eager_};
    if (schedule.batch.pixels() > kMaxBatchPixels)
      throw Error(ErrorKind::kUsage, "a batch may have at most 2^25 pixels; lower --batch or --crop");
    run_session(std::move(device), against_.empty() ? baseline : *load_model(against_), std::move(start),
                options_);
  }

  void compare() const {
    const auto model = resumed_model();
    const auto device = open_training_device(device_);
    for (const std::string& path : options_.data) {
      const auto [trainer, codec] = compare_with_codec(device, model, path, options_.reader, encoder_);
      cli::throw_if_interrupted();
      cli::print(
          fmt::format("{}\n  codec    {:10.0f} bytes of symbols  {:7.3f} dB\n"
                      "  trainer  {:10.0f} ({:+.2f}%)          {:7.3f} dB ({:+.3f})\n",
                      path, codec.bits / 8, codec.weighted_psnr(), trainer.bits / 8,
                      100 * (trainer.bits - codec.bits) / std::max(codec.bits, 8.0), trainer.weighted_psnr(),
                      trainer.weighted_psnr() - codec.weighted_psnr()));
    }
  }

  SessionOptions options_;
  DeviceOptions device_;
  EncoderOptions encoder_;
  std::string resume_;
  std::string config_;
  std::string against_;
  std::optional<double> minutes_;
  std::optional<std::int64_t> steps_;
  std::optional<double> pause_minutes_;
  std::optional<double> peak_rate_;
  std::optional<int> pictures_;
  std::optional<int> side_;
  std::optional<int> seed_;
  bool eager_ = false;
  bool compare_ = false;
};

std::unique_ptr<cli::Command> make_train_command() { return std::make_unique<Train>(); }

}  // namespace
}  // namespace nvc::train

int main(int argc, char** argv) {
  return nvc::cli::run_program([&] {
    return nvc::cli::parse_sole_command(
        argc, argv,
        {"nvc-train", "Trains a model for nvc on your own footage.", nvc::train::make_train_command});
  });
}
