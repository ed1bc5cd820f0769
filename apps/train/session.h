// What nvc-train does. This header is free of libtorch.
#pragma once

#include <vector>

#include "apps/train/model/weights.h"
#include "apps/train/optimiser/schedule.h"
#include "codec/encoder/encoder.h"
#include "io/video_reader.h"
#include "nn/model.h"

namespace nvc::train {

struct SessionOptions {
  std::vector<std::string> data;
  std::vector<std::string> held_out;  // if empty, some of the data is held out
  std::string output;
  bool overwrite = false;
  Schedule schedule;
  Forms forms = Forms::kKept;
  // This run stops at whichever comes first, and leaves a checkpoint that goes on with the schedule.
  std::optional<double> pause_seconds;
  std::optional<std::int64_t> pause_steps;
  ReaderOptions reader;  // its notice sink also gets the progress, and its cancel flag ends training too
};

// As open_device(), but only what libtorch can use too.
[[nodiscard]] std::shared_ptr<Device> open_training_device(DeviceOptions options);

// Trains `start`, and reports how it compares with `baseline`.
void run_session(std::shared_ptr<Device> device, const Model& baseline, Model start,
                 const SessionOptions& options);

}  // namespace nvc::train
