#include "codec/encoder/encoder.h"

#include <numeric>

#include "codec/common/format_check.h"
#include "codec/decoder/frame_scheduler.h"
#include "codec/encoder/exact/long_term_choice.h"
#include "codec/encoder/frame_clock.h"
#include "codec/encoder/frame_encoder.h"
#include "codec/encoder/graph_choice.h"
#include "codec/encoder/lookahead.h"
#include "codec/encoder/qp_choice.h"
#include "codec/encoder/rate_control.h"
#include "kernels/runtime/float_environment.h"
#include "kernels/table.h"

namespace nvc {
namespace {

// Besides the networks'.
constexpr int kEncoderBytesPerPixel = 104;
// The searches keep a GPU full, so more would only take memory.
constexpr int kMostWorkers = 10;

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
  if (options.lossless && (options.bitrate > 0 || options.max_bitrate > 0))
    throw Error(ErrorKind::kUsage, "a lossless stream cannot keep to a bitrate");
  if (options.bitrate == 0 && (options.record_first_pass || !options.first_pass.frames.empty()))
    throw Error(ErrorKind::kUsage, "two passes need a bitrate");
  return options;
}

// In low delay no other frame hides the time that a field takes to parse.
int motion_slices(const FrameLayout& layout, const EncoderOptions& options) {
  constexpr int kSlicePixels = 1 << 18;
  if (!options.low_delay) return 1;
  // Slices have whole rows of trees, and the highest slice takes the longest.
  const int rows = ceil_div(layout.height, kLargestMotionBlock);
  const int rows_each = rows / clamped(layout.width * layout.height / kSlicePixels, 1, rows);
  return minimum(ceil_div(rows, rows_each), kMaxMotionSlices);
}

}  // namespace

class Encoder::Impl {
 public:
  Impl(const Engine& engine, const VideoFormat& format, const EncoderOptions& options, PacketSink on_packet,
       FrameSink on_reconstruction)
      : model_(engine.model()),
        layout_(format.layout),
        options_{.low_delay = options.low_delay, .preset = options.preset, .lossless = options.lossless},
        motion_slices_(motion_slices(layout_, options)),
        refinement_(frame_effort(options, {}).refinement > 0 ? std::make_unique<RefinementModel>(engine)
                                                             : nullptr),
        clock_(format),
        rate_(format, options),
        order_(format),
        on_packet_(std::move(on_packet)),
        on_reconstruction_(std::move(on_reconstruction)),
        lookahead_(
            engine, format, options,
            [this](const auto& mini_gop, const auto& next, bool ends) { submit(mini_gop, next, ends); }),
        scheduler_(
            limits(engine.device(), options),
            [&engine, this, profile = options.profile](bool halved) {
              return std::make_unique<FrameEncoder>(engine, layout_, halved, profile);
            },
            [this](FrameEncoder::Job& job, const std::exception_ptr& error) {
              error ? std::rethrow_exception(error) : emit(job);
            }) {
    if (layout_.bit_depth == 16 && !options.lossless)
      throw Error(ErrorKind::kUsage, "only a lossless stream can have a bit depth of 16");
  }

  void send(const Frame& frame) {
    if (frame.layout != layout_ || !frame.samples)
      throw Error(ErrorKind::kUsage, "a frame's size or pixel format differs from the stream's");
    run([&] {
      intervals_.push_back(clock_.advance(frame.timestamp));
      rate_.expect_frames_every(std::accumulate(intervals_.begin(), intervals_.end(), 0.0) /
                                static_cast<double>(intervals_.size()));
      lookahead_.send(frame, intervals_.back(), rate_.likely_base());
    });
  }

  void finish() {
    run([&] {
      lookahead_.finish(rate_.likely_base());
      scheduler_.drain();
    });
  }

  void force_keyframe() { lookahead_.force_keyframe(); }
  void retarget(const EncoderOptions& options) { rate_.retarget(options); }
  [[nodiscard]] const FirstPass& first_pass() const { return rate_.record(); }

