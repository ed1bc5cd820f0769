#include "codec/container/stream_joiner.h"

#include <fmt/core.h>

#include "codec/decoder/decoder.h"
#include "codec/syntax/packet_syntax.h"
#include "kernels/runtime/error.h"

namespace nvc {
namespace {

// Only a keyframe's timestamp is absolute.
Packet with_timestamp(const Packet& keyframe, std::int64_t timestamp) {
  CodedFrame frame = parse_packet(keyframe);
  frame.header.timestamp_offset = timestamp;
  return write_packet(frame);
}

std::int64_t checked_time(std::int64_t time) {
  if (time < -kMaxTime || time > kMaxTime) throw Error(ErrorKind::kFailed, "its times are too large to join");
  return time;
}

std::string describe(const VideoFormat& format) {
  return fmt::format("{}x{} {}-bit at {}/{} fps with time base {}/{}", format.layout.width,
                     format.layout.height, format.layout.bit_depth, format.frame_rate.num,
                     format.frame_rate.den, format.time_base.num, format.time_base.den);
}

// The packets of one can follow those of the other.
bool decode_alike(const Track& a, const Track& b) {
  const auto essence = [](const Track& track) {
    return std::tie(track.codec, track.time_base, track.sample_rate, track.channels, track.block_bytes,
                    track.setup);
  };
  return essence(a) == essence(b);
}

}  // namespace

StreamJoiner::StreamJoiner(ByteSink sink, const StreamHeader& header,
                           std::span<const std::uint8_t> model_file)
    : header_(header),
      writer_(std::move(sink), header, model_file),
      audio_ends_(header.audio.size(), -kMaxTime) {}

void StreamJoiner::check_fit(const StreamHeader& other) const {
  std::string misfit;
  if (other.model_hash != header_.model_hash) {
    misfit = fmt::format("its model is {:016x}, not {:016x}", other.model_hash, header_.model_hash);
  } else if (describe(other.format) != describe(header_.format)) {
    misfit = fmt::format("it is {}, not {}", describe(other.format), describe(header_.format));
  } else if (other.format != header_.format) {
    misfit = "its aspect ratio, rotation, field order or colour tags differ";
  } else if (!std::equal(other.audio.begin(), other.audio.end(), header_.audio.begin(), header_.audio.end(),
                         decode_alike)) {
    misfit = "its audio tracks differ";
  }
  if (!misfit.empty()) throw Error(ErrorKind::kFailed, "cannot follow the first stream: " + misfit);
}

void StreamJoiner::append(ContainerReader& stream) {
  check_fit(stream.header());
  const VideoFormat& format = header_.format;
  const auto inspect = make_packet_inspector(format);
  audio_seams_ = audio_ends_;
  // Shared, since the reader keeps its sink after an error.
  const auto audio = std::make_shared<std::vector<TrackPacket>>();
  stream.set_audio_sink([audio](TrackPacket packet) { audio->push_back(std::move(packet)); });

  std::optional<std::int64_t> shift;
  std::int64_t last_time = -kMaxTime;
  while (const auto packet = stream.read()) {
    const std::int64_t time = checked_time(inspect(*packet).timestamp);
    if (!shift) shift = end_time_.value_or(time) - time;
    copy_audio(*shift, std::exchange(*audio, {}));
    writer_.write(packet->keyframe ? with_timestamp(*packet, time + *shift) : *packet);
    last_time = std::max(last_time, time + *shift);
  }
  if (!shift || !stream.end()) return;
  copy_audio(*shift, std::exchange(*audio, {}));
  last_duration_ = checked_time(stream.end()->last_duration);
  const std::int64_t period =
      rescale_time(1, {format.frame_rate.den, format.frame_rate.num}, format.time_base);
  end_time_ =
      checked_time(last_time + (last_duration_ > 0 ? last_duration_ : std::max<std::int64_t>(period, 1)));
}

void StreamJoiner::copy_audio(std::int64_t shift, std::vector<TrackPacket> packets) {
  for (TrackPacket& packet : packets) shift_packet(packet, header_.audio, shift, header_.format.time_base);
  // Such as an encoder's priming, or what follows audio that outlasted its video.
  std::erase_if(packets, [&](const TrackPacket& packet) {
    return packet.timestamp + packet.duration / 2 < audio_seams_[packet.track];
  });
  for (const TrackPacket& packet : packets) audio_ends_[packet.track] = packet.timestamp + packet.duration;
  writer_.write_audio(packets);
}

}  // namespace nvc
