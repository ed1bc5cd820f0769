#include "apps/nvc/coding/stream_file.h"

#include <fmt/core.h>

#include <filesystem>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/task_queue.h"
#include "io/file_error.h"
#include "io/frame_rate.h"
#include "nn/model.h"

namespace nvc::cli {

StreamFile::StreamFile(const std::string& path, TemporaryFile* copy) : name_(input_name(path)) {
  if (copy == nullptr || copy->empty()) file_ = std::make_unique<InputFile>(path, &interrupt_flag());
  ByteSource source = [this](std::span<std::uint8_t> bytes) {
    return interrupted() ? 0 : file_->read(bytes);
  };
  RandomAccess access;
  if (copy != nullptr) {
    std::vector<std::uint8_t> block(std::size_t{1} << 16);
    for (std::size_t count = 0; file_ && (count = source(block)) > 0;)
      copy->append(std::span(block).first(count));
    copy->seek(0);
    access = {copy->size(), [copy](std::int64_t offset) { copy->seek(offset); }};
    source = [copy](std::span<std::uint8_t> bytes) {
      return interrupted() ? 0 : copy->read(bytes.data(), bytes.size());
    };
  } else if (const auto size = file_->size()) {
    access = {*size, [this](std::int64_t offset) { file_->seek(offset); }};
  }
  with_name([&] { container_ = std::make_unique<ContainerReader>(source, access); });
}

void StreamFile::with_name(const std::function<void()>& body, const std::string& output) const {
  try {
    body();
  } catch (const Error& error) {
    throw_if_interrupted();
    const std::string_view message = error.what();
    if (message.starts_with(name_ + ": ") || message.starts_with(output + ": ")) throw;
    throw file_error(name_, error.what(), error.kind());
  }
}

std::pair<FrameMark, FrameMark> StreamFile::locate(const Range& range) {
  const TimeRange& times = range.times;
  const Rational base = header().format.time_base;
  FrameIndex index(*container_);
  // Times count from the first frame, or from the one that is named.
  const FrameMark origin = find_frame(index, range.first_frame);
  const FrameMark first = times.start > 0 && origin.time != kMaxTime
                              ? find_frame(index, 0, origin.time + first_tick_at(times.start, base))
                              : origin;
  throw_if_interrupted();
  if (first.time == kMaxTime) {
    throw file_error(name_, times.start > 0 ? fmt::format("has no frame from {:g} s on", times.start)
                                            : fmt::format("has no frame {}; its last is {}",
                                                          range.first_frame, first.number - 1));
  }
  FrameMark end = find_frame(index, first.number + range.max_frames.value_or(kMaxTime));
  if (times.duration) {
    const FrameMark timed =
        find_frame(index, first.number + 1, origin.time + first_tick_at(times.start + *times.duration, base));
    if (timed.number < end.number) end = timed;
  }
  return {first, end};
}

FrameRange StreamFile::frames_of(const Range& range) {
  if (!range.has_times())
    return {range.first_frame, range.max_frames ? range.first_frame + *range.max_frames : FrameRange().end};
  const auto [first, end] = locate(range);
  return {first.number, end.time == kMaxTime ? FrameRange().end : end.number};
}

Engine StreamFile::open_engine(const EngineArguments& arguments) const {
  const std::vector<std::uint8_t>& embedded = container_->model();
  const std::uint64_t hash = header().model_hash;
  std::shared_ptr<const Model> model;
  if (arguments.model_path().empty()) {
    model = embedded.empty() ? built_in_model(hash)
                             : load_model(embedded, name_ + ": cannot start with its embedded model");
  }
  if (!model) model = arguments.load_model();
  if (model->hash != hash) {
    throw file_error(
        name_, fmt::format("{}needs model {}, but the one loaded is {}; give the right one with --model",
                           header().has_model && embedded.empty() ? "its embedded model is damaged; it " : "",
                           hash_text(hash), hash_text(model->hash)));
  }
  return Engine(arguments.open_device(), model);
}

DecodeResult StreamFile::decode(const Engine& engine, const FrameRange& range, const FrameSink& on_frame,
                                const TrackSink& on_track) {
  const auto& known = container_->end();
  const std::int64_t end = std::min(range.end, known ? known->shown_frames() : range.end);
  Progress progress("decoding", end != FrameRange().end ? std::optional(end - range.first) : std::nullopt);
  DecodeResult result;
  TaskQueue output(queued_frames(engine.device(), header().format.layout));
  bool is_in_sink = false;
  const auto deliver = [&](const auto& sink, auto value) {
    is_in_sink = true;
    output.post([&sink, value = std::move(value)]() mutable { sink(std::move(value)); });
    is_in_sink = false;
  };
  StreamSinks sinks{.on_frame =
                        [&](const Frame& frame, std::int64_t /*number*/, bool concealed) {
                          deliver(on_frame, frame);
                          result.concealed += concealed ? 1 : 0;
                          progress.update(++result.frames);
                        },
                    .on_loss =
                        [&](const Loss& loss) {
                          if (result.damage) report_error(*result.damage);
                          result.damage = name_ + ": " + loss.describe();
                        },
                    .is_cancelled = interrupted,
                    .is_starved = [this] { return file_ && file_->would_wait(); }};
  if (on_track) sinks.on_track = [&](TrackPacket packet) { deliver(on_track, std::move(packet)); };
  try {
    result.last_duration = decode_stream(engine, *container_, range, sinks, {.conceal = true});
  } catch (const Error&) {
    if (is_in_sink) throw;
    with_name([] { throw; });
  }
  output.drain();
  result.seconds = progress.seconds();
  return result;
}

std::unique_ptr<TemporaryFile> copy_if_piped(const std::string& path) {
  std::error_code unknown;
  return path == "-" || std::filesystem::is_other(path, unknown) ? std::make_unique<TemporaryFile>()
                                                                 : nullptr;
}

}  // namespace nvc::cli
