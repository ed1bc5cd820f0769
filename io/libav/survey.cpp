#include "io/libav/survey.h"

#include <algorithm>
#include <cstring>

#include "io/frame_rate.h"
#include "io/libav/clock.h"

namespace nvc::libav {
namespace {

// A file is read further only while something is in doubt. A pipe's packets must be held.
constexpr std::int64_t kFileBytes = std::int64_t{256} << 20;
constexpr std::int64_t kRangeBytes = std::int64_t{16} << 20;
constexpr std::int64_t kMaxPipeBytes = std::int64_t{32} << 20;
// From a pipe, a declared rate above this is checked on this many frames.
constexpr double kDoubtfulRate = 100;
constexpr std::int64_t kPipeFrames = 128;

// How captions and HDR10+ begin inside a packet.
bool has_frame_data(const AVPacket& packet) {
  const auto has = [&](std::string_view mark) {
    return memmem(packet.data, packet.size, mark.data(), mark.size()) != nullptr;
  };
  return packet.size > 0 && (has("GA94\x03") || has({"\xB5\x00\x3C\x00\x01\x04", 6}));
}

class Survey {
 public:
  Survey(Input& input, const ReaderOptions& options)
      : input_(input), context_(input.context()), options_(options) {}

  std::map<int, Cadence> run() {
    std::deque<Arrival> held;
    Clock clock(context_, [&] {
      Arrival arrival = input_.read();
      if (input_.is_pipe())
        held.push_back(
            {arrival.packet ? own(av_packet_clone(arrival.packet.get())) : nullptr, arrival.damage});
      return arrival;
    });
    while (!is_done()) {
      const Arrival arrival = clock.next();
      if (!arrival.packet) break;
      note(*arrival.packet);
    }
    input_.put_back(std::move(held));
    // Only now, since reading overwrites them.
    for (const auto& [index, coded] : found_)
      check(avcodec_parameters_copy(context_.streams[index]->codecpar, coded.get()), input_.name(), "read");
    return cadences_;
  }

 private:
  [[nodiscard]] bool is_done() {
    if (options_.cancel != nullptr && *options_.cancel) return true;
    if (input_.is_pipe()) return bytes_ > kMaxPipeBytes || (!misses_sound() && knows_rate_of_pipe());
    if (bytes_ > kRangeBytes && is_past_range()) return true;
    if (bytes_ < kFileBytes) return false;
    return !options_.keep_tracks ||
           (!is_broadcast(context_) && (context_.ctx_flags & AVFMTCTX_NOHEADER) == 0 && !misses_sound() &&
            is_even());
  }

  // A packet may be half a frame. A map may name a stream that starts after the range.
  [[nodiscard]] bool is_past_range() const {
    const TimeRange& times = options_.times;
    if (!options_.maps.empty() || cadences_.empty()) return false;
    return std::ranges::all_of(cadences_, [&](const auto& entry) {
      const Cadence& cadence = entry.second;
      const std::int64_t beyond = cadence.frames / 2 - options_.first_frame - kPipeFrames;
      const bool has_frames = times.start == 0 && options_.max_frames && beyond > *options_.max_frames;
      const bool has_time = options_.first_frame == 0 && times.duration && beyond > 0 &&
                            cadence.last - cadence.first > times.start + *times.duration + 1;
      return is_cover(*context_.streams[entry.first]) || has_frames || has_time;
    });
  }

  [[nodiscard]] bool is_unheard(const AVStream& stream) const {
    const AVCodecParameters& coded = *stream.codecpar;
    return coded.codec_type == AVMEDIA_TYPE_AUDIO && (lacks_parameters(coded) || coded.format < 0) &&
           !found_.contains(stream.index) && avcodec_find_decoder(coded.codec_id) != nullptr;
  }

  [[nodiscard]] bool misses_sound() const {
    return options_.keep_tracks && !options_.drop_audio &&
           std::ranges::any_of(streams_of(context_),
                               [&](const AVStream* stream) { return is_unheard(*stream); });
  }

  [[nodiscard]] bool knows_rate_of_pipe() {
    return std::ranges::any_of(streams_of(context_), [&](AVStream* stream) {
      if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO || is_cover(*stream)) return false;
      const AVRational rate = av_guess_frame_rate(&context_, stream, nullptr);
      return (is_positive(rate) && av_q2d(rate) <= kDoubtfulRate) ||
             cadences_[stream->index].frames >= kPipeFrames;
    });
  }

