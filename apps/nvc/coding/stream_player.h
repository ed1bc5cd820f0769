// An .nvc file or pipe that a command decodes, through libnvc.
#pragma once

#include <optional>
#include <string>

#include "apps/nvc/coding/library.h"

namespace nvc::cli {

struct DecodeResult {
  std::int64_t frames = 0;
  std::int64_t last_duration = 0;  // 0 if it is unknown
  double seconds = 0;
  std::optional<std::string> damage;  // the last loss; earlier ones have been printed
};

// Errors name the file.
class StreamPlayer {
 public:
  // Without `on_audio`, the audio is passed over.
  explicit StreamPlayer(const std::string& path, const TrackSink& on_audio = {});
  StreamPlayer(const StreamPlayer&) = delete;
  StreamPlayer& operator=(const StreamPlayer&) = delete;

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  [[nodiscard]] VideoFormat format() const { return api::import_format(format_); }
  [[nodiscard]] std::vector<Track> audio_tracks() const;

  // With --model if it is given, or else the embedded or the built-in model. Refuses a wrong one.
  [[nodiscard]] LibraryEngine open_engine(const EngineArguments& arguments) const;
  // Delivers the good frames among `limit` from `first` on, up to an interruption, with progress. They are
  // not to be kept.
  DecodeResult decode(const LibraryEngine& engine, const std::function<void(const Frame&)>& on_frame,
                      std::int64_t first = 0, std::optional<std::int64_t> limit = {});

 private:
  [[nodiscard]] nvc_stream_info describe() const;

  InputFile file_;
  Callbacks callbacks_;
  Handle<nvc_reader> reader_{nullptr, nvc_reader_destroy};
  nvc_format format_{.struct_size = sizeof format_};
};

}  // namespace nvc::cli
