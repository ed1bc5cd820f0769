#include "io/libav/demuxer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "io/file_error.h"
#include "io/frame_source.h"

namespace nvc::libav {
namespace {

std::span<AVStream*> streams_of(const AVFormatContext& context) {
  return {context.streams, context.nb_streams};
}

bool is_cover(const AVStream& stream) { return (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) != 0; }

// libav also offers to render text files as video.
bool is_film(const AVStream& stream) {
  const AVCodecParameters& coded = *stream.codecpar;
  return coded.codec_type == AVMEDIA_TYPE_VIDEO && !is_cover(stream) && coded.codec_id != AV_CODEC_ID_ANSI &&
         coded.codec_id != AV_CODEC_ID_BINTEXT;
}

auto rank(const AVStream& stream) {
  return std::pair((stream.disposition & AV_DISPOSITION_DEFAULT) != 0,
                   std::int64_t{stream.codecpar->width} * stream.codecpar->height);
}

std::string_view kind_of(const AVStream& stream) {
  if (is_cover(stream)) return "cover art";
  switch (stream.codecpar->codec_type) {
    case AVMEDIA_TYPE_VIDEO:
      return "other video";
    case AVMEDIA_TYPE_AUDIO:
      return "audio";
    case AVMEDIA_TYPE_SUBTITLE:
      return "subtitles";
    default:
      return "data streams";
  }
}

}  // namespace

Demuxer::Demuxer(const std::string& path, std::unique_ptr<InputFile> file, const ReaderOptions& options)
    : name_(input_name(path)), file_(std::move(file)) {
  ErrorWatch::take_over_log();
  open(path);
  probe_streams();
  choose_stream(options.on_notice);
  sort_other_streams(options);
}

void Demuxer::open(const std::string& path) {
  const bool mp4 = file_ && starts_like_mp4(*file_);
  // libav opens named files itself, since some formats refer to their neighbours.
  if (file_ && (path == "-" || !file_->size())) attach_file();
  // A playlist must not reach the network, and the name of an existing image is no pattern.
  Dictionary settings(std::string("protocol_whitelist=file") + (file_ ? " pattern_type=none" : ""));
  AVFormatContext* context = own(avformat_alloc_context()).release();
  context->pb = io_.get();
  const int result =
      avformat_open_input(&context, io_ ? "" : ("file:" + path).c_str(), nullptr, settings.get());
  context_.reset(context);
  guard_.rethrow();
  if (result >= 0) return;
  if (!file_) throw file_error(name_, "no such file, and no numbered images match it");
  if (mp4) throw file_error(name_, "the MP4 is incomplete or unreadable: its index is missing or damaged");
  if (result == AVERROR_INVALIDDATA || result == AVERROR_EOF || result == AVERROR(EINVAL))
    throw file_error(name_, "is not a video in a known format; for raw YUV give --size");
  check(result, name_, "open it as video");
}

void Demuxer::attach_file() {
  const auto read = [](void* opaque, std::uint8_t* bytes, int count) {
    auto& self = *static_cast<Demuxer*>(opaque);
    return self.guard_.run([&] {
      const std::size_t filled = self.file_->read_available({bytes, static_cast<std::size_t>(count)});
      return filled > 0 ? static_cast<int>(filled) : AVERROR_EOF;
    });
  };
  const auto seek = [](void* opaque, std::int64_t offset, int whence) {
    auto& self = *static_cast<Demuxer*>(opaque);
    return self.guard_.run([&]() -> std::int64_t {
      if (whence == AVSEEK_SIZE) return *self.file_->size();
      if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
      self.file_->seek(offset);
      return offset;
    });
  };
  io_ = make_io(this, {.read = read, .seek = file_->size() ? +seek : nullptr});
}

void Demuxer::probe_streams() {
  // Probing decodes, so it needs the limit too.
  std::vector<AVDictionary*> limits(context_->nb_streams);
  for (AVDictionary*& limit : limits) av_dict_set_int(&limit, "max_pixels", kMaxPixels, 0);
  // It also reads ahead, to the end of a short file, so what it logs is about packets still to come.
  const ErrorWatch watch(context_.get());
  const int result = avformat_find_stream_info(context_.get(), limits.empty() ? nullptr : limits.data());
  for (AVDictionary*& limit : limits) av_dict_free(&limit);
  guard_.rethrow();
  check(result, name_, "read its streams");
  probe_error_ = watch.message();
}

void Demuxer::choose_stream(const NoticeSink& on_notice) {
  int films = 0;
  for (AVStream* stream : streams_of(*context_)) {
    if (!is_film(*stream)) continue;
    ++films;
    if (stream_ == nullptr || rank(*stream) > rank(*stream_)) stream_ = stream;
  }
  if (stream_ == nullptr) throw file_error(name_, "has no video stream");
  const AVCodecParameters& coded = *stream_->codecpar;
  if (coded.width > 0) check_picture_size(name_, coded.width, coded.height);
  if (films > 1) {
    on_notice(fmt::format("{}: has {} video streams; taking stream {} ({}x{})", name_, films, stream_->index,
                          coded.width, coded.height));
  }
}

void Demuxer::sort_other_streams(const ReaderOptions& options) {
  std::set<std::string_view> dropped;
  for (AVStream* stream : streams_of(*context_)) {
    const bool wanted = options.keep_audio || (options.keep_tracks && !options.drop_audio);
    if (stream == stream_ || (wanted && !options.frame_rate && audio_.add_track(*stream))) continue;
    stream->discard = AVDISCARD_ALL;
    const bool retimed = options.keep_audio && options.frame_rate && kind_of(*stream) == "audio";
    dropped.insert(retimed ? "audio (--fps would put it out of step)" : kind_of(*stream));
  }
  if (context_->nb_chapters > 0) dropped.insert("chapters");
  if (!dropped.empty()) options.on_notice(fmt::format("{}: dropping {}", name_, fmt::join(dropped, ", ")));
}

bool Demuxer::read(AVPacket& packet, std::string& damage) {
  const ErrorWatch watch(context_.get());
  int result = 0;
  bool audio_fits = true;
  do {
    av_packet_unref(&packet);
    result = av_read_frame(context_.get(), &packet);
    guard_.rethrow();
    if (result >= 0 && !audio_.collect(packet)) audio_fits = false;
  } while (result == AVERROR(EAGAIN) || (result >= 0 && packet.stream_index != stream_->index));
  damage = audio_fits ? watch.message() : "an audio packet is incomplete or over 1 MiB";
  if (result >= 0) return true;
  if (damage.empty()) damage = result == AVERROR_EOF ? probe_error_ : error_text(result);
  return false;
}

}  // namespace nvc::libav