  [[nodiscard]] bool is_even() const {
    return std::ranges::all_of(cadences_, [&](const auto& entry) {
      AVStream& stream = *context_.streams[entry.first];
      return entry.second.frame_rate(context_, stream) == Cadence().frame_rate(context_, stream);
    });
  }

  void note(const AVPacket& packet) {
    bytes_ += packet.size + std::int64_t{sizeof packet};
    const AVStream& stream = *context_.streams[packet.stream_index];
    if (is_unheard(stream)) listen(stream, packet);
    if (stream.codecpar->codec_type != AVMEDIA_TYPE_VIDEO || (packet.flags & AV_PKT_FLAG_DISCARD) != 0)
      return;
    Cadence& cadence = cadences_[stream.index];
    cadence.has_frame_data = cadence.has_frame_data || has_frame_data(packet);
    if (is_known(packet.dts)) {
      cadence.last = static_cast<double>(packet.dts) * av_q2d(stream.time_base);
      cadence.last_duration =
          static_cast<double>(packet.duration > 1 ? packet.duration : 0) * av_q2d(stream.time_base);
      if (cadence.timed_frames == 0) {
        cadence.first = cadence.last;
        cadence.first_timed = cadence.frames;
      }
      cadence.timed_frames = cadence.frames - cadence.first_timed + 1;
    }
    ++cadence.frames;
  }

  // Only a decoder knows the rate, channels and frame length of some codecs.
  void listen(const AVStream& stream, const AVPacket& packet) {
    const Owned<AVCodecContext> decoder = open_decoder(*stream.codecpar, stream.time_base);
    const Owned<AVFrame> frame = own(av_frame_alloc());
    if (!decoder || avcodec_send_packet(decoder.get(), &packet) < 0 ||
        avcodec_receive_frame(decoder.get(), frame.get()) < 0)
      return;
    AVCodecParameters* coded = (found_[stream.index] = own(avcodec_parameters_alloc())).get();
    check(avcodec_parameters_from_context(coded, decoder.get()), input_.name(), "read");
  }

  Input& input_;
  AVFormatContext& context_;
  const ReaderOptions& options_;
  std::map<int, Cadence> cadences_;
  std::map<int, Owned<AVCodecParameters>> found_;
  std::int64_t bytes_ = 0;
};

}  // namespace

Rational Cadence::frame_rate(AVFormatContext& context, AVStream& stream) const {
  const AVRational guess = av_guess_frame_rate(&context, &stream, nullptr);
  const Rational declared = is_positive(guess) ? from_av(guess) : VideoFormat().frame_rate;
  const Rational average = is_positive(stream.avg_frame_rate) ? from_av(stream.avg_frame_rate) : declared;
  const AVCodecParameters& coded = *stream.codecpar;
  // Its packets may be fields.
  if (coded.codec_id == AV_CODEC_ID_H264 && coded.field_order > AV_FIELD_PROGRESSIVE && is_broadcast(context))
    return average;
  if (timed_frames < 2 || last <= first) return declared;
  const double interval = (last - first) / static_cast<double>(timed_frames - 1);
  const double seconds = last - first + (last_duration > kShortestFrameSeconds ? last_duration : interval);
  // One wrong time at either end does not make a clip uneven.
  const double slack = timed_frames > 50 ? 1.5 : 0.5;
  const Rational rate = mean_frame_rate(timed_frames, seconds, declared, slack);
  return rate == declared ? rate : mean_frame_rate(timed_frames, seconds, average);
}

std::map<int, Cadence> survey(Input& input, const ReaderOptions& options) {
  return Survey(input, options).run();
}

bool has_timestamps(const AVFormatContext& context) {
  const std::string_view name = context.iformat->name;
  return (context.iformat->flags & AVFMT_NOTIMESTAMPS) == 0 && name != "image2" && !name.ends_with("_pipe");
}

bool lacks_parameters(const AVCodecParameters& coded) {
  return coded.codec_type == AVMEDIA_TYPE_AUDIO &&
         (coded.sample_rate <= 0 || coded.ch_layout.nb_channels <= 0);
}

}  // namespace nvc::libav
