#include <fmt/core.h>

#include <algorithm>

#include "codec/common/checksums.h"
#include "codec/common/damage.h"
#include "codec/container/container_layout.h"
#include "entropy/bytes.h"
#include "nn/model_file.h"

namespace nvc {
namespace {

using namespace container;

// A search may read this much in vain, and that many times the stream's length, so its time stays linear.
constexpr std::int64_t kFreeTriedBytes = std::int64_t{64} << 20;
constexpr std::int64_t kTriesPerByte = 16;

[[noreturn]] void damaged(const std::string& cause) { throw Error(ErrorKind::kDamaged, cause); }

bool holds_no_video(std::optional<std::uint8_t> type) {
  return type && (*type == kModelRecord || *type >= kFirstSkippableRecord);
}

bool hides_keyframe(std::span<const std::uint8_t> bytes) {
  return std::search(bytes.begin(), bytes.end(), kSyncMarker.begin(), kSyncMarker.end()) != bytes.end();
}

}  // namespace

std::optional<KeyframeEntry> StreamEnd::keyframe_for(std::int64_t frame) const {
  const auto found = std::find_if(index.rbegin(), index.rend(),
                                  [&](const KeyframeEntry& entry) { return entry.frame <= frame; });
  return found == index.rend() ? std::nullopt : std::optional(*found);
}

std::optional<StreamEnd> find_stream_end(std::span<const std::uint8_t> tail) {
  // The payload's last field is its own size, and the checksum follows it.
  if (tail.size() < 4) return std::nullopt;
  const std::size_t size = ByteReader(tail.last(4)).u16();
  if (size + 2 > tail.size()) return std::nullopt;
  const auto payload = tail.last(size + 2).first(size);
  const std::vector<std::uint8_t> record = make_record(kEndLead, payload);
  if (record.size() > tail.size() || !std::equal(record.rbegin(), record.rend(), tail.rbegin()))
    return std::nullopt;
  try {
    return parse_end(payload);
  } catch (const Error&) {
    return std::nullopt;
  }
}

ContainerReader::ContainerReader(ByteSource source) : input_(std::move(source)) {
  if (const auto damage = damage_in([&] { read_header(); })) damaged("damaged header: " + *damage);
  if (header_.has_model) read_model();
}

void ContainerReader::read_header() {
  const auto magic = input_.take_up_to(kMagic.size());
  if (magic.empty()) throw Error(ErrorKind::kFailed, "the file is empty");
  if (!std::equal(magic.begin(), magic.end(), kMagic.begin()))
    throw Error(ErrorKind::kFailed, "not an nvc stream");
  if (const int version = input_.take(1)[0]; version != kContainerVersion) {
    throw Error(ErrorKind::kFailed, fmt::format("the stream has version {} and this nvc reads {}; update nvc",
                                                version, kContainerVersion));
  }
  const Record record = read_payload({}, 0, read_varint(), kMaxHeaderBytes);
  if (!record.intact) damaged("the checksum does not match");
  header_ = parse_header(record.payload);
}

void ContainerReader::read_model() {
  input_.mark();
  const auto damage = damage_in([&] {
    const Record record = read_record();
    if (record.type != kModelRecord) damaged("it is missing");
    if (!record.intact) damaged("the checksum does not match");
    model_.assign(record.payload.begin(), record.payload.end());
  });
  if (!damage) return;
  model_damage_ = "the embedded model is damaged: " + *damage;
  state_ = State::kSearching;
}

void ContainerReader::restart_at(const KeyframeEntry& keyframe) {
  input_.restart(keyframe.offset);
  frames_ = keyframe.frame;
  last_keyframe_ = -1;
  state_ = State::kInStep;
  end_.reset();
}

std::optional<Packet> ContainerReader::read() {
  if (!model_damage_.empty()) damaged(std::exchange(model_damage_, {}));
  while (!end_ && state_ != State::kFinished) {
    if (auto packet = state_ == State::kSearching ? search() : read_next()) return packet;
  }
  if (std::exchange(state_, State::kFinished) != State::kFinished && !input_.take_up_to(1).empty()) {
    damaged(fmt::format("other data follows the stream's end at byte {} ('nvc concat' joins streams)",
                        input_.position() - 1));
  }
  return std::nullopt;
}

std::optional<Packet> ContainerReader::read_next() {
  // If the doubtful record's length was wrong, the search must start from there.
  const bool trusted = std::exchange(state_, State::kSearching) == State::kInStep;
  if (trusted) input_.mark();
  const std::int64_t start = input_.position();
  std::optional<Packet> packet;
  const auto damage = damage_in([&] {
    const Record record = read_record();
    if (!record.intact && trusted && holds_no_video(record.type) && !hides_keyframe(input_.since(start)))
      state_ = State::kDoubtful;
    if (!record.intact)
      damaged(record.type == kAudioRecord ? "the audio's checksum does not match"
                                          : "the checksum does not match");
    if (!record.type && last_keyframe_ < 0) damaged("the first packet is not a keyframe");
    if (record.type == kKeyframeRecord && record.frame != frames_)
      damaged(fmt::format("this keyframe is frame {}, so packets are missing or repeated", record.frame));
    if (record.type == kEndRecord && parse_end(record.payload).frames != frames_)
      damaged(fmt::format("the stream should have {} frames", parse_end(record.payload).frames));
    packet = accept(record);
    state_ = State::kInStep;
  });
  if (damage) damaged(fmt::format("damaged at packet {} (byte {}): {}", frames_, start, *damage));
  return packet;
}

// Tries each byte from the mark as the start of a keyframe, of audio, or of the end record.
std::optional<Packet> ContainerReader::search() {
  input_.rewind();
  while (state_ == State::kSearching) {
    input_.mark();
    const auto lead = input_.take_up_to(2);
    if (lead.size() < 2) {
      state_ = State::kFinished;
    } else if (lead[0] == kTypedRecord &&
               (lead[1] == kKeyframeRecord || lead[1] == kEndRecord || lead[1] == kAudioRecord)) {
      if (auto packet = try_resuming()) return packet;
    } else {
      input_.rewind();
      input_.take(1);
    }
  }
  return std::nullopt;
}

std::optional<Packet> ContainerReader::try_resuming() {
  input_.rewind();
  const std::int64_t start = input_.position();
  std::optional<Packet> packet;
  const auto damage = damage_in([&] {
    const Record record = read_record();
    if (!record.intact || (record.type == kKeyframeRecord && record.frame <= last_keyframe_))
      damaged("no place to resume");
    packet = accept(record);
    if (record.type != kAudioRecord) state_ = State::kInStep;
  });
  if (!damage) return packet;
  bytes_tried_ += input_.position() - start;
  if ((bytes_tried_ - kFreeTriedBytes) / kTriesPerByte <= input_.position()) {
    input_.rewind();
    input_.take(1);
  }
  return std::nullopt;
}

std::optional<Packet> ContainerReader::accept(const Record& record) {
  const bool keyframe = record.type == kKeyframeRecord;
  if (keyframe || !record.type) {
    if (record.payload.empty()) damaged("the packet is empty");
    if (keyframe) frames_ = last_keyframe_ = record.frame;
    ++frames_;
    return Packet{{record.payload.begin(), record.payload.end()}, keyframe};
  }
  if (record.type == kEndRecord) {
    end_ = parse_end(record.payload);
  } else if (record.type == kAudioRecord) {
    for (TrackPacket& packet : parse_audio(record.payload, header_.audio.size())) {
      if (on_audio_) on_audio_(std::move(packet));
    }
  } else if (!holds_no_video(record.type)) {
    // Its checksum holds, so this is no damage.
    throw Error(ErrorKind::kFailed, fmt::format("record type {} needs a newer nvc", *record.type));
  }
  return std::nullopt;
}

ContainerReader::Record ContainerReader::read_record() {
  const std::int64_t start = input_.position();
  std::size_t limit = max_packet_bytes(header_.format.layout);
  if (const std::uint64_t size = read_varint(); size != kTypedRecord)
    return read_payload({}, start, size, limit);
  Record record{.type = input_.take(1)[0]};
  if (record.type == kKeyframeRecord) {
    if (input_.take(1)[0] != kSyncMarker[2] || input_.take(1)[0] != kSyncMarker[3])
      damaged("the sync marker is broken");
    const std::uint64_t frame = read_varint();
    if (frame > kMaxFrames) damaged("the frame number is out of range");
    record.frame = static_cast<std::int64_t>(frame);
  } else if (record.type == kEndRecord) {
    limit = kMaxEndBytes;
  } else if (record.type == kAudioRecord) {
    limit = kMaxAudioBytes;
  } else {
    limit = record.type == kModelRecord ? kMaxModelFileBytes : kMaxSkippedBytes;
  }
  return read_payload(record, start, read_varint(), limit);
}

// Reads the checksum too.
ContainerReader::Record ContainerReader::read_payload(Record record, std::int64_t start, std::uint64_t size,
                                                      std::size_t limit) {
  if (size > limit) damaged(fmt::format("a length of {} bytes is over the limit of {}", size, limit));
  const auto rest = input_.take(size + 2);
  const auto whole = input_.since(start);
  record.payload = rest.first(size);
  record.intact =
      !kCompareChecksums || crc16(whole.first(whole.size() - 2)) == ByteReader(rest.last(2)).u16();
  return record;
}

std::uint64_t ContainerReader::read_varint() {
  return parse_varint([this] { return input_.take(1)[0]; });
}

}  // namespace nvc
