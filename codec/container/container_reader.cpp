#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "codec/common/damage.h"
#include "codec/container/record.h"

namespace nvc {
namespace {

using namespace container;

std::optional<StreamEnd> read_tail(const ByteSource& source, const RandomAccess& access) {
  if (!access.move_to) return std::nullopt;
  std::vector<std::uint8_t> tail(std::min(access.size, kTailBytes));
  access.move_to(access.size - std::ssize(tail));
  tail.resize(source(tail));
  access.move_to(0);
  return find_stream_end(tail);
}

bool is_preamble(const Record& record) {
  const int type = record.type.value_or(0);
  return type == kHeaderCopyRecord || type == kFileRecord || type == kModelRecord;
}

}  // namespace

std::optional<StreamEnd> find_stream_end(std::span<const std::uint8_t> tail) {
  // The payload's last field is its own size, and the checksum follows it.
  if (tail.size() < 4) return std::nullopt;
  const std::size_t size = ByteReader(tail.last(4)).u16();
  if (size + 2 > tail.size()) return std::nullopt;
  const auto payload = tail.last(size + 2).first(size);
  const std::vector<std::uint8_t> record = make_record(kEndRecord, payload);
  if (record.size() > tail.size() || !std::equal(record.rbegin(), record.rend(), tail.rbegin()))
    return std::nullopt;
  std::optional<StreamEnd> end;
  return damage_in([&] { end = parse_end(payload); }) ? std::nullopt : end;
}

ContainerReader::ContainerReader(ByteSource source, RandomAccess access)
    : access_(std::move(access)), end_(read_tail(source, access_)), window_(std::move(source)) {
  FoundHeader found;
  if (const auto damage = damage_in([&] { found = find_header(window_); }))
    throw Error(ErrorKind::kDamaged, "damaged header: " + *damage);
  header_ = std::move(found.header);
  version_ = found.version;
  position_ = found.record.end;
  if (found.record.fault != nullptr) {
    damage_ = fmt::format("damaged header, which was restored: {}", found.record.fault);
    resynchronise(found.record);
  }
  read_preamble();
  beginning_ = position_;
}

void ContainerReader::read_preamble() {
  std::vector<Track>& tracks = header_.metadata.tracks;
  std::set<std::size_t> files;  // that are still to come
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    if (holds_file(tracks[track])) files.insert(track);
  }
  const std::string header_damage = take_damage();
  while (!files.empty() || (header_.has_model && model_.empty())) {
    const std::optional<Record> record = next_record();
    if (!record || !is_preamble(*record)) break;
    position_ = record->end;
    ByteReader in(record->payload(window_));
    std::size_t track = tracks.size();
    if (record->type == kFileRecord && damage_in([&] { track = in.varint(); })) continue;
    const auto bytes = in.take(in.remaining());
    if (record->type == kModelRecord) model_.assign(bytes.begin(), bytes.end());
    if (files.erase(track) > 0) tracks[track].setup.assign(bytes.begin(), bytes.end());
  }
  if (!files.empty()) damage_ = fmt::format("the file of track {} is damaged", *files.begin());
  if (header_.has_model && model_.empty()) damage_ = "the embedded model is damaged";
  if (!header_damage.empty()) damage_ = header_damage + (damage_.empty() ? "" : "; " + damage_);
}

std::string ContainerReader::take_damage() { return std::exchange(damage_, {}); }

void ContainerReader::note_damage(const std::string& cause) {
  if (damage_.empty()) damage_ = fmt::format("damaged at packet {} (byte {}): {}", frames_, position_, cause);
}

void ContainerReader::seek(std::int64_t frame, bool lead) {
  KeyframeEntry target;
  if (end_ && can_seek()) {
    for (const KeyframeEntry& entry : end_->index) {
      if (entry.frame - entry.hidden_before <= frame && entry.offset < access_.size) target = entry;
    }
    // Where the stream does not say, only a packet that straddles the keyframe is expected before it.
    const std::int64_t from =
        target.frame - (lead ? end_->interleaving.value_or(Interleaving{1}).lead_frames : 0);
    const auto after = std::ranges::upper_bound(end_->index, from, {}, &KeyframeEntry::frame);
    if (from < target.frame) target = after == end_->index.begin() ? KeyframeEntry{} : after[-1];
  }
  // The other tracks may start before the first keyframe.
  if (frame == 0 || target.frame == 0) target = {0, beginning_};
  if (target.offset == position_ && target.frame == frames_ && !is_finished_) return;
  if (!can_seek()) {
    if (position_ == beginning_) return;
    throw Error(ErrorKind::kUsage, "going back needs a seek function that works");
  }
  access_.move_to(target.offset);
  window_.restart(position_ = target.offset);
  frames_ = target.frame;
  hidden_ = target.hidden_before;
  last_keyframe_ = -1;
  is_guessing_ = is_astray_ = has_read_end_ = is_finished_ = false;
}

