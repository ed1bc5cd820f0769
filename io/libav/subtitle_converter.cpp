// Text subtitles of one format into another, through libav's ASS events.
#include <algorithm>

#include "io/libav/track_output.h"
#include "io/libav/tracks.h"

namespace nvc::libav {
namespace {

constexpr Rational kMilliseconds{1, 1000};
constexpr std::size_t kMaxCueBytes = 1 << 16;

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
    AVSubtitle cue{};
    int found = 0;
    if (avcodec_decode_subtitle2(decoder_.get(), &cue, &found, make_packet(packet).get()) < 0 || found == 0)
      return;
    const Rational own_base = from_av(decoder_->pkt_timebase);
    // Captions are complete only in a later packet than the one that starts them.
    const bool captions = decoder_->codec_id == AV_CODEC_ID_EIA_608;
    TrackPacket converted{
        .timestamp = captions ? rescale_time(cue.pts, {1, AV_TIME_BASE}, kMilliseconds)
                              : rescale_time(packet.timestamp, own_base, kMilliseconds),
        .duration = captions ? cue.end_display_time : rescale_time(packet.duration, own_base, kMilliseconds)};
    cue.start_display_time = 0;
    const int size =
        cue.num_rects == 0 ? 0 : avcodec_encode_subtitle(encoder_.get(), buffer_.data(), kMaxCueBytes, &cue);
    avsubtitle_free(&cue);
    if (size <= 0) return;
    converted.bytes.assign(buffer_.begin(), buffer_.begin() + size);
    sink(std::move(converted));
  }

  // An empty packet brings out the last caption.
  void finish(const TrackSink& sink) override { push({}, sink); }

 private:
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
