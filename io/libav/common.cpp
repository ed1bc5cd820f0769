#include "io/libav/common.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "io/file_error.h"
#include "io/video_reader.h"

namespace nvc {

std::optional<std::string> libav_version() { return av_version_info(); }

namespace libav {
namespace {

// Each holds frames of its own; libav itself takes no more.
constexpr int kMaxDecoderThreads = 16;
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
      if (watch == nullptr || level > AV_LOG_ERROR || !watch->message_.empty()) return;
      if (watch->context_ != nullptr && watch->context_ != context) return;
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

Owned<AVFrame> make_picture(int width, int height, AVPixelFormat format) {
  Owned<AVFrame> picture = own(av_frame_alloc());
  picture->width = width;
  picture->height = height;
  picture->format = format;
  if (av_frame_get_buffer(picture.get(), 0) < 0) throw std::bad_alloc();
  return picture;
}

bool codec_is(AVCodecID codec, int property) {
  const AVCodecDescriptor* descriptor = avcodec_descriptor_get(codec);
  return descriptor != nullptr && (descriptor->props & property) != 0;
}

std::int64_t packet_samples(const AVCodecParameters& coded, std::size_t bytes, std::int64_t stated) {
  const int fixed =
      av_get_audio_frame_duration2(const_cast<AVCodecParameters*>(&coded), static_cast<int>(bytes));
  // A lossless codec's last frame is shorter than its others.
  const bool varies =
      codec_is(coded.codec_id, AV_CODEC_PROP_LOSSLESS) && av_get_bits_per_sample(coded.codec_id) == 0;
  return fixed > 0 && !(varies && stated > 0) ? fixed : stated;
}

Owned<AVCodecContext> open_decoder(const AVCodecParameters& coded, AVRational time_base, int threads,
                                   const char* preferred) {
  const AVCodec* codec = avcodec_find_decoder_by_name(preferred);
  if (codec == nullptr) codec = avcodec_find_decoder(coded.codec_id);
  if (codec == nullptr) return nullptr;
  Owned<AVCodecContext> decoder = own(avcodec_alloc_context3(codec));
  if (avcodec_parameters_to_context(decoder.get(), &coded) < 0) throw std::bad_alloc();
  decoder->pkt_timebase = time_base;
  decoder->max_pixels = kMaxPixels;
  decoder->thread_count = std::min(threads, kMaxDecoderThreads);
  if (avcodec_open2(decoder.get(), codec, nullptr) < 0) return nullptr;
  return decoder;
}

}  // namespace libav
}  // namespace nvc
