// The bytes of audio tracks and their packets.
#include <limits>

#include "codec/container/container_layout.h"
#include "entropy/bytes.h"

namespace nvc::container {
namespace {

constexpr std::array kTrackNumbers{&Track::sample_rate,     &Track::channels,      &Track::bits_per_sample,
                                   &Track::block_bytes,     &Track::frame_samples, &Track::delay_samples,
                                   &Track::preroll_samples, &Track::bit_rate};
constexpr std::array kTrackTexts{&Track::codec, &Track::language, &Track::title};

// In the low bits of a packet's size.
constexpr std::uint64_t kHasTiming = 1;
constexpr std::uint64_t kHasSkips = 2;
constexpr int kFlagBits = 2;

// A packet that follows the one before without a gap, and is as long, needs no timing of its own.
struct Timing {
  std::int64_t timestamp = 0;
  std::int64_t duration = 0;
};

std::int32_t read_int32(ByteReader& in) {
  return static_cast<std::int32_t>(in.varint_up_to(std::numeric_limits<std::int32_t>::max()));
}

bool is_in_range(std::int64_t time) { return time >= -kMaxTime && time <= kMaxTime; }

void write_packet(ByteWriter& out, const TrackPacket& packet, Timing& expected) {
  if (packet.bytes.empty() || packet.bytes.size() > kMaxTrackPacketBytes || !is_in_range(packet.timestamp) ||
      packet.duration < 0 || packet.duration > kMaxTime)
    throw Error(ErrorKind::kUsage, "an audio packet's size or time is out of range");
  const bool timing = packet.timestamp != expected.timestamp || packet.duration != expected.duration;
  const bool skips = packet.skip_start != 0 || packet.skip_end != 0;
  out.varint(packet.bytes.size() << kFlagBits | (timing ? kHasTiming : 0) | (skips ? kHasSkips : 0));
  if (timing) {
    out.signed_varint(packet.timestamp - expected.timestamp);
    out.varint(packet.duration);
  }
  if (skips) {
    out.varint(packet.skip_start);
    out.varint(packet.skip_end);
  }
  out.append(packet.bytes);
  expected = {packet.timestamp + packet.duration, packet.duration};
}

TrackPacket read_packet(ByteReader& in, std::size_t track, Timing& expected) {
  const std::uint64_t sized = in.varint();
  TrackPacket packet{track, expected.timestamp, expected.duration};
  if ((sized & kHasTiming) != 0) {
    packet.timestamp += std::clamp(in.signed_varint(), -4 * kMaxTime, 4 * kMaxTime);
    packet.duration = static_cast<std::int64_t>(in.varint_up_to(kMaxTime));
  }
  if ((sized & kHasSkips) != 0) {
    packet.skip_start = in.varint_up_to(UINT32_MAX);
    packet.skip_end = in.varint_up_to(UINT32_MAX);
  }
  const auto bytes = in.take(sized >> kFlagBits);
  if (bytes.empty() || bytes.size() > kMaxTrackPacketBytes || !is_in_range(packet.timestamp))
    throw Error(ErrorKind::kDamaged, "an audio packet's size or time is out of range");
  packet.bytes.assign(bytes.begin(), bytes.end());
  expected = {packet.timestamp + packet.duration, packet.duration};
  return packet;
}

}  // namespace

std::vector<std::uint8_t> pack_audio_track(const Track& track) {
  ByteWriter out;
  for (const auto field : kTrackTexts) {
    const std::string& text = track.*field;
    out.varint(text.size());
    out.append({reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
  }
  out.varint(track.time_base.num);
  out.varint(track.time_base.den);
  for (const auto field : kTrackNumbers) out.varint(std::max(0, track.*field));
  out.varint(track.channel_mask);
  out.u8(track.is_default ? 1 : 0);
  out.varint(track.setup.size());
  out.append(track.setup);
  return out.release();
}

Track parse_audio_track(std::span<const std::uint8_t> chunk) {
  ByteReader in(chunk);
  Track track;
  for (const auto field : kTrackTexts) {
    const auto text = in.take(in.varint());
    (track.*field).assign(text.begin(), text.end());
  }
  track.time_base = {read_int32(in), read_int32(in)};
  for (const auto field : kTrackNumbers) track.*field = read_int32(in);
  track.channel_mask = in.varint();
  track.is_default = (in.u8() & 1) != 0;
  const auto setup = in.take(in.varint());
  track.setup.assign(setup.begin(), setup.end());
  return track;
}

std::vector<std::vector<std::uint8_t>> pack_audio(const std::vector<TrackPacket>& packets,
                                                  std::size_t tracks) {
  // Damage costs a whole record, so they stay small.
  constexpr std::size_t kFullRecordBytes = 1 << 16;
  std::vector<std::vector<std::uint8_t>> payloads;
  std::vector<std::pair<ByteWriter, Timing>> open(tracks);
  for (const TrackPacket& packet : packets) {
    if (packet.track >= tracks) throw Error(ErrorKind::kUsage, "an audio packet has no track");
    auto& [out, expected] = open[packet.track];
    if (out.size() == 0) {
      out.varint(packet.track);
      expected = {};
    }
    write_packet(out, packet, expected);
    if (out.size() >= kFullRecordBytes) payloads.push_back(out.release());
  }
  for (auto& rest : open) {
    if (rest.first.size() > 0) payloads.push_back(rest.first.release());
  }
  return payloads;
}

std::vector<TrackPacket> parse_audio(std::span<const std::uint8_t> payload, std::size_t tracks) {
  ByteReader in(payload);
  const std::uint64_t track = in.varint();
  if (track >= tracks) throw Error(ErrorKind::kDamaged, "an audio packet has no track");
  std::vector<TrackPacket> packets;
  for (Timing expected; in.remaining() > 0;) packets.push_back(read_packet(in, track, expected));
  return packets;
}

}  // namespace nvc::container
