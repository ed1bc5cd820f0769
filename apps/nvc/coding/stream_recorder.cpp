#include "apps/nvc/coding/stream_recorder.h"

#include "apps/common/interrupt.h"

namespace nvc::cli {
namespace {

std::optional<Frame> read_frame(VideoReader& reader, std::optional<Error>& damage) {
  try {
    return reader.read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    damage = error;
    return std::nullopt;
  }
}

}  // namespace

StreamRecorder::StreamRecorder(const LibraryEngine& engine, VideoReader& reader,
                               const RecorderOptions& options, OutputFile& file, VideoWriter* recon)
    : reader_(reader), keyframe_every_(options.keyframe_every) {
  callbacks_.write = [this, &file](std::span<const std::uint8_t> bytes) {
    file.write(bytes);
    result_.bytes += std::ssize(bytes);
  };
  callbacks_.on_packet = [this](const nvc_packet& packet) { take(packet); };
  if (recon != nullptr)
    callbacks_.on_frame = [this, recon](const nvc_frame& frame) {
      recon->write(frame_in(frame, reader_.format().layout));
    };
  const nvc_io io = callbacks_.io();
  const nvc_format format = api::export_format(reader.format());
  encoder_ = create(nvc_encoder_destroy, nvc_encoder_create, engine.handle.get(), &format,
                    options.encoder.c_str(), &io);
  writer_ = create(nvc_writer_destroy, nvc_writer_create, engine.handle.get(), &format,
                   options.embed_model ? "embed-model=1" : "", &io);
  for (const Track& track : reader.audio_tracks()) {
    const nvc_audio_track view = api::export_track(track);
    check(nvc_writer_add_track(writer_.get(), &view));
  }
}

void StreamRecorder::rehearse(VideoReader& reader) {
  rehearsing_ = true;
  progress_.emplace("first pass", reader.expected_frames());
  send_all(reader);
  throw_if_interrupted();
  check(nvc_encoder_rewind(encoder_.get()));
  rehearsing_ = false;
  // The second pass meets the same damage, and reports it.
  result_ = {};
}

Recording StreamRecorder::record() {
  progress_.emplace("encoding", reader_.expected_frames());
  send_all(reader_);
  if (result_.frames == 0) throw Interrupted();
  if (interrupted() && result_.frames > packets_)
    notice("finishing the frames already read; interrupt again to quit and keep nothing");
  check(nvc_encoder_finish(encoder_.get()));
  check(nvc_writer_finish(writer_.get(), reader_.last_duration()));
  progress_.reset();
  return result_;
}

void StreamRecorder::send_all(VideoReader& reader) {
  reader.set_allocator([this](const FrameLayout& layout) {
    nvc_frame lent{.struct_size = sizeof lent};
    check(nvc_encoder_lend(encoder_.get(), &lent));
    return frame_in(lent, layout);
  });
  while (const auto frame = read_frame(reader, result_.damage)) {
    pass_on_audio(reader);
    nvc_frame view = api::export_frame(*frame);
    view.keyframe = keyframe_every_ > 0 && result_.frames % keyframe_every_ == 0 ? 1 : 0;
    check(nvc_encoder_send(encoder_.get(), &view));
    ++result_.frames;
    result_.last_timestamp = frame->timestamp;
  }
  pass_on_audio(reader);
}

void StreamRecorder::pass_on_audio(VideoReader& reader) {
  for (const TrackPacket& packet : reader.take_audio()) {
    const nvc_audio_packet view = api::export_audio(packet);
    check(nvc_writer_write_audio(writer_.get(), &view));
  }
}

void StreamRecorder::take(const nvc_packet& packet) {
  rehearsing_ ? throw_if_interrupted() : check(nvc_writer_write(writer_.get(), &packet));
  const std::int64_t packets = packet.number + 1;
  if (!rehearsing_) packets_ = packets;
  result_.video_bytes += static_cast<std::int64_t>(packet.size);
  const double seconds = static_cast<double>(packets) / reader_.format().frame_rate.value();
  if (progress_) progress_->update(packets, kilobits_per_second(result_.video_bytes, seconds));
}

}  // namespace nvc::cli
