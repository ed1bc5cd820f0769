// An .nvc file or pipe that a command reads.
#pragma once

#include <optional>
#include <string>

#include "apps/common/options.h"
#include "codec/common/packet_spool.h"
#include "codec/container/stream_cutter.h"
#include "codec/container/stream_decoder.h"
#include "io/input_file.h"
#include "io/output_file.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {

struct DecodeResult {
  std::int64_t frames = 0;
  std::int64_t concealed = 0;      // of those
  std::int64_t last_duration = 0;  // 0 if it is unknown
  double seconds = 0;
  std::optional<std::string> damage;  // the last loss; earlier ones have been printed
};

// Errors name the file. To the container, an interruption looks like the file's end.
class StreamFile {
 public:
  // An empty `copy` gets all the input's bytes. Then it is read in the input's place.
  explicit StreamFile(const std::string& path, TemporaryFile* copy = nullptr);
  StreamFile(const StreamFile&) = delete;
  StreamFile& operator=(const StreamFile&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] ContainerReader& container() { return *container_; }
  [[nodiscard]] const StreamHeader& header() const { return container_->header(); }

  // Adds the name to the errors of `body`, but for those that name `output`.
  void with_name(const std::function<void()>& body, const std::string& output = {}) const;

  // The range's first frame, and the one after its last. The stream must be a file or a copy.
  [[nodiscard]] std::pair<FrameMark, FrameMark> locate(const Range& range);
  // A pipe will do for this, unless the range has times.
  [[nodiscard]] FrameRange frames_of(const Range& range);

  // With --model if it is given, or else the embedded or a built-in model. Refuses a wrong one.
  [[nodiscard]] Engine open_engine(const EngineArguments& arguments) const;
  // Shows progress, and conceals lost frames. The sinks run in order on another thread, and their errors pass
  // through as they are.
  DecodeResult decode(const Engine& engine, const FrameRange& range, const FrameSink& on_frame,
                      const TrackSink& on_track = {});

 private:
  std::string name_;
  std::unique_ptr<InputFile> file_;
  std::unique_ptr<ContainerReader> container_;
};

// An empty copy for StreamFile if the input can be read only once, and otherwise null.
[[nodiscard]] std::unique_ptr<TemporaryFile> copy_if_piped(const std::string& path);

}  // namespace nvc::cli
