// Opens a container, chooses its video stream and reads that stream's packets.
#pragma once

#include "io/input_file.h"
#include "io/libav/audio.h"
#include "io/libav/common.h"
#include "io/video_reader.h"

namespace nvc::libav {

constexpr std::int64_t kMaxPixels = std::int64_t{kMaxPictureSide + 128} * (kMaxPictureSide + 128);

class Demuxer {
 public:
  // Without a file, `path` is a numbered sequence of images.
  Demuxer(const std::string& path, std::unique_ptr<InputFile> file, const ReaderOptions& options);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] AVFormatContext& context() const { return *context_; }
  [[nodiscard]] AVStream& stream() const { return *stream_; }
  // Gets the audio that read() passes.
  [[nodiscard]] AudioCollector& audio() { return audio_; }
  [[nodiscard]] const AudioCollector& audio() const { return audio_; }

  // False at the end. `damage` gets the cause if data was missing or skipped on the way.
  bool read(AVPacket& packet, std::string& damage);

 private:
  void open(const std::string& path);
  void attach_file();
  void probe_streams();
  void choose_stream(const NoticeSink& on_notice);
  void sort_other_streams(const ReaderOptions& options);

  std::string name_;
  std::unique_ptr<InputFile> file_;
  CallbackGuard guard_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> context_;
  AVStream* stream_ = nullptr;
  AudioCollector audio_;
  std::string probe_error_;
};

}  // namespace nvc::libav
