// An .nvc file or pipe whose packets a command reads without decoding them.
#pragma once

#include <optional>
#include <string>

#include "codec/container/container.h"
#include "io/input_file.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {

// Errors name the file.
class StreamFile {
 public:
  explicit StreamFile(const std::string& path);

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  [[nodiscard]] const ContainerReader& container() const { return container_; }
  [[nodiscard]] ContainerReader& container() { return container_; }
  [[nodiscard]] const VideoFormat& format() const { return container_.header().format; }

  [[nodiscard]] Error named(const Error& error) const;

  // Gives each packet to `take`. Returns the damage that stopped this, whether the container found it or
  // `take` threw it.
  std::optional<Error> read_packets(const PacketSink& take);

 private:
  ContainerReader open_container();

  InputFile file_;
  ContainerReader container_;
};

}  // namespace nvc::cli