std::optional<StreamPacket> ContainerReader::read() {
  while (damage_.empty() && !is_finished_) {
    if (has_read_end_) {
      is_finished_ = true;
      if (!window_.view(position_, 1).empty())
        damage_ = fmt::format("other data follows the stream's end at byte {} ('nvc concat' joins streams)",
                              position_);
    } else if (const auto record = next_record(); record && damage_.empty()) {
      std::optional<StreamPacket> packet;
      if (const auto damage = damage_in([&] { packet = accept(*record); })) {
        note_damage(*damage);
        position_ = record->end;
      }
      if (packet) return packet;
    }
  }
  if (!damage_.empty()) throw Error(ErrorKind::kDamaged, take_damage());
  return std::nullopt;
}

// The intact record at the position, which moves only past damage.
std::optional<Record> ContainerReader::next_record() {
  while (!is_finished_) {
    window_.release(position_);
    const Record record = record_at(window_, position_, header_.format.layout);
    if (record.fault == nullptr) return record;
    note_damage(record.fault);
    resynchronise(record);
  }
  return std::nullopt;
}

// Tries each byte as the start of a record. A 16-bit checksum alone would pass by chance, so it takes a
// second witness: the bad record's length, a known type, or an intact record after it.
void ContainerReader::resynchronise(const Record& bad) {
  const FrameLayout& layout = header_.format.layout;
  const auto is_intact = [&](std::int64_t at) { return record_at(window_, at, layout).fault == nullptr; };
  // A wrong length may still end at a record, so those in between are looked for too.
  const std::int64_t horizon = bad.end >= 0 && is_intact(bad.end) ? bad.end : INT64_MAX;
  for (position_ = bad.start; position_ < horizon; ++position_) {
    window_.release(position_);
    is_finished_ = window_.view(position_, 1).empty();
    if (is_finished_) return;
    const Record record = record_at(window_, position_, layout, horizon);
    if (record.fault != nullptr) continue;
    const bool is_known = record.is_keyframe() || record.type == kTrackRecord || record.type == kEndRecord;
    if (is_known || is_intact(record.end) || window_.view(record.end, 1).empty()) break;
  }
  skipped_bytes_ += position_ - bad.start;
  if (position_ == horizon && !bad.holds_frame()) return;
  is_guessing_ = true;
  ++frames_;
}

// False if the record cannot be taken yet, or at all: then `is_astray_` is set.
bool ContainerReader::accept_number(std::int64_t number, std::int64_t least, const char* what) {
  const bool was_astray = std::exchange(is_astray_, number < least);
  const bool is_news = !was_astray && (is_astray_ || (number != frames_ && !is_guessing_));
  if (is_news) note_damage(fmt::format(fmt::runtime(what), number));
  if (!is_astray_) frames_ = number;
  is_guessing_ = false;
  return !is_astray_ && !is_news;
}

// Moves past the record, unless damage must be reported before it.
std::optional<StreamPacket> ContainerReader::accept(const Record& record) {
  const auto payload = record.payload(window_);
  if (record.is_keyframe()) {
    const char* const what = "this keyframe is frame {}, so packets are missing or repeated";
    if (!accept_number(record.frame, last_keyframe_ + 1, what) && !is_astray_) return std::nullopt;
    if (!is_astray_) {
      last_keyframe_ = record.frame;
      hidden_ = record.hidden_before;
    }
  } else if (record.type == kEndRecord) {
    StreamEnd end = parse_end(payload);
    accept_number(end.frames, last_keyframe_ + 1, "the stream should have {} frames");
    has_read_end_ = !is_astray_;
    if (has_read_end_) end_ = std::move(end);
  } else if (record.type == kTrackRecord) {
    parse_run(payload, version_, header_.metadata.tracks.size(), is_astray_ ? nullptr : on_track_);
  } else if (!record.holds_frame() && !is_preamble(record) && record.type < kTrackRecord) {
    // Its checksum holds, so this is no damage.
    throw Error(ErrorKind::kFailed, fmt::format("record type {} needs a newer nvc", record.type.value_or(0)));
  }
  position_ = record.end;
  if (!record.holds_frame() || is_astray_) return std::nullopt;
  return StreamPacket{{{payload.begin(), payload.end()}, record.is_keyframe()},
                      record.hidden,
                      frames_++,
                      std::exchange(hidden_, hidden_ + (record.hidden ? 1 : 0))};
}

}  // namespace nvc
