// Encodes a video and its audio into an .nvc file or pipe, through libnvc.
#pragma once

#include "apps/common/console.h"
#include "apps/nvc/coding/library.h"
#include "io/output_file.h"
#include "io/video_writer.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {

struct Recording {
  std::int64_t frames = 0;
  std::int64_t last_timestamp = 0;
  std::int64_t bytes = 0;
  std::int64_t video_bytes = 0;  // of the packets alone
  std::optional<Error> damage;   // in the input; it ends the input, not the encode
};

struct RecorderOptions {
  std::string encoder;  // in the library's spelling
  int keyframe_every = 0;
  bool embed_model = false;
};

// Its arguments must outlive it.
class StreamRecorder {
 public:
  // `recon` may be null.
  StreamRecorder(const LibraryEngine& engine, VideoReader& reader, const RecorderOptions& options,
                 OutputFile& file, VideoWriter* recon);
  StreamRecorder(const StreamRecorder&) = delete;
  StreamRecorder& operator=(const StreamRecorder&) = delete;

  // The first of two passes, from another reader of the same frames.
  void rehearse(VideoReader& reader);
  // Writes the whole stream, or after an interruption a shorter one. It commits no file.
  Recording record();

 private:
  void send_all(VideoReader& reader);
  void pass_on_audio(VideoReader& reader);
  void take(const nvc_packet& packet);

  VideoReader& reader_;
  int keyframe_every_;
  Callbacks callbacks_;
  Handle<nvc_encoder> encoder_{nullptr, nvc_encoder_destroy};
  Handle<nvc_writer> writer_{nullptr, nvc_writer_destroy};
  std::optional<Progress> progress_;
  bool rehearsing_ = false;
  std::int64_t packets_ = 0;
  Recording result_;
};

}  // namespace nvc::cli
