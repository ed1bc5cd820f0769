// An .nvc file or pipe that a command reads.
#pragma once

#include <optional>
#include <string>

#include "apps/nvc/arguments.h"
#include "codec/container.h"
#include "codec/engine.h"
#include "io/input_file.h"
#include "kernels/error.h"

namespace nvc::cli {

struct DecodeResult {
  std::int64_t frames = 0;
  std::int64_t last_duration = 0;  // 0 unless the stream's last frame was reached
  double seconds = 0;
  std::optional<Error> damage;  // what stopped the decode early
};

// Errors name the file.
class StreamFile {
 public:
  static void declare_path(Arguments& arguments, std::string& path);

  explicit StreamFile(const std::string& path);

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  [[nodiscard]] const ContainerReader& container() const { return container_; }
  [[nodiscard]] const VideoFormat& format() const { return container_.header().format; }

  // Gives each packet to `take` until it returns false or the stream ends. Returns the damage that
  // stopped this, whether the container found it or `take` threw it.
  std::optional<Error> read_packets(const std::function<bool(Packet)>& take);
  // Delivers the good frames, up to the limit or an interruption, with progress. Refuses a wrong model first.
  DecodeResult decode(const Engine& engine, const FrameSink& on_frame,
                      std::optional<std::int64_t> limit = {});

 private:
  [[nodiscard]] Error named(const Error& error) const;
  ContainerReader open_container();
  std::optional<Packet> read_packet();
  void check_model(const Engine& engine) const;
  [[nodiscard]] std::optional<std::int64_t> count_frames();

  InputFile file_;
  std::optional<std::int64_t> expected_frames_;
  ContainerReader container_;
};

}  // namespace nvc::cli
