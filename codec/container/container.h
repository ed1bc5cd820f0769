// The .nvc file: a header, framed packets and an end record. docs/container.md gives the bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "codec/common/packet.h"
#include "codec/common/track.h"
#include "codec/container/container_input.h"

namespace nvc {

constexpr int kContainerVersion = 1;

using ByteSink = std::function<void(std::span<const std::uint8_t>)>;

struct StreamHeader {
  std::uint64_t model_hash = 0;
  VideoFormat format;
  std::vector<Track> audio;
  bool has_model = false;  // the model's file follows the header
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

  // The last listed keyframe that is not after this frame.
  [[nodiscard]] std::optional<KeyframeEntry> keyframe_for(std::int64_t frame) const;
  bool operator==(const StreamEnd&) const = default;
};

[[nodiscard]] std::size_t max_packet_bytes(const FrameLayout& layout);

// The end record always lies within this many bytes of the end.
constexpr std::size_t kStreamTailBytes = 0xFFFF + 7;
// Nothing unless `tail`, the last bytes of a stream, finishes with an intact end record.
[[nodiscard]] std::optional<StreamEnd> find_stream_end(std::span<const std::uint8_t> tail);

// Never seeks, and hands each packet to the sink in one call before write() returns.
class ContainerWriter {
 public:
  // A model's file, if one is given, goes into the stream. That alone decides `has_model`.
  ContainerWriter(ByteSink sink, StreamHeader header, std::span<const std::uint8_t> model_file = {});

  // One packet for each frame, in coding order. The first is a keyframe.
  void write(const Packet& packet);
  // Each track's packets are in order.
  void write_audio(const std::vector<TrackPacket>& packets);
  void finish(std::int64_t last_duration);

  [[nodiscard]] std::int64_t frames_written() const { return end_.frames; }
  [[nodiscard]] std::int64_t bytes_written() const { return offset_; }

 private:
  void emit(std::span<const std::uint8_t> bytes);
  void index_keyframe();

  ByteSink sink_;
  std::size_t packet_limit_;
  std::size_t audio_tracks_;
  std::int64_t offset_ = 0;
  std::int64_t keyframes_ = 0;
  std::int64_t index_stride_ = 1;
  StreamEnd end_;
};

// Never seeks, and reads ahead only after damage. A file of another kind or a later version throws
// ErrorKind::kFailed, and a damaged header kDamaged.
class ContainerReader {
 public:
  explicit ContainerReader(ByteSource source);

  [[nodiscard]] const StreamHeader& header() const { return header_; }
  // The embedded model's file, once. Empty if there is none, or if it is damaged, which read() then reports.
  [[nodiscard]] std::vector<std::uint8_t> take_model() { return std::move(model_); }
  // read() gives it the audio that it passes.
  void set_audio_sink(TrackSink sink) { on_audio_ = std::move(sink); }

  // Nothing at the end. Damage throws ErrorKind::kDamaged; the next call goes on with the next packet
  // that can be trusted, which is a keyframe unless only audio or the model was lost.
  [[nodiscard]] std::optional<Packet> read();
  // How many packets stand before the next one, lost ones included.
  [[nodiscard]] std::int64_t frames_passed() const { return frames_; }
  // The source has been moved to this keyframe's offset.
  void restart_at(const KeyframeEntry& keyframe);

  // Set once the end record has been read.
  [[nodiscard]] const std::optional<StreamEnd>& end() const { return end_; }
  [[nodiscard]] std::int64_t bytes_read() const { return input_.position(); }

 private:
  enum class State {
    kInStep,
    kDoubtful,  // the last record failed its checksum, but held no video and may have had the right length
    kSearching,
    kFinished
  };
  struct Record {
    std::optional<std::uint8_t> type;  // none for a plain packet
    std::int64_t frame = 0;            // of a keyframe
    std::span<const std::uint8_t> payload;
    bool intact = false;
  };

  void read_header();
  void read_model();
  std::optional<Packet> read_next();
  std::optional<Packet> search();
  std::optional<Packet> try_resuming();
  std::optional<Packet> accept(const Record& record);
  Record read_record();
  Record read_payload(Record record, std::int64_t start, std::uint64_t size, std::size_t limit);
  std::uint64_t read_varint();

  RewindableInput input_;
  StreamHeader header_;
  std::vector<std::uint8_t> model_;
  std::string model_damage_;
  TrackSink on_audio_;
  std::optional<StreamEnd> end_;
  State state_ = State::kInStep;
  std::int64_t frames_ = 0;
  std::int64_t last_keyframe_ = -1;
  std::int64_t bytes_tried_ = 0;  // as part of what turned out to be no record
};

}  // namespace nvc
