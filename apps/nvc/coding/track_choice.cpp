#include "apps/nvc/coding/track_choice.h"

#include <algorithm>
#include <string_view>

#include "io/parse.h"
#include "io/privacy.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

// FFmpeg's, in the order of TrackKind. Frame data belongs to the video.
constexpr std::string_view kKindLetters = "asdtv-";

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_it = text.starts_with(prefix);
  if (has_it) text.remove_prefix(prefix.size());
  return has_it;
}

// The streams that an FFmpeg stream specifier names. The coded video is stream 0, and track N is N + 1.
std::vector<std::size_t> streams_named(std::string_view text, const Metadata& metadata) {
  const auto properties = [&](std::size_t stream) -> const Properties& {
    return stream == 0 ? metadata.video : metadata.tracks[stream - 1].properties;
  };
  const auto letter = [&](std::size_t stream) {
    return stream == 0 ? 'v' : kKindLetters[static_cast<int>(metadata.tracks[stream - 1].kind)];
  };
  std::vector<std::size_t> streams;
  for (std::size_t stream = 0; stream <= metadata.tracks.size(); ++stream) {
    if (letter(stream) != '-') streams.push_back(stream);
  }
  std::vector<std::string_view> words = split_words(text, ":");
  if (!words.empty() && words[0] == "0") words.erase(words.begin());
  if (!words.empty() && words[0].size() == 1 && kKindLetters.find(words[0]) != std::string_view::npos) {
    std::erase_if(streams, [&](std::size_t stream) { return letter(stream) != words[0][0]; });
    words.erase(words.begin());
  }
  if (words.size() >= 2 && words.size() <= 3 && words[0] == "m") {
    std::erase_if(streams, [&](std::size_t stream) {
      const std::string value = properties(stream).tag(words[1]);
      return words.size() == 3 ? value != words[2] : value.empty();
    });
  } else if (!words.empty()) {
    const std::int64_t index = words.size() == 1 ? parse_integer(words[0]).value_or(-1) : -1;
    if (index < 0)
      throw Error(ErrorKind::kUsage, "--map: expected streams like a, s:1, -t or a:m:language:eng");
    streams = index < std::ssize(streams) ? std::vector{streams[index]} : std::vector<std::size_t>();
  }
  return streams;
}

std::vector<bool> mapped_streams(const std::vector<std::string>& maps, const Metadata& metadata) {
  std::vector<bool> wanted(metadata.tracks.size() + 1, maps.empty() || maps.front().starts_with('-'));
  for (const std::string& map : maps) {
    std::string_view text = map;
    const bool removes = take_prefix(text, "-");
    const bool is_optional = text.ends_with('?');
    const auto streams = streams_named(text.substr(0, text.size() - (is_optional ? 1 : 0)), metadata);
    if (streams.empty() && !removes && !is_optional)
      throw Error(ErrorKind::kUsage, "--map " + map + " matches no track; add ? to allow that");
    for (const std::size_t stream : streams) wanted[stream] = !removes;
  }
  return wanted;
}

}  // namespace

void TrackChoice::declare(Arguments& arguments) {
  arguments.value(
      "--map", "STREAMS",
      "Keep these tracks, like a:1 or a:m:language:eng, or drop them, like -s; may be repeated",
      [this](const std::string& text) { text_into(maps.emplace_back())(text); }, Count::kAny);
  arguments.flag("--no-audio", "Leave the audio out", no_audio);
  arguments.flag("--no-metadata", "Leave out places, dates, titles and other tags", no_metadata);
}

std::vector<std::optional<std::size_t>> TrackChoice::apply(Metadata& metadata) const {
  const std::vector<bool> wanted = mapped_streams(maps, metadata);
  std::vector<std::optional<std::size_t>> numbers;
  std::vector<Track> kept;
  for (Track& track : metadata.tracks) {
    const bool keeps = (wanted[numbers.size() + 1] || track.kind == TrackKind::kFrameData) &&
                       !(no_audio && track.kind == TrackKind::kAudio) && !(no_metadata && is_private(track));
    numbers.push_back(keeps ? std::optional(kept.size()) : std::nullopt);
    if (keeps) kept.push_back(std::move(track));
  }
  metadata.tracks = std::move(kept);
  if (no_metadata) strip_private(metadata);
  return numbers;
}

TrackSink TrackChoice::filter(std::vector<std::optional<std::size_t>> numbers, TrackSink sink) const {
  return [this, numbers = std::move(numbers), sink = std::move(sink)](TrackPacket packet) {
    if (const auto number = numbers[packet.track]) {
      packet.track = *number;
      if (no_metadata) strip_private(packet.side_data);
      sink(std::move(packet));
    }
  };
}

}  // namespace nvc::cli
