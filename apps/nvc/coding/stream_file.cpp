#include "apps/nvc/coding/stream_file.h"

#include "apps/common/interrupt.h"
#include "io/file_error.h"

namespace nvc::cli {

StreamFile::StreamFile(const std::string& path)
    : file_(path, &interrupt_flag()), container_(open_container()) {}

Error StreamFile::named(const Error& error) const {
  const bool has_name = std::string_view(error.what()).starts_with(name() + ": ");
  return has_name ? error : file_error(name(), error.what(), error.kind());
}

ContainerReader StreamFile::open_container() {
  try {
    return ContainerReader([this](std::span<std::uint8_t> bytes) { return file_.read(bytes); });
  } catch (const Error& error) {
    throw_if_interrupted();
    throw named(error);
  }
}

std::optional<Error> StreamFile::read_packets(const PacketSink& take) {
  try {
    while (const auto packet = container_.read()) {
      if (interrupted()) break;
      take(*packet);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw named(error);
    // An interruption looks like a cut to the container.
    if (!interrupted()) return named(error);
  }
  return std::nullopt;
}

}  // namespace nvc::cli
