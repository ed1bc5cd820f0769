#include "codec/encoder/encoder.h"

#include "codec/common/format_check.h"
#include "codec/decoder/display_queue.h"
#include "codec/decoder/frame_coders.h"
#include "codec/decoder/pipeline.h"
#include "codec/encoder/lookahead.h"
#include "codec/encoder/qp_choice.h"
#include "codec/encoder/rate_control.h"
#include "kernels/runtime/float_environment.h"

namespace nvc {
namespace {

constexpr int kWorkerBytesPerPixel = 140;

const EncoderOptions& checked_options(const EncoderOptions& options) {
  if (options.quality < 0 || options.quality > kMaxQuality)
    throw Error(ErrorKind::kUsage, "the quality must be 0 to 100");
  if (options.keyint < -1) throw Error(ErrorKind::kUsage, "the keyframe interval must be -1 or more");
  for (const std::int64_t bits : {options.bitrate, options.max_bitrate, options.buffer_bits}) {
    if (bits < 0 || bits > kMaxBitrate)
      throw Error(ErrorKind::kUsage, "bitrates and buffer sizes must be 0 to 100 G");
  }
  if ((options.max_bitrate == 0) != (options.buffer_bits == 0))
    throw Error(ErrorKind::kUsage, "a maximum rate and a buffer size only work together");
  if (options.max_bitrate > 0 && options.bitrate > options.max_bitrate)
    throw Error(ErrorKind::kUsage, "the bitrate is above the maximum rate");
  if (options.bitrate == 0 && (options.record_first_pass || !options.first_pass.costs.empty()))
    throw Error(ErrorKind::kUsage, "two passes need a bitrate");
  return options;
}

// In low delay no other frame hides the time that a field takes to parse.
int motion_bands(const FrameLayout& layout, const EncoderOptions& options) {
  constexpr int kBandPixels = 1 << 18;
  return options.low_delay ? clamped(layout.width * layout.height / kBandPixels, 1, kMaxMotionBands) : 1;
}

}  // namespace

class Encoder::Impl {
 public:
  Impl(const Engine& engine, const VideoFormat& format, const EncoderOptions& options, PacketSink on_packet,
       FrameSink on_reconstruction)
      : layout_(format.layout),
        preset_(options.preset),
        low_delay_(options.low_delay),
        motion_bands_(motion_bands(layout_, options)),
        rate_(format, options),
        order_(format),
        on_packet_(std::move(on_packet)),
        display_(std::move(on_reconstruction)),
        lookahead_(engine, format, options,
                   [this](const auto& group, const auto& next, bool ends) { submit(group, next, ends); }),
        pipeline_(
            limits(engine.device(), options),
            [&engine, this, profile = options.profile] {
              return make_frame_encoder(engine, layout_, profile);
            },
            [this](FrameJob& job) { emit(job); }) {}

  void send(const Frame& frame) {
    if (frame.layout != layout_ || !frame.samples)
      throw Error(ErrorKind::kUsage, "a frame's size or bit depth differs from the stream's");
    run([&] { lookahead_.send(frame, rate_.likely_base()); });
  }

  void finish() {
    run([&] {
      lookahead_.finish(rate_.likely_base());
      pipeline_.drain();
    });
  }

  void force_keyframe() { lookahead_.force_keyframe(); }
  void retarget(const EncoderOptions& options) { rate_.retarget(options); }
  [[nodiscard]] const FirstPass& first_pass() const { return rate_.record(); }

 private:
  [[nodiscard]] PipelineLimits limits(const Device& device, const EncoderOptions& options) const {
    if (options.low_delay || options.profile != nullptr) return {};
    PipelineLimits limits = PipelineLimits::for_device(device, layout_, kWorkerBytesPerPixel);
    if (rate_.is_active()) limits.window = minimum(limits.window, rate_.lag());
    return limits;
  }

  // After a failure some frames are lost, so nothing more can be coded.
  void run(const std::function<void()>& work) {
    if (failure_) std::rethrow_exception(failure_);
    const DefaultFloatEnvironment environment;
    try {
      work();
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

  void submit(const Lookahead::Group& group, const Lookahead::Group& next, bool ends) {
    std::vector<FrameForecast> forecasts;
    for (const auto* frames : {&group, &next}) {
      for (const SourceFrame* frame : *frames) {
        if (rate_.is_active()) forecasts.push_back(forecast(*frame, rate_.likely_base()));
      }
    }
    for (std::size_t place = 0; place < group.size(); ++place) {
      SourceFrame* frame = group[place];
      if (rate_.is_settling(ends)) pipeline_.drain();
      const RateControl::Decision decision = rate_.is_active()
                                                 ? rate_.decide(std::span(forecasts).subspan(place), ends)
                                                 : RateControl::Decision{rate_.likely_base()};
      QpChoice qps = choose_qps(decision.base, *frame);
      FrameJob job{.coded = {.header = order_.describe(frame->plan, frame->timestamp)},
                   .blocks = std::move(qps.map),
                   .max_bytes = decision.max_bytes,
                   .effort = frame_effort(preset_, low_delay_, frame->plan),
                   .search_start = std::move(frame->search_result),
                   .source = std::move(frame->picture)};
      job.coded.header.qp_code = qps.qp_code;
      if (job.kind() != FrameKind::kIntra) job.coded.header.motion_bands = motion_bands_;
      job.place = order_.advance(job.coded.header);
      pipeline_.submit(std::move(job));
    }
  }

  void emit(FrameJob& job) {
    job.coded.picture_check = display_.add(job);
    const Packet packet = write_packet(job.coded);
    if (rate_.is_active()) rate_.report(packet.bytes.size(), job.raised_by);
    on_packet_(packet);
    display_.deliver();
  }

  FrameLayout layout_;
  Preset preset_;
  bool low_delay_;
  int motion_bands_;
  RateControl rate_;
  FrameOrder order_;
  PacketSink on_packet_;
  DisplayQueue display_;
  std::exception_ptr failure_;
  Lookahead lookahead_;
  Pipeline pipeline_;
};

Encoder::Encoder(const Engine& engine, const VideoFormat& format, const EncoderOptions& options,
                 PacketSink on_packet, FrameSink on_reconstruction)
    : impl_(std::make_unique<Impl>(engine, checked_format(format), checked_options(options),
                                   std::move(on_packet), std::move(on_reconstruction))) {}

Encoder::~Encoder() = default;

void Encoder::send(const Frame& frame) { impl_->send(frame); }

void Encoder::force_keyframe() { impl_->force_keyframe(); }

void Encoder::retarget(const EncoderOptions& options) { impl_->retarget(checked_options(options)); }

void Encoder::finish() { impl_->finish(); }

const FirstPass& Encoder::first_pass() const { return impl_->first_pass(); }

}  // namespace nvc
