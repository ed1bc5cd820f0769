#include "io/libav/input.h"

#include <limits>
#include <utility>
#include <vector>

#include "io/file_error.h"
#include "io/frame_source.h"

namespace nvc::libav {

Input::Input(const std::string& path, std::unique_ptr<InputFile> file, std::vector<std::string> images)
    : name_(input_name(path)), file_(std::move(file)), images_(std::move(images)) {
  ErrorWatch::take_over_log();
  open(file_ ? path : images_.at(0));
  probe_streams();
  if (!is_pipe()) add_listed_files(path, files_);
}

void Input::open(const std::string& path) {
  const bool mp4 = file_ && starts_like_mp4(*file_);
  // libav opens named files itself, since some formats refer to their neighbours.
  if (file_ && (path == "-" || !file_->size())) attach_file();
  // A playlist must not reach the network, and the name of an existing image is no pattern. The parts of a
  // joined transport stream may number their streams differently.
  Dictionary settings("protocol_whitelist=file pattern_type=none merge_pmt_versions=1");
  AVFormatContext* context = own(avformat_alloc_context()).release();
  context->pb = io_.get();
  watch_files(*context);
  const int result = avformat_open_input(&context, io_ ? "" : ("file:" + path).c_str(),
                                         file_ ? nullptr : av_find_input_format("image2"), settings.get());
  context_.reset(context);
  guard_.rethrow();
  if (result >= 0) return;
  if (mp4) throw file_error(name_, "the MP4 is incomplete or unreadable: its index is missing or damaged");
  if (result == AVERROR_INVALIDDATA || result == AVERROR_EOF || result == AVERROR(EINVAL))
    throw file_error(name_, "is not a video in a known format; for raw YUV give --size");
  check(result, name_, "open it as video");
}

void Input::watch_files(AVFormatContext& context) {
  static const auto open_file = context.io_open;
  context.opaque = this;
  context.io_open = [](AVFormatContext* opener, AVIOContext** io, const char* url, int flags,
                       AVDictionary** options) {
    // Some demuxers lend the callback to an inner context without its pointer.
    if (auto* self = static_cast<Input*>(opener->opaque)) {
      self->guard_.run([&] {
        self->files_.emplace(std::string_view(url).starts_with("file:") ? url + 5 : url);
        return 0;
      });
    }
    return open_file(opener, io, url, flags, options);
  };
}

void Input::attach_file() {
  const auto read = [](void* opaque, std::uint8_t* bytes, int count) {
    auto& self = *static_cast<Input*>(opaque);
    return self.guard_.run([&] {
      const std::size_t filled = self.file_->read_available({bytes, static_cast<std::size_t>(count)});
      return filled > 0 ? static_cast<int>(filled) : AVERROR_EOF;
    });
  };
  const auto seek = [](void* opaque, std::int64_t offset, int whence) {
    auto& self = *static_cast<Input*>(opaque);
    return self.guard_.run([&]() -> std::int64_t {
      if (whence == AVSEEK_SIZE) return *self.file_->size();
      if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
      self.file_->seek(offset);
      return offset;
    });
  };
  io_ = make_io(this, {.read = read, .seek = file_->size() ? +seek : nullptr});
}

void Input::probe_streams() {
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

Arrival Input::read() {
  if (!again_.empty()) {
    Arrival arrival = std::move(again_.front());
    again_.pop_front();
    return arrival;
  }
  if (!file_) return read_image();
  const ErrorWatch watch(context_.get());
  Owned<AVPacket> packet = own(av_packet_alloc());
  int result = 0;
  do {
    result = av_read_frame(context_.get(), packet.get());
    guard_.rethrow();
  } while (result == AVERROR(EAGAIN));
  if (result >= 0) return {std::move(packet), watch.message()};
  if (!watch.message().empty()) return {nullptr, watch.message()};
  return {nullptr, result == AVERROR_EOF ? probe_error_ : error_text(result)};
}

Arrival Input::read_image() {
  if (images_read_ == images_.size()) return {};
  InputFile image(images_[images_read_]);
  const std::int64_t size = image.size().value_or(0);
  Arrival arrival{own(av_packet_alloc())};
  AVPacket& packet = *arrival.packet;
  if (size == 0 || size > std::numeric_limits<int>::max() / 2) {
    arrival.damage = image.name() + " is empty or over 1 GiB";
  } else {
    check(av_new_packet(&packet, static_cast<int>(size)), image.name(), "read");
    av_shrink_packet(&packet, static_cast<int>(image.read({packet.data, static_cast<std::size_t>(size)})));
  }
  packet.pts = packet.dts = static_cast<std::int64_t>(images_read_++);
  packet.duration = 1;
  packet.flags = AV_PKT_FLAG_KEY;
  return arrival;
}

}  // namespace nvc::libav
