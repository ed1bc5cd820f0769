#include "io/libav/common.h"

#include <array>
#include <cstdio>

#include "io/file_error.h"
#include "io/video_reader.h"

namespace nvc {

std::optional<std::string> libav_version() { return av_version_info(); }

namespace libav {
namespace {

constexpr int kIoBufferBytes = 1 << 16;

thread_local ErrorWatch* current_watch = nullptr;

}  // namespace

void Release::operator()(AVFormatContext* context) const {
  if (context->iformat != nullptr) {
    avformat_close_input(&context);
  } else {
    avformat_free_context(context);
  }
}

void Release::operator()(AVIOContext* io) const {
  av_free(io->buffer);
  avio_context_free(&io);
}

ErrorWatch::ErrorWatch(const void* context) : context_(context) { current_watch = this; }

ErrorWatch::~ErrorWatch() { current_watch = nullptr; }

void ErrorWatch::take_over_log() {
  [[maybe_unused]] static const bool done = [] {
    av_log_set_callback([](void* context, int level, const char* format, va_list arguments) {
      ErrorWatch* watch = current_watch;
      if (watch == nullptr || watch->context_ != context || level > AV_LOG_ERROR || !watch->message_.empty())
        return;
      std::array<char, 200> text{};
      std::vsnprintf(text.data(), text.size(), format, arguments);
      watch->message_ = text.data();
      watch->message_.erase(watch->message_.find_last_not_of(".\n ") + 1);
    });
    return true;
  }();
}

std::string error_text(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(code, text.data(), text.size());
  return text.data();
}

void check(int code, const std::string& name, const char* action) {
  if (code < 0) throw file_error(name, std::string("cannot ") + action + ": " + error_text(code));
}

Owned<AVIOContext> make_io(void* opaque, const IoCallbacks& callbacks) {
  auto* buffer = static_cast<unsigned char*>(av_malloc(kIoBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  return own(avio_alloc_context(buffer, kIoBufferBytes, callbacks.write != nullptr ? 1 : 0, opaque,
                                callbacks.read, callbacks.write, callbacks.seek));
}

Owned<AVFrame> make_picture(const FrameLayout& layout) {
  Owned<AVFrame> picture = own(av_frame_alloc());
  picture->width = layout.width;
  picture->height = layout.height;
  picture->format = pixel_format_of(layout);
  if (av_frame_get_buffer(picture.get(), 0) < 0) throw std::bad_alloc();
  return picture;
}

}  // namespace libav
}  // namespace nvc
