// An .nvc file or pipe that a command reads.
#pragma once

#include <optional>
#include <string>

#include "apps/nvc/options.h"
#include "codec/stream_decoder.h"
#include "io/input_file.h"
#include "kernels/error.h"

namespace nvc::cli {

struct DecodeResult {
  std::int64_t frames = 0;
  std::int64_t last_duration = 0;  // 0 if it is unknown
  double seconds = 0;
  std::optional<std::string> damage;  // the last loss; earlier ones have been printed
};

// Errors name the file.
class StreamFile {
 public:
  static void declare_path(Arguments& arguments, std::string& path);
  // Refuses the extensions of other formats.
  static void check_output_name(const std::string& path);

  explicit StreamFile(const std::string& path);

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  [[nodiscard]] const ContainerReader& container() const { return container_; }
  [[nodiscard]] ContainerReader& container() { return container_; }
  [[nodiscard]] const VideoFormat& format() const { return container_.header().format; }

  [[nodiscard]] Error named(const Error& error) const;

  // With --model if it is given, or else the embedded or the built-in model. Refuses a wrong one.
  [[nodiscard]] Engine open_engine(const EngineArguments& arguments);
  // Gives each packet to `take`. Returns the damage that stopped this, whether the container found it or
  // `take` threw it.
  std::optional<Error> read_packets(const PacketSink& take);
  // Delivers the range's good frames, up to an interruption, with progress.
  DecodeResult decode(const Engine& engine, const FrameSink& on_frame, const AudioSink& on_audio = {},
                      const FrameRange& range = {});

 private:
  ContainerReader open_container();
  [[nodiscard]] std::optional<StreamEnd> read_index();
  void seek(std::int64_t frame);
  void refuse_past_end(std::int64_t frame, const std::optional<StreamEnd>& end) const;

  InputFile file_;
  std::optional<StreamEnd> index_;
  ContainerReader container_;
};

}  // namespace nvc::cli
