#include "codec/container/track_matching.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <string_view>
#include <tuple>

namespace nvc {
namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::size_t kFlacStreamInfoBytes = 34;

void zero(Bytes& bytes, std::size_t first, std::size_t end) {
  for (std::size_t at = first; at < std::min(end, bytes.size()); ++at) bytes[at] = 0;
}

// Xiph lacing: 2, then the sizes of the identification header (30) and the comments.
void strip_vorbis_comments(Bytes& setup) {
  if (setup.size() < 3 || setup[0] != 2 || setup[1] != 30) return;
  const auto last =
      std::find_if(setup.begin() + 2, setup.end(), [](std::uint8_t byte) { return byte != 255; });
  if (last == setup.end()) return;
  const std::ptrdiff_t comments = std::accumulate(setup.begin() + 2, last + 1, std::ptrdiff_t{0});
  if (setup.end() - last <= 30 + comments) return;
  setup.erase(last + 31, last + 31 + comments);
  setup.erase(setup.begin(), last + 1);
  zero(setup, 16, 28);  // bit rates
}

// Without what only describes one recording.
Bytes essential_setup(const Track& track) {
  Bytes setup = track.setup;
  if (track.codec == "flac" && setup.size() == kFlacStreamInfoBytes) {
    zero(setup, 0, 10);  // the sizes of blocks and frames
    setup[13] &= 0xF0;   // the length, and after it the MD5 sum
    zero(setup, 14, kFlacStreamInfoBytes);
  } else if (track.codec == "opus") {
    zero(setup, 10, 16);  // the pre-skip, and the rate before encoding
  } else if (track.codec == "alac") {
    zero(setup, 24, 32);  // the largest frame and the mean rate
  } else if (track.codec == "vorbis") {
    strip_vorbis_comments(setup);
  } else if (track.codec == "aac" && setup.size() == 5 && setup[2] == 0x56 && setup[3] == 0xE5 &&
             setup[4] == 0) {
    setup.resize(2);  // the extension only says that there is no SBR
  }
  return setup;
}

bool can_continue(const Track& a, const Track& b) {
  const auto essence = [](const Track& track) {
    return std::tie(track.kind, track.codec, track.sample_rate, track.channels);
  };
  // The others' packets hold their own framing, whatever block size a container states.
  const bool needs_blocks = a.codec.starts_with("adpcm") || a.codec.starts_with("wma");
  return essence(a) == essence(b) && (!needs_blocks || a.block_bytes == b.block_bytes) &&
         (!a.codec.empty() || a.codec_tag == b.codec_tag) &&
         (a.kind == TrackKind::kAudio ? essential_setup(a) == essential_setup(b) : a.setup == b.setup);
}

// A FLAC decoder sizes its buffers by the largest block, and takes 0 for "unknown" in the other fields.
void make_fit(Track& joined, const Track& other) {
  joined.time_base = common_time_base(joined.time_base, other.time_base);
  if (joined.codec != "flac" || joined.setup.size() != kFlacStreamInfoBytes) return;
  Bytes setup = essential_setup(joined);
  const auto field = [](const Track& track, int at) {
    return std::pair(track.setup[at], track.setup[at + 1]);
  };
  std::tie(setup[0], setup[1]) = std::min({field(joined, 0), field(other, 0)});
  std::tie(setup[2], setup[3]) = std::max({field(joined, 2), field(other, 2)});
  joined.setup = std::move(setup);
}

std::string language_of(const Track& track) {
  const std::string language = track.properties.tag("language");
  return language.empty() ? "und" : language;
}

std::string describe(const Track& track) {
  return fmt::format("{} at {} Hz in {} channels", track.codec, track.sample_rate, track.channels);
}

}  // namespace

Rational common_time_base(Rational a, Rational b) {
  if (a == b) return a;
  const std::int64_t den = std::lcm<std::int64_t, std::int64_t>(a.den, b.den);
  if (den <= INT32_MAX) return {std::gcd(a.num, b.num), static_cast<std::int32_t>(den)};
  return a.value() < b.value() ? a : b;
}

std::string audio_mismatch(const Track& joined, const Track& track) {
  if (can_continue(joined, track)) return "";
  return describe(track) == describe(joined)
             ? "its " + track.codec + " audio was coded with other settings"
             : fmt::format("its audio is {}, not {}", describe(track), describe(joined));
}

std::vector<std::size_t> merge_tracks(std::vector<Track>& joined, const std::vector<Track>& tracks) {
  std::vector<bool> is_taken(joined.size());
  const auto first_free = [&](const auto& fits) {
    std::size_t place = 0;
    while (place < is_taken.size() && (is_taken[place] || !fits(joined[place]))) ++place;
    return place;
  };
  std::vector<std::size_t> places;
  for (const Track& track : tracks) {
    const auto speaks_alike = [&](const Track& other) { return language_of(other) == language_of(track); };
    std::size_t place =
        first_free([&](const Track& other) { return speaks_alike(other) && can_continue(other, track); });
    const auto is_audio = [](const Track& other) { return other.kind == TrackKind::kAudio; };
    if (place == is_taken.size() && is_audio(track))
      place = first_free([&](const Track& other) { return is_audio(other) && speaks_alike(other); });
    if (place == is_taken.size() && is_audio(track)) place = first_free(is_audio);
    if (place == is_taken.size()) {
      places.push_back(joined.size());
      joined.push_back(track);
      continue;
    }
    if (can_continue(joined[place], track)) make_fit(joined[place], track);
    is_taken[place] = true;
    places.push_back(place);
  }
  return places;
}

}  // namespace nvc
