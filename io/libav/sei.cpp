#include "io/libav/sei.h"

#include <algorithm>

namespace nvc::libav {
namespace {

using Bytes = std::vector<std::uint8_t>;

// The types of SEI message for user data: registered by ITU-T T.35, or marked with a UUID.
constexpr std::uint8_t kRegistered = 4;
constexpr std::uint8_t kUnregistered = 5;
constexpr std::size_t kUuidBytes = 16;
constexpr std::size_t kCaptionBytes = 3;
constexpr std::size_t kMaxCaptions = 31;

Bytes joined(Bytes head, std::span<const std::uint8_t> tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

// ATSC A/53 part 4.
std::vector<Bytes> caption_messages(std::span<const std::uint8_t> captions) {
  std::vector<Bytes> messages;
  while (const std::size_t count = std::min(captions.size() / kCaptionBytes, kMaxCaptions)) {
    const Bytes head{0xB5, 0, 0x31, 'G', 'A', '9', '4', 3, static_cast<std::uint8_t>(0x40 | count), 0xFF};
    messages.push_back(joined(head, captions.first(count * kCaptionBytes)));
    messages.back().push_back(0xFF);
    captions = captions.subspan(count * kCaptionBytes);
  }
  return messages;
}

std::vector<Bytes> messages_of(const SideData& entry) {
  if (entry.type == "a53_cc") return caption_messages(entry.bytes);
  if (entry.type == "hdr10_plus") return {joined({0xB5, 0, 0x3C, 0, 1, 4}, entry.bytes)};
  if (entry.type == "afd" && entry.bytes.size() == 1)
    return {{0xB5, 0, 0x31, 'D', 'T', 'G', '1', 0x41, static_cast<std::uint8_t>(0xF0 | entry.bytes[0])}};
  if (entry.type == "sei_unregistered" && entry.bytes.size() >= kUuidBytes) return {entry.bytes};
  return {};
}

Bytes sei_unit(bool hevc, std::uint8_t type, const Bytes& message) {
  Bytes body(1 + message.size() / 255, 0xFF);
  body[0] = type;
  body.push_back(message.size() % 255);
  body = joined(std::move(body), message);
  body.push_back(0x80);
  Bytes unit = hevc ? Bytes{0, 0, 1, 39 << 1, 1} : Bytes{0, 0, 1, 6};
  for (const std::uint8_t byte : body) {
    // Emulation prevention: nothing inside may look like a start code.
    if (byte <= 3 && unit.back() == 0 && unit[unit.size() - 2] == 0) unit.push_back(3);
    unit.push_back(byte);
  }
  return unit;
}

Bytes::iterator first_slice(Bytes& packet, bool hevc) {
  for (auto at = packet.begin(); packet.end() - at > 3; ++at) {
    if (at[0] == 0 && at[1] == 0 && at[2] == 1 && (hevc ? at[3] >> 1 < 32 : (at[3] & 31) <= 5)) return at;
  }
  return packet.begin();
}

}  // namespace

bool embed_side_data(Bytes& packet, AVCodecID codec, const SideData& entry) {
  const bool hevc = codec == AV_CODEC_ID_HEVC;
  if (!hevc && codec != AV_CODEC_ID_H264) return false;
  if (hevc && entry.type == "dovi_rpu") {
    // A unit of its own after the slices, which libav gives with its emulation prevention.
    packet = joined(std::move(packet), joined({0, 0, 1, 62 << 1, 1}, entry.bytes));
    return true;
  }
  const std::vector<Bytes> messages = messages_of(entry);
  for (const Bytes& message : messages) {
    const Bytes unit =
        sei_unit(hevc, entry.type == "sei_unregistered" ? kUnregistered : kRegistered, message);
    packet.insert(first_slice(packet, hevc), unit.begin(), unit.end());
  }
  return !messages.empty();
}

}  // namespace nvc::libav
