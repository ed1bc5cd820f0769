// What a decoder and a reader that decodes share: their options, and handing over frames and losses.
#pragma once

#include "codec/api/boundary.h"
#include "codec/decoder/recovering_decoder.h"

namespace nvc::api {

class DecoderOutput {
 public:
  // Refuses a stream that the engine or the options do not allow. `more` are the caller's own options.
  DecoderOutput(const SharedEngine& shared, const nvc_format& format, const nvc_io& io, const char* options,
                OptionTable more = {});

  [[nodiscard]] const DecoderOptions& options() const { return options_; }
  // Through the callbacks, where they are set.
  void show(const Frame& frame, std::int64_t number, bool concealed) const;
  void report(const Loss& loss) const;
  // Returns once the caller's GPU work is done with the frames that it was given.
  void take_back() const;

 private:
  nvc_io io_;
  DecoderOptions options_;
  std::unique_ptr<Queue> callers_queue_;
};

}  // namespace nvc::api