 private:
  [[nodiscard]] FramesInFlight limits(const Device& device, const EncoderOptions& options) const {
    if (options.low_delay || options.profile != nullptr) return {};
    const auto memo_bytes_per_pixel =
        static_cast<int>(device.kernels().search.memo_bytes / kLargestMotionBlock / kLargestMotionBlock);
    FramesInFlight limits = FramesInFlight::for_device(
        device, layout_,
        kEncoderBytesPerPixel + memo_bytes_per_pixel + GraphSet::bytes_per_pixel(model_, Direction::kEncode) +
            (refinement_ ? refinement_->bytes_per_pixel() : 0),
        lookahead_.device_bytes(), kMostWorkers);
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

  void submit(const Lookahead::MiniGop& mini_gop, const Lookahead::MiniGop& next, bool ends) {
    std::vector<FrameForecast> forecasts;
    for (const auto* frames : {&mini_gop, &next}) {
      for (const SourceFrame* frame : *frames) {
        if (!rate_.is_active()) break;
        forecasts.push_back(forecast(*frame, rate_.likely_base()));
        forecasts.back().seconds = intervals_[forecasts.size() - 1];
      }
    }
    rate_.set_held_seconds(
        std::accumulate(intervals_.begin() + std::ssize(forecasts), intervals_.end(), 0.0));
    const std::vector<int> graphs = graphs_of(mini_gop);
    for (std::size_t place = 0; place < mini_gop.size(); ++place) {
      SourceFrame* frame = mini_gop[place];
      if (rate_.needs_all_reports(ends)) scheduler_.drain();
      const RateControl::Decision decision = rate_.is_active()
                                                 ? rate_.decide(std::span(forecasts).subspan(place), ends)
                                                 : RateControl::Decision{rate_.likely_base()};
      intervals_.pop_front();
      scheduler_.submit(make_job(*frame, decision, graphs[place]));
    }
  }

  [[nodiscard]] std::vector<int> graphs_of(const Lookahead::MiniGop& mini_gop) const {
    const int base = rate_.likely_base();
    std::vector<PlannedFrame> plans;
    std::vector<double> bits;
    for (const SourceFrame* frame : mini_gop) {
      plans.push_back(frame->plan);
      if (analysis_for(options_) == Analysis::kAll && model_.graphs.size() > 1)
        bits.push_back(forecast(*frame, base).bits(base));
    }
    return choose_graphs(model_, plans, bits, options_.preset);
  }

  FrameEncoder::Job make_job(SourceFrame& frame, const RateControl::Decision& decision, int graph) {
    const PlannedFrame& plan = frame.plan;
    const bool has_second = plan.kind == FrameKind::kPredicted && plan.references == 2;
    QpChoice qps = options_.lossless ? QpChoice() : choose_qps(decision.base, frame);
    FrameEncoder::Job job;
    job.coded.header = order_.describe(plan.kind, plan.index,
                                       has_second ? std::optional(plan.l1) : std::nullopt, frame.timestamp);
    job.coded.header.qp_code = qps.qp_code;
    job.coded.header.graph = graph;
    if (plan.kind != FrameKind::kIntra) job.coded.header.motion_slices = motion_slices_;
    if (plan.kind == FrameKind::kIntra) {
      job.coded.header.layout_code = layout_code_of(layout_);
      job.coded.header.halves = frame.halved;
      last_keyframe_ = plan.index;
    }
    // An encode that starts at the keyframe must give the same packets.
    frame.traits.repeats =
        static_cast<int>(minimum<std::int64_t>(frame.traits.repeats, plan.index - last_keyframe_));
    job.is_screen = frame.traits.is_screen();
    job.is_drawn = frame.traits.is_drawn;
    job.rings = frame.traits.rings;
    job.coded.header.weights = frame.weights;
    long_term_.choose(plan, frame.traits, job.coded.header);
    job.place = order_.advance(job.coded);
    job.references = references_.add(plan.kind, job.place);
    job.blocks = std::move(qps.map);
    // The lookahead may still measure against an anchor.
    job.source = std::exchange(frame.details, {});
    job.source.insert(job.source.begin(),
                      plan.kind == FrameKind::kBidirectional ? std::move(frame.picture) : frame.picture);
    job.original = std::exchange(frame.original, {});
    if (!job.is_screen && plan.kind != FrameKind::kIntra && !options_.lossless && !layout_.alpha)
      job.original = {};
    job.lossless = options_.lossless;
    job.palette_qp_code = usual_qp_code(minimum(decision.base, kCoarsestDrawnBase), {});
    job.effort = frame_effort(options_, plan);
    job.refinement = refinement_.get();
    job.search_start = std::move(frame.search_result);
    job.max_bytes = decision.max_bytes;
    return job;
  }

  void emit(FrameEncoder::Job& job) {
    const Packet packet = write_packet(job.coded);
    std::size_t exact_bytes = 0;
    for (const auto& layer : job.coded.exact) exact_bytes += layer ? layer->size() : 0;
    if (rate_.is_active()) rate_.report(packet, exact_bytes, job.raised_by);
    on_packet_(packet);
    if (!on_reconstruction_) return;
    waiting_[job.place.index] = std::move(job.output);
    while (!waiting_.empty() && waiting_.begin()->first < job.place.settled)
      on_reconstruction_(waiting_.extract(waiting_.begin()).mapped());
  }

  const Model& model_;
  FrameLayout layout_;
  EncoderOptions options_;  // those that shape each frame
  int motion_slices_;
  std::unique_ptr<const RefinementModel> refinement_;
  FrameClock clock_;
  // In seconds, before each frame that has no QP yet. In coding order they are the steps of the decode time.
  std::deque<double> intervals_;
  RateControl rate_;
  FrameOrder order_;
  ReferenceBuffer references_;
  LongTermChoice long_term_;
  std::int64_t last_keyframe_ = 0;
  PacketSink on_packet_;
  FrameSink on_reconstruction_;
  std::map<std::int64_t, Frame> waiting_;  // for their turn in output order
  std::exception_ptr failure_;
  Lookahead lookahead_;
  FrameScheduler<FrameEncoder> scheduler_;
};

const std::map<std::string, Preset>& named_presets() {
  static const std::map<std::string, Preset> presets{{"fast", Preset::kFast},
                                                     {"medium", Preset::kMedium},
                                                     {"slow", Preset::kSlow},
                                                     {"slower", Preset::kSlower}};
  return presets;
}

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
