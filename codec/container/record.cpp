#include "codec/container/record.h"

#include <fmt/core.h>

#include <algorithm>

#include "codec/common/checksums.h"
#include "nn/model_file.h"

namespace nvc::container {
namespace {

constexpr const char* kCutShort = "the stream is cut short";
constexpr std::int64_t kHeaderLeadBytes = kMagic.size() + 1;

// Keeps its first fault in place of throwing, since a search meets one at almost every byte.
class Framer {
 public:
  Framer(ByteWindow& window, std::int64_t start, std::int64_t lead_bytes = 0)
      : record{.start = start}, window_(window), next_(start + lead_bytes) {}

  void require(bool holds, const char* fault) {
    if (!holds && record.fault == nullptr) record.fault = fault;
  }

  std::uint8_t byte() {
    const auto bytes = window_.view(next_++, record.fault == nullptr ? 1 : 0);
    require(!bytes.empty(), kCutShort);
    return bytes.empty() ? 0 : bytes[0];
  }

  // A varint of up to 63 bits.
  std::int64_t number() {
    std::int64_t value = 0;
    for (int shift = 0; record.fault == nullptr; shift += 7) {
      const std::uint8_t next = byte();
      require((shift == 0 || next != 0) && (shift < 56 || next < 0x80), "a number is malformed");
      value |= std::int64_t{next & 0x7F} << shift;
      if (next < 0x80) break;
    }
    return value;
  }

  Record finish(std::size_t size, std::size_t limit, std::int64_t horizon = INT64_MAX) {
    require(size <= limit && next_ + static_cast<std::int64_t>(size) + 2 <= horizon,
            "a length is over the limit");
    if (record.fault != nullptr) return record;
    record.size = size;
    record.end = next_ + static_cast<std::int64_t>(size) + 2;
    const auto stored = window_.view(record.end - 2, 2);
    require(stored.size() == 2, kCutShort);
    if (record.fault == nullptr && kCompareChecksums)
      require(ByteReader(stored).u16() == window_.crc(record.start, record.end - 2),
              "the checksum does not match");
    return record;
  }

  Record record;

