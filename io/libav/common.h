// libav's headers, owners for its objects, and its errors.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

#include <exception>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "codec/common/track.h"

namespace nvc::libav {

constexpr std::int64_t kMaxPixels = std::int64_t{kMaxPictureSide + 128} * (kMaxPictureSide + 128);

struct Release {
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVCodecParameters* coded) const { avcodec_parameters_free(&coded); }
  void operator()(AVFormatContext* context) const;
  void operator()(AVIOContext* io) const;
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

template <class T>
Owned<T> own(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return Owned<T>(allocated);
}

class Dictionary {
 public:
  // Like "preset=fast crf=16".
  explicit Dictionary(const std::string& options) {
    av_dict_parse_string(&entries_, options.c_str(), "=", " ", 0);
  }
  ~Dictionary() { av_dict_free(&entries_); }
  Dictionary(const Dictionary&) = delete;
  Dictionary& operator=(const Dictionary&) = delete;

  AVDictionary** get() { return &entries_; }

 private:
  AVDictionary* entries_ = nullptr;
};

// Carries an exception from one of our callbacks across libav's C frames.
class CallbackGuard {
 public:
  template <class Body>
  auto run(const Body& body) noexcept -> decltype(body()) {
    try {
      return body();
    } catch (...) {
      failure_ = std::current_exception();
      return AVERROR(EIO);
    }
  }
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::exception_ptr failure_;
};

// Some demuxers report a cut or skipped data only in the log. While this lives, it keeps the first error
// that `context`, or if that is null anything, logs on this thread.
class ErrorWatch {
 public:
  explicit ErrorWatch(const void* context);
  ~ErrorWatch();
  ErrorWatch(const ErrorWatch&) = delete;
  ErrorWatch& operator=(const ErrorWatch&) = delete;

  [[nodiscard]] const std::string& message() const { return message_; }
  // Keeps libav off standard error, and feeds the watches.
  static void take_over_log();

 private:
  const void* context_;
  std::string message_;
};

[[nodiscard]] std::string error_text(int code);
// Throws if `code` is an error. `action` is like "write".
void check(int code, const std::string& name, const char* action);

// FFmpeg 7 made the write callback's buffer const.
using WriteBuffer = std::conditional_t<(LIBAVFORMAT_VERSION_MAJOR >= 61), const std::uint8_t*, std::uint8_t*>;

struct IoCallbacks {
  int (*read)(void* opaque, std::uint8_t* bytes, int count) = nullptr;
  int (*write)(void* opaque, WriteBuffer bytes, int count) = nullptr;
  std::int64_t (*seek)(void* opaque, std::int64_t offset, int whence) = nullptr;
};

[[nodiscard]] Owned<AVIOContext> make_io(void* opaque, const IoCallbacks& callbacks);
[[nodiscard]] Owned<AVFrame> make_picture(int width, int height, AVPixelFormat format);

[[nodiscard]] inline AVRational to_av(Rational value) { return {value.num, value.den}; }
[[nodiscard]] inline Rational from_av(AVRational value) { return {value.num, value.den}; }
[[nodiscard]] inline bool is_positive(AVRational value) { return value.num > 0 && value.den > 0; }
[[nodiscard]] inline bool is_known(std::int64_t time) { return time > -kMaxTime && time < kMaxTime; }

[[nodiscard]] inline std::span<AVStream*> streams_of(const AVFormatContext& context) {
  return {context.streams, context.nb_streams};
}
[[nodiscard]] inline bool is_cover(const AVStream& stream) {
  return (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
}
// `property` is an AV_CODEC_PROP_ flag.
[[nodiscard]] bool codec_is(AVCodecID codec, int property);
// How many samples an audio packet decodes to. `stated` is what its duration says, or 0.
[[nodiscard]] std::int64_t packet_samples(const AVCodecParameters& coded, std::size_t bytes,
                                          std::int64_t stated);
// Null if libav has none that takes these parameters. The preferred one is taken if libav has it.
[[nodiscard]] Owned<AVCodecContext> open_decoder(const AVCodecParameters& coded, AVRational time_base,
                                                 int threads = 1, const char* preferred = nullptr);

}  // namespace nvc::libav
