#include "apps/train/optimiser/schedule.h"

#include <algorithm>
#include <cmath>

#include "nn/json_fields.h"

namespace nvc::train {
namespace {

// JSON text, in an array that the codec ignores.
constexpr const char* kScheduleArray = "training.schedule";
constexpr double kWarmUpSteps = 300;
constexpr double kWarmUpShare = 0.1;  // at most, of a short schedule
constexpr double kDecayShare = 0.8;

// A trained model loses what a high rate shakes out of it unless the schedule is long enough to win it back.
double suitable_peak(const Schedule& schedule, double steps) {
  if (!schedule.fine_tunes) return 1.5e-3 * std::pow(std::min(1.0, 2500 / steps), 0.2);
  return 5e-4 * std::sqrt(std::min(1.0, steps / 1e5) *
                          std::min(1.0, schedule.batch.pixels() / BatchOptions().pixels()));
}

double number_in(JsonFields& fields, const std::string& key, double low, double high) {
  const double value = fields.at(key);
  if (value >= low && value <= high) return value;
  throw Error(ErrorKind::kFailed, quote_name(key) + " is out of range");
}

Schedule parse_schedule(const nlohmann::json& saved) {
  JsonFields fields(saved);
  Schedule schedule{.fine_tunes = fields.flag("fine_tunes"),
                    .batch = {json_integer(fields.at("batch"), 1, 1024),
                              json_integer(fields.at("crop"), 16, 2048) / 16 * 16},
                    .earlier = {std::llround(number_in(fields, "steps_done", 0, 1e15)),
                                number_in(fields, "seconds_done", 0, 1e15)}};
  if (fields.has("steps")) schedule.steps = fields.integer("steps");
  if (fields.has("seconds") || !schedule.steps) schedule.seconds = number_in(fields, "seconds", 0.01, 1e8);
  if (fields.has("learning_rate")) schedule.peak_rate = number_in(fields, "learning_rate", 1e-9, 0.1);
  return schedule;
}

}  // namespace

double Schedule::progress(const Effort& run) const {
  const Effort done = earlier + run;
  if (steps && done.steps >= *steps) return 1;
  const double by_steps = steps ? static_cast<double>(done.steps) / static_cast<double>(*steps) : 0;
  return std::min(1.0, std::max(by_steps, seconds ? done.seconds / *seconds : 0));
}

double Schedule::learning_rate(const Effort& run) const {
  const double share = progress(run);
  const double warmth =
      std::max(static_cast<double>(run.steps + 1) / kWarmUpSteps, (share - progress({})) / kWarmUpShare);
  const double length = steps && !seconds
                            ? static_cast<double>(*steps)
                            : static_cast<double>(earlier.steps + run.steps + 1) / std::max(share, 1e-6);
  return peak_rate.value_or(suitable_peak(*this, length)) * std::min(1.0, warmth) *
         std::min(1.0, (1 - share) / kDecayShare);
}

void Schedule::save(const Effort& run, Model& model) const {
  model.arrays.erase(kScheduleArray);
  if (progress(run) >= 1) return;
  const Effort done = earlier + run;
  nlohmann::json saved = {{"fine_tunes", fine_tunes},
                          {"batch", batch.pictures},
                          {"crop", batch.side},
                          {"steps_done", done.steps},
                          {"seconds_done", done.seconds}};
  if (steps) saved["steps"] = *steps;
  if (seconds) saved["seconds"] = *seconds;
  if (peak_rate) saved["learning_rate"] = *peak_rate;
  const std::string text = saved.dump();
  model.arrays[kScheduleArray] = std::vector<std::uint8_t>(text.begin(), text.end());
}

std::optional<Schedule> Schedule::saved_in(const Model& model) {
  if (!model.arrays.contains(kScheduleArray)) return std::nullopt;
  try {
    return parse_schedule(nlohmann::json::parse(model.array<std::uint8_t>(kScheduleArray)));
  } catch (const std::exception& error) {
    throw Error(ErrorKind::kFailed, std::string("the checkpoint's schedule is malformed (") + error.what() +
                                        "); start a new one with --minutes");
  }
}

}  // namespace nvc::train