 private:
  ByteWindow& window_;
  std::int64_t next_;
};

std::size_t payload_limit(const Record& record, const FrameLayout& layout) {
  if (record.holds_frame()) return max_packet_bytes(layout);
  if (record.type == kEndRecord) return kMaxEndBytes;
  if (record.type == kModelRecord) return kMaxModelFileBytes;
  if (record.type == kFileRecord) return kMaxFileBytes + 2;
  return record.type == kTrackRecord ? kMaxTrackPacketBytes + 3 * kRunBytes : kMaxMetadataBytes;
}

Record header_record(ByteWindow& window, std::int64_t start, std::int64_t lead_bytes) {
  Framer framer(window, start, lead_bytes);
  return framer.finish(framer.number(), kMaxMetadataBytes);
}

bool starts_with_magic(ByteWindow& window) {
  const auto magic = window.view(0, kMagic.size());
  return std::equal(magic.begin(), magic.end(), kMagic.begin());
}

// A 16-bit checksum passes by chance in a search, so the payload must make sense too.
std::optional<StreamHeader> header_in(ByteWindow& window, const Record& record) {
  try {
    return record.fault == nullptr ? std::optional(parse_header(record.payload(window))) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<FoundHeader> find_copy(ByteWindow& window) {
  constexpr std::int64_t kReach = kMaxMetadataBytes + 2 * kMostCopyDistance;
  constexpr std::array kLead{kTypedRecord, kHeaderCopyRecord};
  for (std::int64_t at = 0; at < kReach;) {
    const auto bytes = window.view(at, kLeastCopyDistance);
    if (bytes.size() <= kLead.size()) break;
    const std::ptrdiff_t found =
        std::search(bytes.begin(), bytes.end(), kLead.begin(), kLead.end()) - bytes.begin();
    at += std::min(found, std::ssize(bytes) - 1);
    if (found == std::ssize(bytes)) continue;
    const Record copy = header_record(window, at++, kLead.size());
    if (auto header = header_in(window, copy)) {
      const std::int64_t end = copy.end - copy.start - std::ssize(kLead) + kHeaderLeadBytes;
      return FoundHeader{std::move(*header), kContainerVersion, {.type = kHeaderCopyRecord, .end = end}};
    }
  }
  return std::nullopt;
}

// Version 1 has no copy, but the CRC's Hamming distance of 4 corrects one bit.
std::optional<FoundHeader> repair(ByteWindow& window) {
  const auto start = window.view(0, 1024);
  std::vector<std::uint8_t> bytes(start.begin(), start.end());
  for (std::size_t bit = 0; bit < 8 * bytes.size() && bytes.size() > kHeaderLeadBytes; ++bit) {
    bytes[bit / 8] ^= 1 << bit % 8;
    const int version = bytes[kMagic.size()];
    if (std::equal(kMagic.begin(), kMagic.end(), bytes.begin()) && version >= 1 &&
        version <= kContainerVersion) {
      ByteWindow trial(memory_source(bytes));
      const Record record = header_record(trial, 0, kHeaderLeadBytes);
      if (auto header = header_in(trial, record))
        return FoundHeader{std::move(*header), version, {.type = kHeaderCopyRecord, .end = record.end}};
    }
    bytes[bit / 8] ^= 1 << bit % 8;
  }
  return std::nullopt;
}

}  // namespace

Record record_at(ByteWindow& window, std::int64_t start, const FrameLayout& layout, std::int64_t horizon) {
  Framer framer(window, start);
  Record& record = framer.record;
  std::int64_t size = framer.number();
  if (size == kTypedRecord && record.fault == nullptr) {
    record.type = framer.byte();
    record.hidden = record.type == kHiddenRecord;
    if (record.is_keyframe()) {
      for (const std::uint8_t byte : kSyncTail)
        framer.require(framer.byte() == byte, "the sync marker is broken");
      record.frame = framer.number();
      const std::int64_t hidden = record.type == kCutKeyframeRecord ? framer.number() : 0;
      record.hidden_before = hidden / 2;
      record.hidden = hidden % 2 != 0;
      framer.require(record.frame <= kMaxFrames && record.hidden_before <= record.frame,
                     "the frame number is out of range");
    }
    size = framer.number();
  }
  framer.require(size > 0 || !record.holds_frame(), "the packet is empty");
  return framer.finish(size, payload_limit(record, layout), horizon);
}

FoundHeader find_header(ByteWindow& window) {
  const auto lead = window.view(0, kHeaderLeadBytes);
  if (lead.empty()) throw Error(ErrorKind::kFailed, "the file is empty");
  const int version = lead.size() == kHeaderLeadBytes ? lead.back() : kContainerVersion;
  const bool is_known = version >= 1 && version <= kContainerVersion;
  const bool has_magic = starts_with_magic(window);
  const Record record =
      has_magic ? header_record(window, 0, kHeaderLeadBytes) : Record{.fault = "the signature is wrong"};
  if (record.fault == nullptr && is_known) return {parse_header(record.payload(window)), version, record};
  if (record.fault != nullptr) {
    std::optional<FoundHeader> found = find_copy(window);
    if (!found) found = repair(window);
    if (found) {
      found->record.fault = record.fault == kCutShort ? "its length is wrong" : record.fault;
      return std::move(*found);
    }
  }
  if (!has_magic) throw Error(ErrorKind::kFailed, "not an nvc stream");
  if (is_known) throw Error(ErrorKind::kDamaged, record.fault);
  throw Error(ErrorKind::kFailed,
              fmt::format("the stream has version {} and this nvc reads up to {}; update nvc", version,
                          kContainerVersion));
}

}  // namespace nvc::container
