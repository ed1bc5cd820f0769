#include "apps/nvc/stream_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "apps/nvc/console.h"
#include "apps/nvc/interrupt.h"
#include "io/file_error.h"
#include "io/parse.h"
#include "nn/model.h"

namespace nvc::cli {

void StreamFile::declare_path(Arguments& arguments, std::string& path) {
  arguments.value("INPUT", "", "An .nvc stream, or - for standard input", text_into(path), Count::kRequired);
}

void StreamFile::check_output_name(const std::string& path) {
  for (const char* other : {".mp4", ".mkv", ".y4m", ".yuv"}) {
    if (lowercase_extension(path) == other)
      throw file_error(path, "this command writes .nvc streams; decode writes this format",
                       ErrorKind::kUsage);
  }
}

StreamFile::StreamFile(const std::string& path)
    : file_(path, &interrupt_flag()), index_(read_index()), container_(open_container()) {}

Error StreamFile::named(const Error& error) const {
  const bool has_name = std::string_view(error.what()).starts_with(name() + ": ");
  return has_name ? error : file_error(name(), error.what(), error.kind());
}

std::optional<StreamEnd> StreamFile::read_index() {
  if (!file_.size()) return std::nullopt;
  std::vector<std::uint8_t> tail(std::min<std::size_t>(*file_.size(), kStreamTailBytes));
  file_.seek(*file_.size() - std::ssize(tail));
  tail.resize(file_.read(tail));
  file_.seek(0);
  return find_stream_end(tail);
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

Engine StreamFile::open_engine(const EngineArguments& arguments) {
  const StreamHeader& header = container_.header();
  const std::vector<std::uint8_t> embedded = container_.take_model();
  std::shared_ptr<const Model> model;
  if (embedded.empty() || !arguments.model_path().empty()) {
    model = arguments.load_model();
  } else {
    try {
      model = load_model(embedded);
    } catch (const Error& error) {
      throw file_error(name(), std::string("cannot use its embedded model: ") + error.what());
    }
  }
  if (model->hash != header.model_hash) {
    throw file_error(
        name(), fmt::format("{}needs model {}, but the one loaded is {}; give the right one with --model",
                            header.has_model && embedded.empty() ? "its embedded model is damaged; it " : "",
                            hash_text(header.model_hash), hash_text(model->hash)));
  }
  return Engine(arguments.open_device(), std::move(model));
}

void StreamFile::refuse_past_end(std::int64_t frame, const std::optional<StreamEnd>& end) const {
  if (end && frame > 0 && frame >= end->frames)
    throw file_error(name(), fmt::format("has no frame {}; its last is {}", frame, end->frames - 1));
}

void StreamFile::seek(std::int64_t frame) {
  const auto keyframe = index_ ? index_->keyframe_for(frame) : std::nullopt;
  if (!keyframe || keyframe->frame == 0 || keyframe->offset >= file_.size()) return;
  file_.seek(keyframe->offset);
  container_.restart_at(*keyframe);
}

DecodeResult StreamFile::decode(const Engine& engine, const FrameSink& on_frame, const AudioSink& on_audio,
                                const FrameRange& range) {
  refuse_past_end(range.first, index_);
  seek(range.first);
  const std::int64_t expected_end = index_ ? std::min(index_->frames, range.end) : range.end;
  Progress progress(
      "decoding", expected_end < FrameRange().end ? std::optional(expected_end - range.first) : std::nullopt);
  DecodeResult result;
  const auto show = [&](const Frame& frame, std::int64_t /*number*/) {
    on_frame(frame);
    progress.update(++result.frames);
  };
  const auto report = [&](const Loss& loss) {
    if (result.damage) report_error(*result.damage);
    result.damage = name() + ": " + loss.describe();
  };
  result.last_duration = decode_stream(engine, container_, range, {show, report, on_audio, interrupted});

  if (result.frames == 0) refuse_past_end(range.first, container_.end());
  result.seconds = progress.seconds();
  return result;
}

}  // namespace nvc::cli
