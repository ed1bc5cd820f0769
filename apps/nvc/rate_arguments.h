// How large a stream may be: by quality, by bitrate, and under a buffer's limit.
#pragma once

#include "apps/nvc/arguments.h"
#include "codec/encoder.h"
#include "io/video_reader.h"

namespace nvc::cli {

class RateArguments {
 public:
  void declare(Arguments& arguments, EncoderOptions& options);
  // Throws ErrorKind::kUsage if the flags contradict each other or the input.
  void check(const EncoderOptions& options, const std::string& input) const;
  // With --two-pass, encodes the input once and leaves what it learns in the options.
  void run_first_pass(const Engine& engine, const std::string& input, ReaderOptions reader_options,
                      EncoderOptions& options) const;

 private:
  std::vector<std::string> quality_given_;
  bool two_pass_ = false;
};

// Such as " (target 800.0)", or nothing.
[[nodiscard]] std::string target_text(const EncoderOptions& options);

}  // namespace nvc::cli
