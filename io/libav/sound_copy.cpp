// Neither container can hide the start of a packet in mid-stream, and MP4 can hide nothing there. So what
// should be hidden at a join becomes a debt of samples. Matroska pays it from the end of a packet, and MP4
// with a whole packet once it passes half of one.
extern "C" {
#include <libavcodec/vorbis_parser.h>
}

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "codec/container/trim.h"
#include "io/libav/sound_output.h"
#include "io/libav/tracks.h"

namespace nvc::libav {
namespace {

constexpr std::size_t kMaxPrerollPackets = 128;

class PcmCopy final : public SoundOutput {
 public:
  explicit PcmCopy(const Track& track) : SoundOutput(track, parameters_of(track)) {}

 private:
  void take(TrackPacket packet, const TrackSink& sink) override {
    const std::int64_t kept = packet.duration - packet.skip_start - packet.skip_end;
    if (kept <= 0) return;
    const std::int64_t sample_bytes = std::ssize(packet.bytes) / packet.duration;
    const auto first = packet.bytes.begin() + packet.skip_start * sample_bytes;
    sink({.timestamp = packet.timestamp + packet.skip_start,
          .duration = kept,
          .bytes = {first, first + kept * sample_bytes}});
  }
};

// A Vorbis packet decodes to a quarter of its block and a quarter of the one before, which a join changes.
class VorbisOverlap {
 public:
  explicit VorbisOverlap(const AVCodecParameters& coded) {
    constexpr std::size_t kBlockSizesAt = 28;  // in the identification header
    const std::string_view setup(reinterpret_cast<const char*>(coded.extradata), coded.extradata_size);
    const std::size_t header = setup.find("\1vorbis");
    if (coded.codec_id != AV_CODEC_ID_VORBIS || header == std::string::npos ||
        header + kBlockSizesAt >= setup.size())
      return;
    short_ = (1 << (coded.extradata[header + kBlockSizesAt] & 15)) / 4;
    long_ = (1 << (coded.extradata[header + kBlockSizesAt] >> 4)) / 4;
    parser_.reset(av_vorbis_parse_init(coded.extradata, coded.extradata_size),
                  [](AVVorbisParseContext* parser) { av_vorbis_parse_free(&parser); });
  }

  // By how many samples the packet is longer than its duration, if it is decoded next.
  std::int64_t surplus(const TrackPacket& packet) {
    if (!parser_ || long_ <= short_) return 0;
    // The parser gives only lengths. That of a packet that follows itself tells its block.
    const auto length = [&] {
      return av_vorbis_parse_frame(parser_.get(), packet.bytes.data(), static_cast<int>(packet.bytes.size()));
    };
    length();
    const int own = length() > 2 * short_ ? long_ : short_;
    const int before = std::exchange(before_, own);
    // Durations may be rounded to milliseconds.
    const int step = long_ - short_;
    return before == 0 ? 0 : std::llround(static_cast<double>(before + own - packet.duration) / step) * step;
  }

 private:
  std::shared_ptr<AVVorbisParseContext> parser_;
  int short_ = 0;  // these are quarters of blocks
  int long_ = 0;
  int before_ = 0;
};

class PacketCopy final : public SoundOutput {
 public:
  PacketCopy(const Track& track, bool mp4)
      : SoundOutput(track, parameters_of(track)),
        mp4_(mp4),
        preroll_samples_(preroll_of(track, time_base())) {}

  void finish(const TrackSink& sink) override {
    if (!held_) return;
    held_->skip_end = std::max<std::int64_t>(held_->skip_end, std::min(shortfall_, held_->duration));
    // MP4's edit list ends with the last packet's duration.
    if (mp4_)
      held_->duration = std::max<std::int64_t>(held_->duration - std::exchange(held_->skip_end, 0), 1);
    sink(*std::exchange(held_, std::nullopt));
  }

 private:
  void take(TrackPacket packet, const TrackSink& sink) override {
    const bool silent = packet.duration > 0 && packet.skip_start == packet.duration;
    if (silent && held_) {
      at_join_ = true;
    } else if (silent) {
      if (preroll_.size() == kMaxPrerollPackets) preroll_.pop_front();
      preroll_.push_back(std::move(packet));
    } else {
      held_ ? release(packet, sink) : lead_in(packet.timestamp + packet.skip_start, sink);
      if (held_ || !mp4_) packet.skip_start = 0;
      held_ = std::move(packet);
    }
  }

