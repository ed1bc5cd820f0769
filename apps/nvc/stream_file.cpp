#include "apps/nvc/stream_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "apps/nvc/console.h"
#include "apps/nvc/interrupt.h"
#include "codec/decoder.h"
#include "io/file_error.h"

namespace nvc::cli {

void StreamFile::declare_path(Arguments& arguments, std::string& path) {
  arguments.value("INPUT", "", "An .nvc stream, or - for standard input", text_into(path), Count::kRequired);
}

StreamFile::StreamFile(const std::string& path)
    : file_(path, &interrupt_flag()), expected_frames_(count_frames()), container_(open_container()) {}

Error StreamFile::named(const Error& error) const {
  const bool has_name = std::string_view(error.what()).starts_with(name() + ": ");
  return has_name ? error : file_error(name(), error.what(), error.kind());
}

std::optional<std::int64_t> StreamFile::count_frames() {
  if (!file_.size()) return std::nullopt;
  std::vector<std::uint8_t> tail(std::min<std::size_t>(*file_.size(), kStreamTailBytes));
  file_.seek(*file_.size() - std::ssize(tail));
  tail.resize(file_.read(tail));
  file_.seek(0);
  const auto end = find_stream_end(tail);
  return end ? std::optional(end->frames) : std::nullopt;
}

ContainerReader StreamFile::open_container() {
  try {
    return ContainerReader([this](std::span<std::uint8_t> bytes) { return file_.read(bytes); });
  } catch (const Error& error) {
    throw_if_interrupted();
    throw named(error);
  }
}

std::optional<Packet> StreamFile::read_packet() {
  try {
    return container_.read();
  } catch (const Error& error) {
    throw named(error);
  }
}

std::optional<Error> StreamFile::read_packets(const std::function<bool(Packet)>& take) {
  try {
    while (auto packet = read_packet()) {
      if (interrupted() || !take(std::move(*packet))) break;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    // An interruption looks like a cut to the container.
    if (!interrupted()) return named(error);
  }
  return std::nullopt;
}

void StreamFile::check_model(const Engine& engine) const {
  const std::uint64_t needed = container_.header().model_hash;
  if (needed == engine.model_hash()) return;
  throw file_error(name(),
                   fmt::format("needs model {}, but the one loaded is {}; give the right one with --model",
                               hash_text(needed), hash_text(engine.model_hash())));
}

DecodeResult StreamFile::decode(const Engine& engine, const FrameSink& on_frame,
                                std::optional<std::int64_t> limit) {
  check_model(engine);
  const std::int64_t wanted = limit.value_or(std::numeric_limits<std::int64_t>::max());
  Progress progress("decoding", expected_frames_ ? std::min(*expected_frames_, wanted) : limit);
  DecodeResult result;
  Decoder decoder(engine, format(), [&](const Frame& frame) {
    if (result.frames == wanted) return;
    on_frame(frame);
    progress.update(++result.frames);
  });

  const auto inspect = make_packet_inspector(format());
  std::int64_t missing = wanted;
  bool decoder_failed = false;
  result.damage = read_packets([&](Packet packet) {
    if (limit && inspect(packet).index < wanted) --missing;
    decoder_failed = true;  // stays so if send() throws
    decoder.send(std::move(packet));
    decoder_failed = false;
    return missing > 0;
  });
  try {
    if (!decoder_failed) decoder.finish();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    // Packets that were not read leave a gap, which is no news.
    if (!result.damage && !interrupted()) result.damage = named(error);
  }

  if (result.frames == wanted) result.damage.reset();
  if (const auto& end = container_.end(); end && end->frames == result.frames)
    result.last_duration = end->last_duration;
  result.seconds = progress.seconds();
  return result;
}

}  // namespace nvc::cli
