// Text subtitles of one format into another, through libav's ASS events.
#include <algorithm>
#include <deque>

#include "io/libav/track_output.h"
#include "io/libav/tracks.h"

namespace nvc::libav {
namespace {

constexpr Rational kMilliseconds{1, 1000};
constexpr std::size_t kMaxCueBytes = 1 << 16;
constexpr std::size_t kMaxEvents = 64;  // at once

class SubtitleConverter final : public TrackOutput {
 public:
  SubtitleConverter(Owned<AVCodecContext> decoder, Owned<AVCodecContext> encoder)
      : TrackOutput(own(avcodec_parameters_alloc()), kMilliseconds),
        decoder_(std::move(decoder)),
        encoder_(std::move(encoder)) {
    if (avcodec_parameters_from_context(&parameters(), encoder_.get()) < 0) throw std::bad_alloc();
    // SubRip's encoder leaves its input's header there.
    if (encoder_->codec_id == AV_CODEC_ID_SUBRIP) set_extradata(parameters(), {});
  }

  void push(TrackPacket packet, const TrackSink& sink) override {
    const Owned<AVPacket> coded = packet.bytes.empty() ? own(av_packet_alloc()) : make_packet(packet);
    AVSubtitle cue{};
    int found = 0;
    if (avcodec_decode_subtitle2(decoder_.get(), &cue, &found, coded.get()) < 0 || found == 0) return;
    const Rational own_base = from_av(decoder_->pkt_timebase);
    // Captions are complete only in a later packet than the one that starts them.
    const bool captions = decoder_->codec_id == AV_CODEC_ID_EIA_608;
    const std::int64_t start = captions ? rescale_time(cue.pts, {1, AV_TIME_BASE}, kMilliseconds)
                                        : rescale_time(packet.timestamp, own_base, kMilliseconds);
    const std::int64_t end =
        start + (captions ? cue.end_display_time : rescale_time(packet.duration, own_base, kMilliseconds));
    std::vector<Event> events;
    for (const AVSubtitleRect* part : std::span(cue.rects, cue.num_rects)) {
      if (part->ass != nullptr && end > start) events.push_back({part->ass, end});
    }
    avsubtitle_free(&cue);
    show_until(start, sink);
    if (showing_.size() >= kMaxEvents) showing_.clear();
    showing_.insert(showing_.end(), events.begin(), events.end());
    // MP4 shows one cue at a time, so there each waits for those that overlap it.
    if (encoder_->codec_id != AV_CODEC_ID_MOV_TEXT) show_until(end, sink);
  }

  void finish(const TrackSink& sink) override {
    // An empty packet brings out the last caption.
    push({}, sink);
    show_until(2 * kMaxTime, sink);
  }

 private:
  struct Event {
    std::string ass;
    std::int64_t end = 0;
  };

  void show_until(std::int64_t time, const TrackSink& sink) {
    while (!showing_.empty() && now_ < time) {
      const std::int64_t end = std::min(time, std::ranges::min(showing_, {}, &Event::end).end);
      if (end > now_) encode(end, sink);
      now_ = std::max(now_, end);
      std::erase_if(showing_, [&](const Event& event) { return event.end <= now_; });
    }
    now_ = time;
  }

  void encode(std::int64_t end, const TrackSink& sink) {
    std::deque<std::string> lines;
    std::deque<AVSubtitleRect> parts;
    std::vector<AVSubtitleRect*> pointers;
    for (const Event& event : showing_) {
      AVSubtitleRect& part = parts.emplace_back();
      part.type = SUBTITLE_ASS;
      part.ass = lines.emplace_back(event.ass + (&event == &showing_.back() ? "" : "\\N")).data();
      pointers.push_back(&part);
    }
    const AVSubtitle cue{.num_rects = static_cast<unsigned>(pointers.size()), .rects = pointers.data()};
    const int size = avcodec_encode_subtitle(encoder_.get(), buffer_.data(), kMaxCueBytes, &cue);
    if (size > 0)
      sink({.timestamp = now_, .duration = end - now_, .bytes = {buffer_.begin(), buffer_.begin() + size}});
  }

  std::vector<Event> showing_;
  std::int64_t now_ = 0;
  Owned<AVCodecContext> decoder_;
  Owned<AVCodecContext> encoder_;
  std::vector<std::uint8_t> buffer_ = std::vector<std::uint8_t>(kMaxCueBytes);
};

}  // namespace

std::unique_ptr<TrackOutput> open_subtitle_converter(const Track& track, const char* encoder_name) {
  const Owned<AVCodecParameters> coded = parameters_of(track);
  const AVCodec* codec = avcodec_find_encoder_by_name(encoder_name);
  if (codec == nullptr || !codec_is(coded->codec_id, AV_CODEC_PROP_TEXT_SUB)) return nullptr;
  Owned<AVCodecContext> decoder = open_decoder(*coded, to_av(track.time_base));
  if (!decoder || decoder->subtitle_header == nullptr) return nullptr;
  // Text that is not UTF-8 is better than none.
  decoder->sub_charenc_mode = FF_SUB_CHARENC_MODE_IGNORE;
  Owned<AVCodecContext> encoder = own(avcodec_alloc_context3(codec));
  encoder->time_base = to_av(kMilliseconds);
  encoder->subtitle_header = static_cast<std::uint8_t*>(av_mallocz(decoder->subtitle_header_size + 1));
  if (encoder->subtitle_header == nullptr) throw std::bad_alloc();
  std::copy_n(decoder->subtitle_header, decoder->subtitle_header_size, encoder->subtitle_header);
  encoder->subtitle_header_size = decoder->subtitle_header_size;
  if (avcodec_open2(encoder.get(), codec, nullptr) < 0) return nullptr;
  return std::make_unique<SubtitleConverter>(std::move(decoder), std::move(encoder));
}

}  // namespace nvc::libav
