#include "codec/encoder.h"

#include "codec/display_queue.h"
#include "codec/format_check.h"
#include "codec/frame_coders.h"
#include "codec/frame_plan.h"
#include "codec/pipeline.h"

namespace nvc {
namespace {

constexpr int kWorkerBytesPerPixel = 140;

}  // namespace

class Encoder::Impl {
 public:
  Impl(const Engine& engine, const VideoFormat& format, const EncoderOptions& options, PacketSink on_packet,
       FrameSink on_reconstruction)
      : layout_(format.layout),
        planner_(format, options),
        order_(format),
        on_packet_(std::move(on_packet)),
        display_(std::move(on_reconstruction)),
        pipeline_(
            options.low_delay || options.profile != nullptr
                ? PipelineLimits()
                : PipelineLimits::for_device(engine.device(), layout_, kWorkerBytesPerPixel),
            [&engine, this, profile = options.profile] {
              return make_frame_encoder(engine, layout_, profile);
            },
            [this](FrameJob& job) { emit(job); }) {}

  void send(const Frame& frame) {
    if (frame.layout != layout_ || !frame.samples)
      throw Error(ErrorKind::kUsage, "a frame's size or bit depth differs from the stream's");
    group_.push_back(frame);
    const std::int64_t first = order_.whole_frames();
    if (planner_.is_whole_group(first, first + std::ssize(group_) - 1)) submit_group();
  }

  void finish() {
    if (!group_.empty()) submit_group();
    pipeline_.drain();
  }

 private:
  void submit_group() {
    std::vector<Frame> frames = std::exchange(group_, {});
    const std::int64_t first = order_.whole_frames();
    // All are placed before any is submitted, so a sink that throws leaves no gap in the order.
    std::vector<FrameJob> jobs;
    for (const PlannedFrame& planned : planner_.plan_group(first, first + std::ssize(frames) - 1)) {
      FrameJob& job = jobs.emplace_back(FrameJob{.source = std::move(frames[planned.index - first])});
      job.coded.header = order_.describe(planned.kind, planned.index, job.source.timestamp);
      job.coded.header.qp_code = planned.qp_code;
      job.place = order_.advance(job.coded.header);
    }
    for (FrameJob& job : jobs) pipeline_.submit(std::move(job));
  }

  void emit(FrameJob& job) {
    job.coded.picture_check = display_.add(job);
    on_packet_(write_packet(job.coded));
    display_.deliver();
  }

  FrameLayout layout_;
  FramePlanner planner_;
  FrameOrder order_;
  std::vector<Frame> group_;
  PacketSink on_packet_;
  DisplayQueue display_;
  Pipeline pipeline_;
};

Encoder::Encoder(const Engine& engine, const VideoFormat& format, const EncoderOptions& options,
                 PacketSink on_packet, FrameSink on_reconstruction)
    : impl_(std::make_unique<Impl>(engine, checked_format(format), options, std::move(on_packet),
                                   std::move(on_reconstruction))) {}

Encoder::~Encoder() = default;

void Encoder::send(const Frame& frame) { impl_->send(frame); }

void Encoder::finish() { impl_->finish(); }

}  // namespace nvc
