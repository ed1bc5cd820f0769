// What nvc carries beside the pictures without decoding it: other tracks, tags, chapters and side data.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "codec/common/frame.h"

namespace nvc {

constexpr std::size_t kMaxTracks = 4096;
// With its side data.
constexpr std::size_t kMaxTrackPacketBytes = std::size_t{64} << 20;
// The `setup` of all attachments and pictures together, and all else in a Metadata together.
constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;
constexpr std::size_t kMaxMetadataBytes = std::size_t{16} << 20;
// Times beyond this are garbage, and sums of them could overflow.
constexpr std::int64_t kMaxTime = std::int64_t{1} << 56;

// Names and layouts are FFmpeg's throughout, but never its enumerations' numbers, which change with its
// version.
struct Tag {
  std::string key;
  std::string value;  // UTF-8
  bool operator==(const Tag&) const = default;
};

// Such as an ICC profile, a 3D layout, closed captions or HDR10+.
struct SideData {
  std::string type;
  std::vector<std::uint8_t> bytes;
  bool operator==(const SideData&) const = default;
};

// What describes a file, a track or a chapter to people and players.
struct Properties {
  std::vector<Tag> tags;
  std::vector<std::string> roles;  // dispositions, such as "default", "comment" or "attached_pic"
  std::vector<SideData> side_data;

  // Empty if there is none.
  [[nodiscard]] std::string tag(std::string_view key) const {
    const auto found = std::ranges::find(tags, key, &Tag::key);
    return found == tags.end() ? "" : found->value;
  }
  [[nodiscard]] bool has_role(std::string_view role) const {
    return std::ranges::find(roles, role) != roles.end();
  }
  bool operator==(const Properties&) const = default;
};

enum class TrackKind : std::uint8_t {
  kAudio,
  kSubtitle,
  kData,
  kAttachment,  // no packets: the file is the track's `setup`
  kVideo,       // copied as it is, such as cover art
  kFrameData,   // each packet has the side data of the coded frame whose time it has, and no bytes
};

// A number that is not known is 0.
struct Track {
  TrackKind kind = TrackKind::kAudio;
  Properties properties;
  std::string codec;  // FFmpeg's name for it
  Rational time_base;
  std::int32_t sample_rate = 0;
  std::int32_t channels = 0;
  std::int32_t bits_per_sample = 0;
  std::int32_t block_bytes = 0;
  std::int32_t frame_samples = 0;
  std::int32_t delay_samples = 0;
  std::int32_t preroll_samples = 0;
  std::int32_t bit_rate = 0;
  std::uint64_t channel_mask = 0;
  std::int32_t width = 0;
  std::int32_t height = 0;
  std::uint32_t codec_tag = 0;      // the four-character code, which alone tells some data tracks apart
  std::vector<std::uint8_t> setup;  // what the codec's decoder needs before the first packet
  bool operator==(const Track&) const = default;
};

struct TrackPacket {
  std::size_t track = 0;
  std::int64_t timestamp = 0;  // in the track's time base, from the same zero as the video's
  std::int64_t duration = 0;
  std::uint32_t skip_start = 0;  // decoded samples that are not played
  std::uint32_t skip_end = 0;
  std::vector<std::uint8_t> bytes;
  std::vector<SideData> side_data;
  bool operator==(const TrackPacket&) const = default;
};

struct Chapter {
  Rational time_base;
  std::int64_t start = 0;  // from the same zero as the video's
  std::int64_t end = 0;
  std::vector<Tag> tags;
  bool operator==(const Chapter&) const = default;
};

// All that is known before the first frame, besides the VideoFormat.
struct Metadata {
  Properties file;
  Properties video;
  std::vector<Chapter> chapters;
  std::vector<Track> tracks;
  bool operator==(const Metadata&) const = default;
};

using TrackSink = std::function<void(TrackPacket)>;

// Rounds down, and stays within ±kMaxTime.
[[nodiscard]] inline std::int64_t rescale_time(std::int64_t time, Rational from, Rational to) {
  using Wide = __int128;
  const Wide scaled = Wide{time} * from.num * to.den;
  const Wide unit = Wide{from.den} * to.num;
  const Wide result = scaled / unit - (scaled % unit < 0 ? 1 : 0);
  return static_cast<std::int64_t>(std::clamp<Wide>(result, -kMaxTime, kMaxTime));
}

// The chapters that touch this span of time, cut to it.
[[nodiscard]] inline std::vector<Chapter> chapters_within(std::vector<Chapter> chapters, std::int64_t from,
                                                          std::int64_t to, Rational time_base) {
  std::vector<Chapter> kept;
  for (Chapter& chapter : chapters) {
    const std::int64_t first = -rescale_time(-from, time_base, chapter.time_base);
    const std::int64_t end = rescale_time(to, time_base, chapter.time_base);
    if (chapter.start >= end || (chapter.start < first && chapter.end <= first)) continue;
    chapter.start = std::max(chapter.start, first);
    chapter.end = std::min(chapter.end, end);
    kept.push_back(std::move(chapter));
  }
  return kept;
}

}  // namespace nvc
