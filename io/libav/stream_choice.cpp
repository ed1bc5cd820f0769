#include "io/libav/stream_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/file_error.h"
#include "io/frame_source.h"
#include "io/libav/survey.h"
#include "io/libav/tracks.h"
#include "io/privacy.h"

namespace nvc::libav {
namespace {

using Streams = std::vector<AVStream*>;

// libav also offers to render text files as video.
bool is_film(const AVStream* stream) {
  const AVCodecParameters& coded = *stream->codecpar;
  return coded.codec_type == AVMEDIA_TYPE_VIDEO && !is_cover(*stream) && coded.codec_id != AV_CODEC_ID_ANSI &&
         coded.codec_id != AV_CODEC_ID_BINTEXT;
}

AVStream* best_film(std::span<AVStream* const> streams) {
  const auto rank = [](const AVStream* stream) {
    return std::pair((stream->disposition & AV_DISPOSITION_DEFAULT) != 0,
                     std::int64_t{stream->codecpar->width} * stream->codecpar->height);
  };
  AVStream* best = nullptr;
  for (AVStream* stream : streams) {
    if (is_film(stream) && (best == nullptr || rank(stream) > rank(best))) best = stream;
  }
  return best;
}

// Chapters and timecodes, which come as metadata too, and what only serves the old container.
bool is_packaging(const AVStream& stream) {
  const AVCodecParameters& coded = *stream.codecpar;
  if (coded.codec_type != AVMEDIA_TYPE_DATA) return false;
  return stream.discard == AVDISCARD_ALL || coded.codec_tag == MKTAG('t', 'm', 'c', 'd') ||
         coded.codec_tag == MKTAG('r', 't', 'p', ' ') || coded.codec_id == AV_CODEC_ID_DVD_NAV ||
         coded.codec_id == AV_CODEC_ID_EPG;
}

void apply_map(const std::string& name, AVFormatContext& context, const std::string& map, Streams& streams) {
  std::string_view text = map;
  const bool negative = text.starts_with('-');
  const bool optional = text.ends_with('?');
  text = text.substr(negative ? 1 : 0);
  text.remove_suffix(optional ? 1 : 0);
  // FFmpeg's number for the input.
  if (text == "0" || text.starts_with("0:")) text = text.substr(std::min<std::size_t>(2, text.size()));
  bool matched = negative || optional;
  for (AVStream* stream : streams_of(context)) {
    const int result = avformat_match_stream_specifier(&context, stream, std::string(text).c_str());
    if (result < 0)
      throw Error(ErrorKind::kUsage, fmt::format("--map {}: not a stream specifier like a:1 or -s", map));
    if (result == 0) continue;
    matched = true;
    std::erase(streams, stream);
    if (!negative) streams.push_back(stream);
  }
  if (!matched) throw file_error(name, fmt::format("--map {} matches no stream; a final ? allows that", map));
}

// Without maps, a broadcast's other programmes are not wanted.
Streams programme_of(AVFormatContext& context, const AVStream& video) {
  const auto programme = [&](const AVStream& stream) {
    return av_find_program_from_stream(&context, nullptr, stream.index);
  };
  const AVProgram* own = programme(video);
  Streams streams;
  for (AVStream* stream : streams_of(context)) {
    if (own == nullptr || programme(*stream) == nullptr ||
        std::count(own->stream_index, own->stream_index + own->nb_stream_indexes, stream->index) > 0)
      streams.push_back(stream);
  }
  return streams;
}

std::string kind_of(const AVStream& stream) {
  if (is_cover(stream)) return "cover art";
  switch (stream.codecpar->codec_type) {
    case AVMEDIA_TYPE_VIDEO:
      return "other video";
    case AVMEDIA_TYPE_AUDIO:
      return "audio";
    case AVMEDIA_TYPE_SUBTITLE:
      return "subtitles";
    case AVMEDIA_TYPE_ATTACHMENT:
      return "attachments";
    default:
      return "data streams";
  }
}

// What the notice adds, if the track is dropped.
std::optional<std::string_view> reason_to_drop(const AVStream& stream, const Track& track,
                                               const ReaderOptions& options) {
  if ((options.drop_audio && track.kind == TrackKind::kAudio) || (options.drop_metadata && is_private(track)))
    return "";
  if (options.frame_rate && track.kind != TrackKind::kAttachment && !is_cover(stream))
    return " (--fps would put it out of step)";
  if (lacks_parameters(*stream.codecpar) || !is_positive(to_av(track.time_base)) ||
      (track.codec.empty() && track.kind == TrackKind::kAudio))
    return " (in which libav finds nothing that it knows)";
  return std::nullopt;
}

AVStream* choose_video(const std::string& name, AVFormatContext& context, const Streams& mapped,
                       const NoticeSink& on_notice) {
  AVStream* video = best_film(mapped);
  if (video == nullptr) video = best_film(streams_of(context));
  if (video == nullptr) throw file_error(name, "has no video stream");
  const AVCodecParameters& coded = *video->codecpar;
  if (coded.width > 0) check_picture_size(name, coded.width, coded.height);
  if (const auto films = std::ranges::count_if(streams_of(context), is_film); films > 1) {
    on_notice(fmt::format("{}: has {} video streams; taking stream {} ({}x{})", name, films, video->index,
                          coded.width, coded.height));
  }
  return video;
}

}  // namespace

StreamChoice choose_streams(const std::string& name, AVFormatContext& context, const ReaderOptions& options) {
  const bool from_all = options.maps.empty() || options.maps.front().starts_with('-');
  Streams mapped;
  if (from_all) mapped.assign(context.streams, context.streams + context.nb_streams);
  for (const std::string& map : options.maps) apply_map(name, context, map, mapped);
  StreamChoice choice{choose_video(name, context, mapped, options.on_notice)};
  if (!options.keep_tracks) return choice;
  if (options.maps.empty()) mapped = programme_of(context, *choice.video);

  std::set<std::string> dropped;
  for (const AVStream* stream : streams_of(context)) {
    if (stream != choice.video && !is_packaging(*stream) && std::ranges::count(mapped, stream) == 0)
      dropped.insert(kind_of(*stream) + " (--map chooses streams)");
  }
  for (const AVStream* stream : mapped) {
    if (stream == choice.video || is_packaging(*stream)) continue;
    Track track = track_of(*stream);
    if (const auto reason = reason_to_drop(*stream, track, options)) {
      dropped.insert(kind_of(*stream).append(*reason));
      continue;
    }
    if (is_film(stream))
      options.on_notice(fmt::format("{0}: copying video stream {1} as it is; --map -0:{1} leaves it out",
                                    name, stream->index));
    choice.tracks.emplace_back(stream, std::move(track));
  }
  if (options.frame_rate && context.nb_chapters > 0) dropped.insert("chapters");
  if (!dropped.empty()) options.on_notice(fmt::format("{}: dropping {}", name, fmt::join(dropped, ", ")));
  return choice;
}

}  // namespace nvc::libav
