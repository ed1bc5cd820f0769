#include <fmt/core.h>

#include <algorithm>

#include "codec/container_layout.h"
#include "entropy/bytes.h"

namespace nvc {
namespace {

constexpr std::size_t kReadStep = std::size_t{1} << 20;

[[noreturn]] void damaged(const std::string& cause) { throw Error(ErrorKind::kDamaged, cause); }

}  // namespace

ByteSource memory_source(std::span<const std::uint8_t> bytes) {
  return [rest = ByteReader(bytes)](std::span<std::uint8_t> to) mutable {
    const auto taken = rest.take(std::min(to.size(), rest.remaining()));
    std::copy(taken.begin(), taken.end(), to.begin());
    return taken.size();
  };
}

std::optional<StreamEnd> find_stream_end(std::span<const std::uint8_t> tail) {
  // The payload's last field is its own size, and the checksum follows it.
  if (tail.size() < 4) return std::nullopt;
  const std::size_t size = ByteReader(tail.last(4)).u16();
  if (size + 2 > tail.size()) return std::nullopt;
  const auto payload = tail.last(size + 2).first(size);
  const std::vector<std::uint8_t> record = container::make_record(container::kEndLead, payload);
  if (record.size() > tail.size() || !std::equal(record.rbegin(), record.rend(), tail.rbegin()))
    return std::nullopt;
  try {
    return container::parse_end(payload);
  } catch (const Error&) {
    return std::nullopt;
  }
}

ContainerReader::ContainerReader(ByteSource source) : source_(std::move(source)) {
  try {
    read_header();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    damaged(fmt::format("damaged header: {}", error.what()));
  }
}

std::optional<Packet> ContainerReader::read() {
  while (!end_) {
    const std::int64_t start = offset_;
    try {
      if (std::optional<Packet> packet = read_record()) {
        ++frames_;
        return packet;
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDamaged) throw;
      damaged(fmt::format("damaged at packet {} (byte {}): {}", frames_, start, error.what()));
    }
  }
  std::array<std::uint8_t, 1> extra{};
  if (source_(extra) > 0) damaged(fmt::format("other data follows the stream's end at byte {}", offset_));
  return std::nullopt;
}

void ContainerReader::read_header() {
  crc_ = container::kCrcStart;
  std::array<std::uint8_t, container::kMagic.size()> magic{};
  const std::size_t size = read_some(magic);
  if (size == 0) throw Error(ErrorKind::kFailed, "the file is empty");
  if (!std::equal(magic.begin(), magic.begin() + size, container::kMagic.begin()))
    throw Error(ErrorKind::kFailed, "not an nvc stream");
  if (const int version = read_byte(); version != kContainerVersion) {
    throw Error(ErrorKind::kFailed, fmt::format("the stream has version {} and this nvc reads {}; update nvc",
                                                version, kContainerVersion));
  }
  header_ = container::parse_header(read_payload(read_varint(), container::kMaxHeaderBytes));
}

std::optional<Packet> ContainerReader::read_record() {
  crc_ = container::kCrcStart;
  if (const std::uint64_t size = read_varint(); size != container::kTypedRecord) {
    if (frames_ == 0) damaged("the first packet is not a keyframe");
    return Packet{read_payload(size, max_packet_bytes(header_.format.layout))};
  }
  const std::uint8_t type = read_byte();
  if (type == container::kKeyframeRecord) return read_keyframe();
  if (type == container::kEndRecord) {
    read_end();
    return std::nullopt;
  }
  // The checksum comes first: it tells a record of a later version from damage.
  read_payload(read_varint(), container::kMaxSkippedBytes);
  if (type < container::kFirstSkippableRecord)
    throw Error(ErrorKind::kFailed, fmt::format("record type {} needs a newer nvc", type));
  return std::nullopt;
}

Packet ContainerReader::read_keyframe() {
  if (read_byte() != container::kSyncMarker[2] || read_byte() != container::kSyncMarker[3])
    damaged("the sync marker is broken");
  const std::uint64_t frame = read_varint();
  Packet packet{read_payload(read_varint(), max_packet_bytes(header_.format.layout)), true};
  if (packet.bytes.empty()) damaged("the packet is empty");
  if (std::cmp_not_equal(frame, frames_))
    damaged(fmt::format("this keyframe is frame {}, so packets are missing or repeated", frame));
  return packet;
}

void ContainerReader::read_end() {
  StreamEnd end = container::parse_end(read_payload(read_varint(), container::kMaxEndBytes));
  if (end.frames != frames_) damaged(fmt::format("the stream should have {} frames", end.frames));
  end_ = std::move(end);
}

// Reads the checksum too.
std::vector<std::uint8_t> ContainerReader::read_payload(std::uint64_t size, std::size_t limit) {
  if (size > limit) damaged(fmt::format("a length of {} bytes is over the limit of {}", size, limit));
  // It grows with the bytes that are really there, so a false length costs no memory.
  std::vector<std::uint8_t> payload;
  while (payload.size() < size) {
    const std::size_t step = std::min<std::size_t>(size - payload.size(), kReadStep);
    payload.resize(payload.size() + step);
    read_exactly(std::span(payload).last(step));
  }
  const std::uint16_t expected = crc_;
  std::array<std::uint8_t, 2> stored{};
  read_exactly(stored);
  if (ByteReader(stored).u16() != expected) damaged("the checksum does not match");
  return payload;
}

std::size_t ContainerReader::read_some(std::span<std::uint8_t> bytes) {
  const std::span<const std::uint8_t> filled = bytes.first(source_(bytes));
  crc_ = container::crc16(filled, crc_);
  offset_ += std::ssize(filled);
  return filled.size();
}

void ContainerReader::read_exactly(std::span<std::uint8_t> bytes) {
  if (read_some(bytes) < bytes.size()) damaged("the stream is cut short");
}

std::uint8_t ContainerReader::read_byte() {
  std::array<std::uint8_t, 1> byte{};
  read_exactly(byte);
  return byte[0];
}

std::uint64_t ContainerReader::read_varint() {
  return parse_varint([this] { return read_byte(); });
}

}  // namespace nvc
