#include "codec/api/decoder_output.h"

#include <fmt/core.h>

namespace nvc::api {

DecoderOutput::DecoderOutput(const SharedEngine& shared, const VideoFormat& format, std::uint64_t model_hash,
                             const nvc_io& io, const char* options, OptionTable more)
    : device_(shared.engine.device()), io_(io), coded_(format), wanted_(format) {
  std::int64_t max_pixels = INT64_MAX;
  int pixels = NVC_PIXELS_PLANES;
  more.insert({{"max-pixels", number_into(max_pixels, 1, INT64_MAX)},
               {"conceal", number_into(options_.conceal, 0, 1)},
               {"pixels", choice_into(pixels, pixel_names())},
               {"memory", choice_into(options_.keep_on_device, {{"host", false}, {"cuda", true}})}});
  parse_options(options, more);
  wanted_ = PixelFormat(format, pixels);
  if (options_.keep_on_device) callers_queue_ = borrow_queue(shared.engine, io);
  const FrameLayout& layout = format.layout;
  if (std::int64_t{layout.width} * layout.height > max_pixels) {
    throw Error(ErrorKind::kFailed, fmt::format("the picture is {}x{}, which is over max-pixels={}",
                                                layout.width, layout.height, max_pixels));
  }
  if (const std::uint64_t hash = shared.engine.model_hash(); model_hash != 0 && model_hash != hash) {
    throw Error(ErrorKind::kFailed,
                fmt::format("the stream needs model {:016x}, but the engine has {:016x}", model_hash, hash));
  }
}

nvc_frame DecoderOutput::lend(const Result& result) {
  lent_ = result.frame;
  nvc_frame view = export_frame(lent_, result.number, result.concealed);
  view.packet_timestamp = result.packet_timestamp;
  if (wanted_.is_laid_out_as(coded_)) return view;
  const std::size_t bytes = wanted_.bytes();
  lent_ = {.samples =
               (options_.keep_on_device ? device_.allocate(bytes) : device_.allocate_host(bytes)).owner()};
  const nvc_frame converted = wanted_.placed_at(lent_.data(), view);
  convert_pixels(device_, coded_, view, wanted_, converted);
  return converted;
}

void DecoderOutput::take_back() {
  if (callers_queue_) callers_queue_->wait();
  lent_ = {};
}

void DecoderOutput::show(const Result& result) {
  if (io_.on_frame == nullptr) return;
  const nvc_frame view = lend(result);
  const int status = io_.on_frame(io_.user, &view);
  take_back();
  check_callback(status, "on_frame");
}

void DecoderOutput::report(const Loss& loss) const {
  if (io_.on_loss == nullptr) return;
  const std::int64_t count = loss.end ? std::max<std::int64_t>(0, *loss.end - loss.first) : -1;
  check_callback(io_.on_loss(io_.user, loss.first, count, loss.describe().c_str()), "on_loss");
}

void DecoderOutput::receive(nvc_frame* frame) {
  take_back();
  const Result result = std::move(kept_.front());
  kept_.pop_front();
  if (!result.loss.empty()) throw Error(ErrorKind::kDamaged, result.loss);
  fill_in(frame, lend(result));
}

}  // namespace nvc::api
