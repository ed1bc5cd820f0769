// Runs frames through an FFmpeg filter graph.
extern "C" {
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
}

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "io/file_error.h"
#include "io/libav.h"
#include "io/libav/converter.h"
#include "io/libav/video_format.h"
#include "io/pixel_format.h"

namespace nvc {
namespace libav {
namespace {

// Filters see the picture as it is shown, as in the ffmpeg command.
std::string turning_filters(Orientation orientation) {
  constexpr const char* kTurns[] = {"null", "transpose=clock", "hflip,vflip", "transpose=cclock"};
  return fmt::format("{}{}", orientation.mirrored ? "hflip," : "", kTurns[orientation.quarter_turns & 3]);
}

std::string source_filter(const VideoFormat& format) {
  std::string text =
      fmt::format("buffer=video_size={}x{}:pix_fmt={}:time_base={}/{}:frame_rate={}/{}:pixel_aspect={}/{}",
                  format.layout.width, format.layout.height, static_cast<int>(carrier_of(format.layout)),
                  format.time_base.num, format.time_base.den, format.frame_rate.num, format.frame_rate.den,
                  format.sample_aspect.num, format.sample_aspect.den);
  if (LIBAVFILTER_VERSION_MAJOR >= 10)
    text += fmt::format(":colorspace={}:range={}", format.color.matrix, static_cast<int>(format.color.range));
  return text;
}

class Filter final : public FrameFilter {
 public:
  Filter(std::string name, const VideoFormat& format, const ReaderOptions& options, FilterInput input)
      : name_(std::move(name)), input_format_(format), format_(upright(format)), input_(std::move(input)) {
    ErrorWatch::take_over_log();
    build(options);
    if (!pull()) throw file_error(name_, "has no frames after --filter");
    describe(*picture_);
    converter_.emplace(Converter::for_input(name_, *picture_, format_, options));
  }

  [[nodiscard]] const VideoFormat& format() const override { return format_; }

  [[nodiscard]] std::int64_t last_duration() const override {
    const Rational period{format_.frame_rate.den, format_.frame_rate.num};
    return std::max<std::int64_t>(
        1, format_.frame_rate == input_format_.frame_rate
               ? rescale_time(input_.last_duration(), input_format_.time_base, format_.time_base)
               : rescale_time(1, period, format_.time_base));
  }

  bool read(Frame& frame) override {
    if (last_time_ && !pull()) return false;
    converter_->convert(*picture_, frame);
    const std::int64_t earliest = last_time_ ? *last_time_ + 1 : 0;
    last_time_ = frame.timestamp = is_known(picture_->pts) ? std::max(picture_->pts, earliest) : earliest;
    return true;
  }

 private:
  void build(const ReaderOptions& options) {
    if (!graph_) throw std::bad_alloc();
    graph_->nb_threads = options.threads;
    // The user's graph goes between these open ends, which it may name.
    const std::string ends =
        fmt::format("sws_flags=bicubic+accurate_rnd+bitexact;{},{}[in];[out]buffersink",
                    source_filter(input_format_), turning_filters(input_format_.orientation));
    AVFilterInOut* inputs = nullptr;
    AVFilterInOut* outputs = nullptr;
    check(avfilter_graph_parse2(graph_.get(), ends.c_str(), &inputs, &outputs), name_, "filter it");
    source_ = graph_->filters[0];
    sink_ = inputs->filter_ctx;
    const ErrorWatch watch(nullptr);
    const auto complaint = [&](int code) {
      return fmt::format("--filter '{}': {}", options.filter,
                         watch.message().empty() ? error_text(code) : watch.message());
    };
    const int parsed =
        avfilter_graph_parse_ptr(graph_.get(), options.filter.c_str(), &inputs, &outputs, nullptr);
    avfilter_inout_free(&inputs);
    avfilter_inout_free(&outputs);
    if (parsed < 0) throw Error(ErrorKind::kUsage, complaint(parsed));
    if (const int code = avfilter_graph_config(graph_.get(), nullptr); code < 0)
      throw file_error(name_, complaint(code), ErrorKind::kUsage);
  }

  void describe(const AVFrame& first) {
    format_.time_base = from_av(av_buffersink_get_time_base(sink_));
    if (const AVRational rate = av_buffersink_get_frame_rate(sink_); is_positive(rate))
      format_.frame_rate = from_av(rate);
    format_.sample_aspect =
        is_positive(first.sample_aspect_ratio) ? from_av(first.sample_aspect_ratio) : Rational{0, 1};
    format_.field_order = field_order_of(first);
    format_.color = {static_cast<ColorRange>(first.color_range),
                     static_cast<std::uint8_t>(first.color_primaries),
                     static_cast<std::uint8_t>(first.color_trc), static_cast<std::uint8_t>(first.colorspace)};
    const bool has_no_matrix =
        format_.color.matrix == kIdentityMatrix || format_.color.matrix == kUnspecifiedMatrix;
    if (input_format_.layout.chroma == ChromaFormat::kRgb && has_no_matrix)
      format_.color.matrix = kBt601Matrix;
    // After tone mapping they would be untrue.
    if (format_.color.transfer != input_format_.color.transfer) {
      format_.mastering_display.reset();
      format_.content_light.reset();
    }
  }

  // Damage in the input is reported after the frames that the graph still holds.
  bool pull() {
    for (av_frame_unref(picture_.get());;) {
      const int result = av_buffersink_get_frame(sink_, picture_.get());
      if (result == AVERROR_EOF && damage_) std::rethrow_exception(damage_);
      if (result == AVERROR_EOF) return false;
      if (result != AVERROR(EAGAIN)) {
        check(result, name_, "filter it");
        return true;
      }
      push();
    }
  }

  void push() {
    if (is_closed_) throw file_error(name_, "--filter waits for a second input", ErrorKind::kUsage);
    std::optional<Frame> frame;
    try {
      frame = input_.read();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDamaged) throw;
      damage_ = std::current_exception();
    }
    is_closed_ = !frame;
    if (!frame)
      return check(av_buffersrc_close(source_, input_time_ + input_.last_duration(), 0), name_, "filter it");
    input_time_ = frame->timestamp;
    const Owned<AVFrame> picture = export_picture(*frame, input_format_, carrier_of(frame->layout));
    check(av_buffersrc_add_frame(source_, picture.get()), name_, "filter it");
  }

  std::string name_;
  VideoFormat input_format_;
  VideoFormat format_;
  FilterInput input_;
  std::shared_ptr<AVFilterGraph> graph_{avfilter_graph_alloc(),
                                        [](AVFilterGraph* graph) { avfilter_graph_free(&graph); }};
  AVFilterContext* source_ = nullptr;
  AVFilterContext* sink_ = nullptr;
  Owned<AVFrame> picture_ = own(av_frame_alloc());
  std::optional<Converter> converter_;
  std::int64_t input_time_ = 0;
  std::optional<std::int64_t> last_time_;
  bool is_closed_ = false;
  std::exception_ptr damage_;
};

}  // namespace
}  // namespace libav

std::unique_ptr<FrameFilter> open_filter(const std::string& name, const VideoFormat& format,
                                         const ReaderOptions& options, const FilterInput& input) {
  return std::make_unique<libav::Filter>(name, format, options, input);
}

}  // namespace nvc
