// How large a stream may be: by quality, by bitrate, and under a buffer's limit.
#pragma once

#include "apps/common/arguments.h"
#include "codec/encoder/encoder.h"

namespace nvc::cli {

class RateArguments {
 public:
  explicit RateArguments(EncoderOptions& options) : options_(options) {}

  void declare(Arguments& arguments);
  // Throws ErrorKind::kUsage if the flags contradict each other or the input.
  void check(const std::string& input) const;
  // Such as " (target 800.0)", or nothing.
  [[nodiscard]] std::string target_text() const;

 private:
  EncoderOptions& options_;
  std::vector<std::string> quality_given_;
};

}  // namespace nvc::cli
