// How large a stream may be: by quality, by bitrate, and under a buffer's limit.
#pragma once

#include "apps/common/arguments.h"
#include "codec/encoder/encoder.h"

namespace nvc::cli {

class RateArguments {
 public:
  void declare(Arguments& arguments);
  // Throws ErrorKind::kUsage if the flags contradict each other or the input.
  void check(const std::string& input) const;

  [[nodiscard]] bool has_two_passes() const { return two_pass_; }
  [[nodiscard]] std::string library_options() const;
  // Such as " (target 800.0)", or nothing.
  [[nodiscard]] std::string target_text() const;

 private:
  EncoderOptions options_;
  std::vector<std::string> quality_given_;
  bool two_pass_ = false;
};

}  // namespace nvc::cli