  // The decoder needs a little of what is not played. In Matroska it delays the video, so it is kept short.
  void lead_in(std::int64_t start, const TrackSink& sink) {
    if (preroll_samples_ == 0) return;
    std::int64_t delay = codec_delay_in_matroska(*source_);
    for (TrackPacket& packet : std::exchange(preroll_, {})) {
      const std::int64_t distance = start - packet.timestamp - packet.duration;
      if (mp4_ ? distance >= preroll_samples_
               : distance >= std::max<std::int64_t>(packet.duration, source_->seek_preroll))
        continue;
      packet.skip_start = mp4_ ? start - packet.timestamp : 0;
      packet.skip_end = mp4_ ? 0 : std::max<std::int64_t>(packet.duration - delay, 0);
      delay = std::max<std::int64_t>(delay - packet.duration, 0);
      sink(std::move(packet));
    }
  }

  void release(const TrackPacket& next, const TrackSink& sink) {
    TrackPacket& packet = *held_;
    const std::int64_t stated = std::int64_t{packet.skip_end} + next.skip_start;
    if (std::exchange(at_join_, false) || stated > 0) {
      std::int64_t overlap = packet.timestamp + packet.duration - next.timestamp;
      if (std::abs(overlap - stated) <= 2 * rounding_) overlap = stated;
      // A pause swallows the debt.
      debt_ = overlap < 0 ? 0 : debt_ + std::min(overlap, packet.duration + next.duration);
      if (!mp4_) debt_ = std::max<std::int64_t>(debt_, packet.skip_end);
    }
    if (debt_ > 0 && (mp4_ ? 2 * debt_ > packet.duration : debt_ >= packet.duration)) {
      debt_ -= packet.duration;
      return;
    }
    debt_ += vorbis_.surplus(packet);
    packet.skip_end = mp4_ || debt_ < 0 ? 0 : std::exchange(debt_, 0);
    sink(std::move(packet));
  }

  bool mp4_;
  std::int64_t preroll_samples_;
  VorbisOverlap vorbis_{*source_};
  std::deque<TrackPacket> preroll_;
  std::optional<TrackPacket> held_;  // until the next shows what overlaps it
  bool at_join_ = false;
  std::int64_t debt_ = 0;
};

}  // namespace

SoundOutput::SoundOutput(const Track& track, Owned<AVCodecParameters> coded)
    : TrackOutput(std::move(coded), {1, track.sample_rate}),
      source_(parameters_of(track)),
      rounding_(rescale_time(1, track.time_base, time_base())),
      source_base_(track.time_base) {}

void SoundOutput::push(TrackPacket packet, const TrackSink& sink) {
  if (packet.bytes.empty()) return;
  const std::int64_t stated =
      std::clamp<std::int64_t>(rescale_time(packet.duration, source_base_, time_base()), 0, INT32_MAX);
  packet.timestamp = rescale_time(packet.timestamp, source_base_, time_base());
  packet.duration = packet_samples(*source_, packet.bytes.size(), stated);
  // MP4 hides the padding at a track's end by a short duration.
  shortfall_ = stated > 0 && stated + rounding_ < packet.duration ? packet.duration - stated : 0;
  if (packet.skip_end == packet.duration) packet.skip_start = std::max(packet.skip_start, packet.skip_end);
  // A skip may reach into later packets.
  if (packet.skip_start > 0) hidden_until_ = std::max(hidden_until_, packet.timestamp + packet.skip_start);
  std::int64_t hidden = hidden_until_ - packet.timestamp;
  if (packet.skip_start == 0 && hidden <= rounding_) hidden = 0;
  packet.skip_start = std::min(hidden, packet.duration);
  packet.skip_end = std::min<std::int64_t>(packet.skip_end, packet.duration - packet.skip_start);
  take(std::move(packet), sink);
}

std::unique_ptr<TrackOutput> open_sound_copy(const Track& track, bool mp4) {
  if (track.sample_rate <= 0) return nullptr;
  const AVCodecID codec = parameters_of(track)->codec_id;
  if (track.codec.starts_with("pcm_") && !track.codec.ends_with("planar") &&
      av_get_exact_bits_per_sample(codec) > 0)
    return std::make_unique<PcmCopy>(track);
  return std::make_unique<PacketCopy>(track, mp4);
}

}  // namespace nvc::libav
