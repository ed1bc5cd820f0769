// `nvc model compress`: tries each layer in its smaller forms, and keeps those that lose least.
#pragma once

#include "codec/common/engine.h"
#include "io/video_reader.h"

namespace nvc::cli {

constexpr double kDefaultBitsPerWeight = 5.2;
constexpr int kLeastDefaultKilobytes = 6000;

struct CompressOptions {
  std::vector<std::string> clips;
  ReaderOptions reader;
  int most_kilobytes = 0;    // 0 is the larger of those two defaults
  int sparse_percent = 20;   // of the decode multiply-adds, at least
  int trellis_percent = 50;  // of the weights, at least
};

// Returns the new model's file. Goals that cannot be met are a usage error, found before any coding.
[[nodiscard]] std::vector<std::uint8_t> compress_model(const std::shared_ptr<Device>& device,
                                                       const Model& original, const CompressOptions& options);

}  // namespace nvc::cli
