// The .nvc file: a header, framed packets and an end record. docs/container.md gives the bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "codec/packet.h"

namespace nvc {

constexpr int kContainerVersion = 1;

using ByteSink = std::function<void(std::span<const std::uint8_t>)>;
// Fills the span and returns its size; less only at the end of the input.
using ByteSource = std::function<std::size_t(std::span<std::uint8_t>)>;

struct StreamHeader {
  std::uint64_t model_hash = 0;
  VideoFormat format;
  bool operator==(const StreamHeader&) const = default;
};

struct KeyframeEntry {
  std::int64_t frame = 0;   // in display order
  std::int64_t offset = 0;  // of its sync marker, from the start of the stream
  bool operator==(const KeyframeEntry&) const = default;
};

struct StreamEnd {
  std::int64_t frames = 0;
  std::int64_t last_duration = 0;  // in VideoFormat::time_base
  // Every keyframe, or evenly spaced ones if there are thousands.
  std::vector<KeyframeEntry> index;
  bool operator==(const StreamEnd&) const = default;
};

[[nodiscard]] std::size_t max_packet_bytes(const FrameLayout& layout);

// The bytes must outlive the source.
[[nodiscard]] ByteSource memory_source(std::span<const std::uint8_t> bytes);

// The end record always lies within this many bytes of the end.
constexpr std::size_t kStreamTailBytes = 0xFFFF + 7;
// Nothing unless `tail`, the last bytes of a stream, finishes with an intact end record.
[[nodiscard]] std::optional<StreamEnd> find_stream_end(std::span<const std::uint8_t> tail);

// Never seeks, and hands each packet to the sink in one call before write() returns.
class ContainerWriter {
 public:
  ContainerWriter(ByteSink sink, const StreamHeader& header);

  // One packet for each frame, in coding order. The first is a keyframe.
  void write(const Packet& packet);
  void finish(std::int64_t last_duration);

  [[nodiscard]] std::int64_t frames_written() const { return end_.frames; }
  [[nodiscard]] std::int64_t bytes_written() const { return offset_; }

 private:
  void emit(std::span<const std::uint8_t> bytes);
  void index_keyframe();

  ByteSink sink_;
  std::size_t packet_limit_;
  std::int64_t offset_ = 0;
  std::int64_t keyframes_ = 0;
  std::int64_t index_stride_ = 1;
  StreamEnd end_;
};

// Never seeks or reads ahead. Damage throws ErrorKind::kDamaged, and a file of another kind or a later
// version kFailed; the reader is of no use after either.
class ContainerReader {
 public:
  explicit ContainerReader(ByteSource source);

  [[nodiscard]] const StreamHeader& header() const { return header_; }
  // Nothing once the end record has been read and nothing follows it.
  [[nodiscard]] std::optional<Packet> read();
  // Set once the end record has been read.
  [[nodiscard]] const std::optional<StreamEnd>& end() const { return end_; }
  [[nodiscard]] std::int64_t bytes_read() const { return offset_; }

 private:
  void read_header();
  std::optional<Packet> read_record();
  Packet read_keyframe();
  void read_end();
  std::vector<std::uint8_t> read_payload(std::uint64_t size, std::size_t limit);
  std::size_t read_some(std::span<std::uint8_t> bytes);
  void read_exactly(std::span<std::uint8_t> bytes);
  std::uint8_t read_byte();
  std::uint64_t read_varint();

  ByteSource source_;
  StreamHeader header_;
  std::optional<StreamEnd> end_;
  std::int64_t offset_ = 0;
  std::int64_t frames_ = 0;
  std::uint16_t crc_ = 0;  // of the current record so far
};

}  // namespace nvc
