// The .nvc file: a header, framed packets and an end record. docs/container.md gives the bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codec/common/packet.h"
#include "codec/common/track.h"
#include "codec/container/byte_window.h"

namespace nvc {

namespace container {
struct Record;
}  // namespace container

constexpr int kContainerVersion = 2;

using ByteSink = std::function<void(std::span<const std::uint8_t>)>;

struct StreamHeader {
  std::uint64_t model_hash = 0;
  VideoFormat format;
  Metadata metadata;
  bool has_model = false;  // the model's file follows the header
  bool operator==(const StreamHeader&) const = default;
};

// A frame's packet, with what the container knows of it.
struct StreamPacket : Packet {
  bool hidden = false;             // decoded, but not shown
  std::int64_t number = 0;         // of packets before it; after damage, a guess until the next keyframe
  std::int64_t hidden_before = 0;  // of those
};

struct KeyframeEntry {
  std::int64_t frame = 0;   // in display order, hidden frames included
  std::int64_t offset = 0;  // of its sync marker, from the start of the stream
  std::int64_t hidden_before = 0;
  bool operator==(const KeyframeEntry&) const = default;
};

// How far the other tracks' packets lie from their frames in the file.
struct Interleaving {
  std::int64_t lead_frames = 0;  // all that plays from a keyframe on follows a keyframe this far before it
  std::int64_t lag = 0;          // no packet follows a frame that is more than this later, in the time base
  bool operator==(const Interleaving&) const = default;
};

struct StreamEnd {
  std::int64_t frames = 0;         // hidden ones included
  std::int64_t last_duration = 0;  // in VideoFormat::time_base
  // Every keyframe, or evenly spaced ones if there are thousands.
  std::vector<KeyframeEntry> index;
  std::int64_t hidden = 0;
  std::optional<Interleaving> interleaving;

  [[nodiscard]] std::int64_t shown_frames() const { return frames - hidden; }
  bool operator==(const StreamEnd&) const = default;
};

[[nodiscard]] std::size_t max_packet_bytes(const FrameLayout& layout);

// Nothing unless `tail`, the last bytes of a stream, finishes with an intact end record.
[[nodiscard]] std::optional<StreamEnd> find_stream_end(std::span<const std::uint8_t> tail);

// Never seeks, and hands each packet to the sink in one call before write() returns.
class ContainerWriter {
 public:
  // A model's file, if one is given, goes into the stream. That alone decides `has_model`.
  ContainerWriter(ByteSink sink, const StreamHeader& header, std::span<const std::uint8_t> model_file = {});

  // One packet for each frame, in coding order. The first is a keyframe.
  void write(const Packet& packet, bool hidden = false);
  // Packets of one track, in order.
  void write_run(std::span<const TrackPacket> packets);
  void finish(std::int64_t last_duration, const std::optional<Interleaving>& interleaving = {});

  [[nodiscard]] std::int64_t frames_written() const { return end_.frames; }
  [[nodiscard]] std::int64_t bytes_written() const { return offset_; }
  // The end record so far.
  [[nodiscard]] const StreamEnd& end() const { return end_; }

 private:
  std::int64_t emit(std::span<const std::uint8_t> record, bool is_last = false);
  void index_keyframe(std::int64_t offset);

  ByteSink sink_;
  std::size_t packet_limit_;
  std::vector<std::uint8_t> header_copy_;  // until it is written
  std::int64_t header_bytes_ = 0;
  std::int64_t offset_ = 0;
  std::int64_t keyframes_ = 0;
  std::int64_t index_stride_ = 1;
  StreamEnd end_;
};

// Of a source that is no pipe.
struct RandomAccess {
  std::int64_t size = 0;
  std::function<void(std::int64_t offset)> move_to;
};

// Reads versions 1 and 2, and reads ahead only after damage. A file of another kind or a later version throws
// ErrorKind::kFailed, and a header beyond recovery kDamaged.
class ContainerReader {
 public:
  explicit ContainerReader(ByteSource source, RandomAccess access = {});

  [[nodiscard]] int version() const { return version_; }
  // An attachment or picture that is damaged has an empty `setup`.
  [[nodiscard]] const StreamHeader& header() const { return header_; }
  // The embedded model's file. Empty if there is none, or if it is damaged.
  [[nodiscard]] const std::vector<std::uint8_t>& model() const { return model_; }
  // Damage that opening the stream survived, once; otherwise the first read() throws it.
  [[nodiscard]] std::string take_damage();
  // read() gives it the other tracks' packets as it passes them.
  void set_track_sink(TrackSink sink) { on_track_ = std::move(sink); }

  // Nothing at the end. Damage throws ErrorKind::kDamaged; the next call goes on at the next intact record.
  [[nodiscard]] std::optional<StreamPacket> read();
  // Goes to a keyframe that is not after this shown frame, and with `lead` far enough back for all the
  // packets of the other tracks. Going back needs random access; without it, going forward does nothing.
  void seek(std::int64_t frame, bool lead = false);

  [[nodiscard]] bool can_seek() const { return access_.move_to != nullptr; }
  // Known once it has been read, or with random access at once.
  [[nodiscard]] const std::optional<StreamEnd>& end() const { return end_; }
  [[nodiscard]] bool has_read_end() const { return has_read_end_; }
  // How many packets stand before the next one, lost ones included.
  [[nodiscard]] std::int64_t frames_passed() const { return frames_; }
  [[nodiscard]] std::int64_t bytes_read() const { return position_; }
  // Passed over after damage, in all.
  [[nodiscard]] std::int64_t bytes_skipped() const { return skipped_bytes_; }

 private:
  void read_preamble();
  std::optional<container::Record> next_record();
  void resynchronise(const container::Record& bad);
  std::optional<StreamPacket> accept(const container::Record& record);
  bool accept_number(std::int64_t number, std::int64_t least, const char* what);
  void note_damage(const std::string& cause);

  RandomAccess access_;
  std::optional<StreamEnd> end_;
  ByteWindow window_;
  int version_ = 0;
  StreamHeader header_;
  std::vector<std::uint8_t> model_;
  TrackSink on_track_;
  std::string damage_;          // not yet reported
  std::int64_t beginning_ = 0;  // of the records after the header, its files and the model
  std::int64_t position_ = 0;   // of the next record
  std::int64_t frames_ = 0;
  std::int64_t hidden_ = 0;
  std::int64_t skipped_bytes_ = 0;
  std::int64_t last_keyframe_ = -1;
  bool is_guessing_ = false;  // packets may have been lost since the last keyframe
  bool is_astray_ = false;    // the last keyframe does not belong here, nor do the packets after it
  bool has_read_end_ = false;
  bool is_finished_ = false;
};

}  // namespace nvc
