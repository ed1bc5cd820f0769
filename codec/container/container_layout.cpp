#include "codec/container/container_layout.h"

#include <fmt/core.h>

#include <limits>

#include "codec/common/format_check.h"
#include "codec/container/crc16.h"

namespace nvc::container {
namespace {

constexpr std::uint8_t kAlphaFlag = 8;
constexpr std::uint8_t kMirroredFlag = 4;

// A reader may pass over unknown chunks with even tags.
constexpr std::uint64_t kMasteringDisplayChunk = 2;
constexpr std::uint64_t kContentLightChunk = 4;
constexpr std::uint64_t kTrackChunk = 6;
constexpr std::uint64_t kModelChunk = 8;
constexpr std::uint64_t kFileChunk = 10;
constexpr std::uint64_t kVideoChunk = 12;
constexpr std::uint64_t kChapterChunk = 14;

// At most `room`, so that sums of these cannot overflow.
std::int64_t read_int64(ByteReader& in, std::int64_t room = std::numeric_limits<std::int64_t>::max()) {
  return static_cast<std::int64_t>(in.varint_up_to(room));
}

template <class Enum>
Enum read_enum(ByteReader& in, Enum last) {
  return static_cast<Enum>(in.varint_up_to(static_cast<std::uint64_t>(last)));
}

void write_chunk(ByteWriter& out, std::uint64_t tag, std::span<const std::uint8_t> chunk) {
  out.varint(tag);
  out.append_sized(chunk);
}

void write_chunks(ByteWriter& out, const StreamHeader& header) {
  const VideoFormat& format = header.format;
  if (const auto& display = format.mastering_display) {
    ByteWriter chunk;
    for (const std::uint16_t value : display->chromaticities) chunk.u16(value);
    chunk.u32(display->min_luminance);
    chunk.u32(display->max_luminance);
    write_chunk(out, kMasteringDisplayChunk, chunk.bytes());
  }
  if (const auto& light = format.content_light) {
    ByteWriter chunk;
    chunk.u16(light->max_cll);
    chunk.u16(light->max_fall);
    write_chunk(out, kContentLightChunk, chunk.bytes());
  }
  const Metadata& metadata = header.metadata;
  for (const Track& track : metadata.tracks) write_chunk(out, kTrackChunk, pack_track(track));
  if (header.has_model) write_chunk(out, kModelChunk, {});
  if (metadata.file != Properties{}) write_chunk(out, kFileChunk, pack_properties(metadata.file));
  if (metadata.video != Properties{}) write_chunk(out, kVideoChunk, pack_properties(metadata.video));
  for (const Chapter& chapter : metadata.chapters) write_chunk(out, kChapterChunk, pack_chapter(chapter));
}

void read_chunk(ByteReader& in, StreamHeader& header) {
  VideoFormat& format = header.format;
  const std::uint64_t tag = in.varint();
  ByteReader chunk(in.take(in.varint()));
  if (tag == kMasteringDisplayChunk) {
    MasteringDisplay& display = format.mastering_display.emplace();
    for (std::uint16_t& value : display.chromaticities) value = chunk.u16();
    display.min_luminance = chunk.u32();
    display.max_luminance = chunk.u32();
  } else if (tag == kContentLightChunk) {
    format.content_light = ContentLight{chunk.u16(), chunk.u16()};
  } else if (tag == kTrackChunk) {
    if (header.metadata.tracks.size() <= kMaxTracks) header.metadata.tracks.push_back(parse_track(chunk));
  } else if (tag == kFileChunk || tag == kVideoChunk) {
    (tag == kFileChunk ? header.metadata.file : header.metadata.video) = parse_properties(chunk);
  } else if (tag == kChapterChunk) {
    header.metadata.chapters.push_back(parse_chapter(chunk));
  } else if (tag == kModelChunk) {
    header.has_model = true;
  } else if (tag % 2 != 0) {
    throw Error(ErrorKind::kFailed, fmt::format("header chunk {} needs a newer nvc", tag));
  }
}

bool positive(Rational value) { return value.num > 0 && value.den > 0; }

void check_metadata(const Metadata& metadata, ErrorKind kind) {
  if (metadata.tracks.size() > kMaxTracks)
    throw Error(kind, fmt::format("there are over {} tracks", kMaxTracks));
  std::size_t file_bytes = 0;
  for (const Track& track : metadata.tracks) {
    if (!positive(track.time_base)) throw Error(kind, "a track's time base must be positive");
    if (holds_file(track)) file_bytes += track.setup.size();
  }
  if (file_bytes > kMaxFileBytes)
    throw Error(kind, fmt::format("the attachments and pictures have over {} MiB", kMaxFileBytes >> 20));
  for (const Chapter& chapter : metadata.chapters) {
    if (!positive(chapter.time_base) || !is_valid_time(chapter.start) || !is_valid_time(chapter.end))
      throw Error(kind, "a chapter's time base or time is out of range");
  }
}

void check_header(const StreamHeader& header, ErrorKind kind) {
  const VideoFormat& format = header.format;
  check_layout(format.layout, kind);
  if (!positive(format.frame_rate) || !positive(format.time_base))
    throw Error(kind, "the frame rate and time base must be positive");
  if (format.sample_aspect.num < 0 || format.sample_aspect.den < 1 || format.orientation.quarter_turns > 3)
    throw Error(kind, "the aspect ratio or orientation is invalid");
  check_metadata(header.metadata, kind);
}

}  // namespace

std::int32_t read_int32(ByteReader& in) {
  return static_cast<std::int32_t>(in.varint_up_to(std::numeric_limits<std::int32_t>::max()));
}

Rational read_rational(ByteReader& in) { return {read_int32(in), read_int32(in)}; }

void write_rational(ByteWriter& out, Rational value) {
  out.varint(value.num);
  out.varint(value.den);
}

std::vector<std::uint8_t> make_record(std::span<const std::uint8_t> lead,
                                      std::span<const std::uint8_t> payload) {
  ByteWriter record;
  record.append(lead);
  record.append_sized(payload);
  record.u16(crc16(record.bytes()));
  return record.release();
}

std::vector<std::uint8_t> pack_header(const StreamHeader& header) {
  const VideoFormat& format = header.format;
  check_header(header, ErrorKind::kUsage);
  ByteWriter out;
  out.u64(header.model_hash);
  for (const int value : {format.layout.width, format.layout.height, format.layout.bit_depth})
    out.varint(value);
  out.u8(static_cast<std::uint8_t>(format.layout.chroma) | (format.layout.alpha ? kAlphaFlag : 0));
  for (const Rational value : {format.frame_rate, format.time_base, format.sample_aspect})
    write_rational(out, value);
  out.u8(static_cast<std::uint8_t>(format.color.range));
  out.u8(format.color.primaries);
  out.u8(format.color.transfer);
  out.u8(format.color.matrix);
  out.u8(static_cast<std::uint8_t>(format.chroma_siting));
  out.u8(static_cast<std::uint8_t>(format.field_order));
  out.u8(format.orientation.quarter_turns | (format.orientation.mirrored ? kMirroredFlag : 0));
  write_chunks(out, header);
  if (out.size() > kMaxMetadataBytes)
    throw Error(ErrorKind::kUsage, fmt::format("the metadata has over {} MiB", kMaxMetadataBytes >> 20));
  return out.release();
}

StreamHeader parse_header(std::span<const std::uint8_t> payload) {
  ByteReader in(payload);
  StreamHeader header{.model_hash = in.u64()};
  VideoFormat& format = header.format;
  format.layout = {read_int32(in), read_int32(in), read_int32(in)};
  const std::uint8_t planes = in.u8();
  format.layout.chroma = static_cast<ChromaFormat>(planes & ~kAlphaFlag);
  format.layout.alpha = (planes & kAlphaFlag) != 0;
  if (format.layout.chroma > ChromaFormat::kRgb)
    throw Error(ErrorKind::kFailed, "its chroma format needs a newer nvc");
  format.frame_rate = read_rational(in);
  format.time_base = read_rational(in);
  format.sample_aspect = read_rational(in);
  format.color = {read_enum(in, ColorRange::kFull), in.u8(), in.u8(), in.u8()};
  format.chroma_siting = read_enum(in, ChromaSiting::kBottom);
  format.field_order = read_enum(in, FieldOrder::kBottomFirst);
  const std::uint64_t orientation = in.varint_up_to(kMirroredFlag | 3);
  format.orientation = {static_cast<std::uint8_t>(orientation & 3), orientation >= kMirroredFlag};
  while (in.remaining() > 0) read_chunk(in, header);
  check_header(header, ErrorKind::kDamaged);
  return header;
}

std::vector<std::uint8_t> pack_end(const StreamEnd& end) {
  ByteWriter out;
  out.varint(end.frames);
  out.varint(end.last_duration);
  out.varint(end.index.size());
  KeyframeEntry previous;
  for (const KeyframeEntry& entry : end.index) {
    out.varint(entry.frame - previous.frame);
    out.varint(entry.offset - previous.offset);
    previous = entry;
  }
  if (end.interleaving || end.hidden > 0) {
    out.varint(end.hidden);
    for (std::size_t i = 0; end.hidden > 0 && i < end.index.size(); ++i)
      out.varint(end.index[i].hidden_before - (i > 0 ? end.index[i - 1].hidden_before : 0));
  }
  if (end.interleaving) {
    out.varint(end.interleaving->lead_frames);
    out.varint(end.interleaving->lag);
  }
  out.u16(static_cast<std::uint16_t>(out.size() + 2));
  return out.release();
}

StreamEnd parse_end(std::span<const std::uint8_t> payload) {
  ByteReader in(payload);
  StreamEnd end{.frames = read_int64(in, kMaxFrames), .last_duration = read_int64(in)};
  end.index.resize(in.varint_up_to(kMaxIndexEntries));
  KeyframeEntry previous;
  for (KeyframeEntry& entry : end.index) {
    previous.frame += read_int64(in, end.frames - previous.frame);
    previous.offset += read_int64(in, std::numeric_limits<std::int64_t>::max() / 2 - previous.offset);
    entry = previous;
  }
  if (in.remaining() > 2) end.hidden = read_int64(in, end.frames);
  std::int64_t hidden = 0;
  for (std::size_t i = 0; end.hidden > 0 && i < end.index.size(); ++i)
    end.index[i].hidden_before = hidden += read_int64(in, std::min(end.hidden, end.index[i].frame) - hidden);
  if (in.remaining() > 2) end.interleaving = {read_int64(in, kMaxFrames), read_int64(in, 2 * kMaxTime)};
  // Later versions may add fields here.
  if (in.remaining() > 2) in.take(in.remaining() - 2);
  if (in.u16() != payload.size()) throw Error(ErrorKind::kDamaged, "the end record misstates its size");
  return end;
}

}  // namespace nvc::container
