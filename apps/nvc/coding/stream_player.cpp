#include "apps/nvc/coding/stream_player.h"

#include <fmt/core.h>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "io/file_error.h"

namespace nvc::cli {

StreamPlayer::StreamPlayer(const std::string& path, const TrackSink& on_audio)
    : file_(path, &interrupt_flag()) {
  callbacks_.read = [this](std::span<std::uint8_t> bytes) {
    const std::size_t count = file_.read_available(bytes);
    if (interrupted()) nvc_reader_cancel(reader_.get());
    return count;
  };
  if (file_.size()) callbacks_.seekable = &file_;
  if (on_audio)
    callbacks_.on_audio = [on_audio](const nvc_audio_packet& packet) { on_audio(api::import_audio(packet)); };
  // decode() replaces these two.
  callbacks_.on_frame = [](const nvc_frame& /*frame*/) {};
  callbacks_.on_loss = report_error;
  const nvc_io io = callbacks_.io();
  nvc_reader* reader = nullptr;
  const nvc_status status = nvc_reader_create(nullptr, &io, &reader);
  reader_.reset(reader);
  if (status < 0) throw_if_interrupted();
  check(status, name());
  check(nvc_reader_format(reader_.get(), &format_));
}

nvc_stream_info StreamPlayer::describe() const {
  nvc_stream_info info{.struct_size = sizeof info};
  check(nvc_reader_describe(reader_.get(), &info));
  return info;
}

std::vector<Track> StreamPlayer::audio_tracks() const {
  std::vector<Track> tracks;
  for (int index = 0; index < describe().audio_tracks; ++index) {
    nvc_audio_track track{.struct_size = sizeof track};
    check(nvc_reader_track(reader_.get(), index, &track));
    tracks.push_back(api::import_track(track));
  }
  return tracks;
}

LibraryEngine StreamPlayer::open_engine(const EngineArguments& arguments) const {
  const nvc_stream_info stream = describe();
  LibraryEngine engine = [&] {
    try {
      return cli::open_engine(arguments, {static_cast<const std::uint8_t*>(stream.model), stream.model_size});
    } catch (const Error& error) {
      if (stream.model == nullptr || !arguments.model_path().empty()) throw;
      throw file_error(name(), std::string("cannot start with its embedded model: ") + error.what(),
                       error.kind());
    }
  }();
  if (engine.info.model_hash != format_.model_hash) {
    throw file_error(
        name(), fmt::format("{}needs model {}, but the one loaded is {}; give the right one with --model",
                            stream.model_is_damaged != 0 ? "its embedded model is damaged; it " : "",
                            hash_text(format_.model_hash), hash_text(engine.info.model_hash)));
  }
  return engine;
}

DecodeResult StreamPlayer::decode(const LibraryEngine& engine,
                                  const std::function<void(const Frame&)>& on_frame, std::int64_t first,
                                  std::optional<std::int64_t> limit) {
  std::optional<std::int64_t> expected = limit;
  if (const std::int64_t rest = describe().frames - first; rest > 0)
    expected = std::min(rest, limit.value_or(rest));
  Progress progress("decoding", expected);
  DecodeResult result;
  callbacks_.on_frame = [&, layout = format().layout](const nvc_frame& frame) {
    on_frame(frame_in(frame, layout));
    progress.update(++result.frames);
  };
  callbacks_.on_loss = [&](const std::string& message) {
    if (result.damage) report_error(*result.damage);
    result.damage = name() + ": " + message;
  };
  const std::string options =
      fmt::format("seek={}", first) + (limit ? fmt::format(" frames={}", *limit) : "");
  const nvc_status status = nvc_reader_decode(reader_.get(), engine.handle.get(), options.c_str());
  if (status != NVC_ERROR_DAMAGED && status != NVC_ERROR_CANCELLED) check(status, name());
  result.last_duration = describe().last_duration;
  result.seconds = progress.seconds();
  return result;
}

}  // namespace nvc::cli
