// What a decoder and a reader that decodes share: their options, and handing over frames and losses.
#pragma once

#include <deque>

#include "codec/api/pixels.h"
#include "codec/decoder/recovering_decoder.h"

namespace nvc::api {

class DecoderOutput {
 public:
  struct Result {
    Frame frame;
    std::int64_t number = 0;
    bool concealed = false;
    std::int64_t packet_timestamp = 0;
    std::string loss;  // in place of a frame
  };

  // Refuses a stream that the engine or the options do not allow. `more` are the caller's own options.
  DecoderOutput(const SharedEngine& shared, const VideoFormat& format, std::uint64_t model_hash,
                const nvc_io& io, const char* options, OptionTable more = {});

  [[nodiscard]] const DecoderOptions& options() const { return options_; }
  // That of the frames that come, if it is not the one that the caller sees.
  void set_coded_format(const VideoFormat& format) { coded_ = PixelFormat(format); }

  // Through the callbacks, where they are set.
  void show(const Result& result);
  void report(const Loss& loss) const;

  // For the caller to receive.
  void keep(Result result) { kept_.push_back(std::move(result)); }
  void clear() { kept_.clear(); }
  [[nodiscard]] bool has_result() const { return !kept_.empty(); }
  // Throws a loss.
  void receive(nvc_frame* frame);

 private:
  [[nodiscard]] nvc_frame lend(const Result& result);
  // Returns once the caller's GPU work is done with the frame that it was given.
  void take_back();

  Device& device_;
  nvc_io io_;
  DecoderOptions options_;
  PixelFormat coded_;
  PixelFormat wanted_;
  std::deque<Result> kept_;
  Frame lent_;
  std::unique_ptr<Queue> callers_queue_;  // goes before the lent frame, since it waits for the work on that
};

}  // namespace nvc::api
