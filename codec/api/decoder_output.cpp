#include "codec/api/decoder_output.h"

#include <fmt/core.h>

namespace nvc::api {

DecoderOutput::DecoderOutput(const SharedEngine& shared, const nvc_format& format, const nvc_io& io,
                             const char* options, OptionTable more)
    : io_(io) {
  std::int64_t max_pixels = INT64_MAX;
  more.insert({{"max-pixels", number_into(max_pixels, 1, INT64_MAX)},
               {"conceal", number_into(options_.conceal, 0, 1)},
               {"memory", choice_into(options_.keep_on_device, {{"host", false}, {"cuda", true}})}});
  parse_options(options, more);
  if (options_.keep_on_device) callers_queue_ = borrow_queue(shared.engine, io);
  if (std::int64_t{format.width} * format.height > max_pixels) {
    throw Error(ErrorKind::kFailed, fmt::format("the picture is {}x{}, which is over max-pixels={}",
                                                format.width, format.height, max_pixels));
  }
  if (const std::uint64_t hash = shared.engine.model_hash();
      format.model_hash != 0 && format.model_hash != hash) {
    throw Error(ErrorKind::kFailed, fmt::format("the stream needs model {:016x}, but the engine has {:016x}",
                                                format.model_hash, hash));
  }
}

void DecoderOutput::show(const Frame& frame, std::int64_t number, bool concealed) const {
  if (io_.on_frame == nullptr) return;
  const nvc_frame view = export_frame(frame, number, concealed);
  const int result = io_.on_frame(io_.user, &view);
  take_back();
  check_callback(result, "on_frame");
}

void DecoderOutput::report(const Loss& loss) const {
  if (io_.on_loss == nullptr) return;
  const std::int64_t count = loss.end ? std::max<std::int64_t>(0, *loss.end - loss.first) : -1;
  check_callback(io_.on_loss(io_.user, loss.first, count, loss.describe().c_str()), "on_loss");
}

void DecoderOutput::take_back() const {
  if (callers_queue_) callers_queue_->wait();
}

}  // namespace nvc::api
