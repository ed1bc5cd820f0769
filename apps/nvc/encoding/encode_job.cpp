#include "apps/nvc/encoding/encode_job.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <utility>

#include "apps/common/interrupt.h"
#include "apps/eval/metrics/metrics.h"
#include "apps/nvc/encoding/read_ahead.h"
#include "io/file_error.h"
#include "io/video_files.h"

namespace nvc::cli {
namespace {

constexpr int kMostSizeTries = 5;
constexpr int kMostPsnrTries = 3;
// A longer video is steered to its PSNR as it is coded, and never coded again.
constexpr double kShortVideoSeconds = 60;
// Rate control overshoots by up to about this much.
constexpr double kSizeMargin = 0.02;
constexpr std::int64_t kLeastBitrate = 100;
// Rate control counts these too.
constexpr std::int64_t kPacketFramingBytes = 3;

std::int64_t bitrate_of(double bytes, double seconds) {
  return static_cast<std::int64_t>(std::clamp<double>(8 * bytes / seconds, kLeastBitrate, kMaxBitrate));
}

// 0 if one is a pipe.
std::uintmax_t total_size(const std::vector<std::string>& files) {
  std::uintmax_t total = 0;
  for (const std::string& file : files) {
    std::error_code unknown;
    total += std::filesystem::file_size(file, unknown);
    if (unknown || file == "-") return 0;
  }
  return total;
}

}  // namespace

LoadedEngine::LoadedEngine(const EngineArguments& arguments)
    : own_model_file(arguments.model_path().empty() ? std::vector<std::uint8_t>()
                                                    : read_model_file(arguments.model_path())),
      engine(arguments.open_device(), arguments.model_path().empty()
                                          ? default_model()
                                          : load_model(own_model_file, arguments.model_path())) {}

EncodeJob::EncodeJob(const EncodeSettings& settings, std::string input, std::string output,
                     const BatchPlace* batch)
    : settings_(settings),
      input_(std::move(input)),
      output_(std::move(output)),
      batch_(batch),
      options_(settings.encoder),
      reader_(std::make_unique<VideoReader>(
          input_, batch != nullptr ? options_for_file(input_, settings.reader) : settings.reader)) {
  refuse_same_files(reader_->files(), {output_});
  if (!settings.recon_path.empty()) refuse_same_files(reader_->files(), output_files(settings.recon_path));
  file_.emplace(output_, OutputOptions{settings.overwrite});
  if (settings.target_bytes > 0 && !file_->seekable())
    throw file_error(file_->name(), "--target-size may have to start again, so it needs a file",
                     ErrorKind::kUsage);
  if (settings.recon_path.empty()) return;
  recon_ = open_video_writer(settings.recon_path, reader_->format(), {settings.overwrite, notice});
  if (recon_->takes_one_frame() && reader_->expected_frames() != 1)
    throw file_error(settings.recon_path, "holds one frame; name a series like f_%03d.png",
                     ErrorKind::kUsage);
}

void EncodeJob::run(const LoadedEngine& loaded) {
  engine_ = &loaded.engine;
  if (settings_.embed_model)
    embedded_model_ = loaded.own_model_file.empty() ? default_model_file() : loaded.own_model_file;
  const Stopwatch clock;
  prepare_resumption();
  if (settings_.target_psnr) sample();
  if (options_.record_first_pass || settings_.target_bytes > 0) run_first_pass();
  bool is_shorter = false;
  for (;; ++tries_) {
    start_stream([this](auto bytes) { file_->write(bytes); });
    try {
      run_pass(false);
      is_shorter = interrupted();
    } catch (const Error& error) {
      keep_coded_frames(error);
    }
    if (is_shorter || !needs_another_try()) break;
    reopen_input();
    file_.emplace(output_, OutputOptions{settings_.overwrite});
  }
  if (batch_ != nullptr) batch_->before_commit(*file_, damage_.has_value());
  try {
    file_->commit(is_shorter);
  } catch (const Error& error) {
    keep_coded_frames(error);
  }
  if (recon_) recon_->finish(reader_->last_duration(), is_shorter);
  report(clock.seconds(), is_shorter);
}

// The first reader has given the notices already.
void EncodeJob::reopen_input() {
  ReaderOptions options = batch_ != nullptr ? options_for_file(input_, settings_.reader) : settings_.reader;
  options.on_notice = ignore_notice;
  reader_ = std::make_unique<VideoReader>(input_, options);
}

void EncodeJob::start_stream(const ByteSink& sink) {
  writer_.emplace(sink, StreamHeader{engine_->model_hash(), reader_->format(), reader_->metadata()},
                  embedded_model_);
  meter_ = {};
  video_bytes_ = coded_frames_ = 0;
  quality_sum_ = 0;
}

Progress EncodeJob::make_progress(const std::string& verb) const {
  if (batch_ == nullptr) return {verb, reader_->expected_frames()};
  return {batch_->label + verb, reader_->expected_frames(), batch_->outlook};
}

// A first pass or a buffer has a state that the stream does not hold.
void EncodeJob::prepare_resumption() {
  if (!file_->seekable() || recon_ || options_.record_first_pass || options_.max_bitrate > 0 ||
      settings_.target_bytes > 0 || total_size(reader_->files()) == 0)
    return;
  std::string job =
      fmt::format("{}\n{}", fmt::join(settings_.given, "\n"), file_fingerprint(reader_->files()[0]));
  for (const std::string& file : reader_->files())
    job += fmt::format("\n{} {}", total_size({file}), modification_time_text(file));
  resumption_.emplace(*file_, job, StreamHeader{engine_->model_hash(), reader_->format()});
  if (const std::int64_t kept = resumption_->kept_frames(); kept > 0) {
    notice(fmt::format("{}: resuming an earlier run at frame {}", file_->name(), kept));
    options_.is_segment = true;
  }
}

void EncodeJob::sample() {
  Progress progress = make_progress("sampling");
  read_into_host_memory_of(engine_->device(), *reader_);
  psnr_target_.emplace(settings_.target_psnr.value_or(0), *engine_, *reader_, options_, progress);
  options_.quality = psnr_target_->first_quality();
  reopen_input();
}

void EncodeJob::run_first_pass() {
  const auto limit = static_cast<double>(settings_.target_bytes);
  if (limit > 0) {
    // A guess will do, until the pass has shown the length and the sound's size.
    const auto frames =
        static_cast<double>(std::max<std::int64_t>(reader_->expected_frames().value_or(1000), 1));
    options_.bitrate = bitrate_of(limit, frames / reader_->format().frame_rate.value());
  }
  options_.record_first_pass = true;
  start_stream([](auto /*bytes*/) { throw_if_interrupted(); });
  run_pass(true);
  options_.record_first_pass = false;
  if (limit > 0) {
    const ContainerWriter& written = writer_->container();
    const std::int64_t rest =
        written.bytes_written() - video_bytes_ - kPacketFramingBytes * written.frames_written();
    if (rest >= settings_.target_bytes) {
      throw file_error(input_name(input_),
                       fmt::format("its sound and other data alone take {} bytes, which is over "
                                   "--target-size; --no-audio or --map leaves tracks out",
                                   rest));
    }
    options_.bitrate =
        bitrate_of((limit - static_cast<double>(rest)) * (1 - kSizeMargin), writer_->seconds());
  }
  reopen_input();
}

// An interruption ends the input.
void EncodeJob::run_pass(bool is_first_pass) {
  Progress progress = make_progress(is_first_pass ? "first pass" : "encoding");
  const std::int64_t first = resumption_ ? resumption_->kept_frames() : 0;
  const auto write = [&](const Packet& packet) {
    if (resumption_) video_bytes_ += resumption_->copy_until(first, *writer_);
    resumption_ ? resumption_->write(packet, *writer_) : writer_->write(packet);
    video_bytes_ += std::ssize(packet.bytes);
    progress.update(writer_->container().frames_written(),
                    kilobits_per_second(video_bytes_, writer_->seconds()));
  };
  // A target is steered by the meter, which then must not lag.
  TaskQueue measuring(psnr_target_ ? 0 : queued_frames(engine_->device(), reader_->format().layout));
  const auto measure = [&](const Frame& frame) {
    measuring.post([this, frame] {
      meter_.add_result(frame);
      if (recon_) recon_->write(frame);
    });
  };
  Encoder encoder(*engine_, reader_->format(), options_, write, is_first_pass ? FrameSink() : measure);
  read_into_host_memory_of(engine_->device(), *reader_);
  progress.start_at(first);
  code_frames(encoder, first, is_first_pass ? nullptr : &measuring);
  if (coded_frames_ == 0 && !interrupted())
    throw file_error(input_, "has fewer frames than in the earlier run");
  if (coded_frames_ == 0 || (interrupted() && !may_be_shorter())) throw Interrupted();
  if (interrupted() && first + coded_frames_ > writer_->container().frames_written())
    notice("finishing the frames already read; interrupt again to quit at once");
  encoder.finish();
  measuring.drain();
  if (interrupted() && !may_be_shorter()) throw Interrupted();
  if (is_first_pass) options_.first_pass = encoder.first_pass();
  writer_->finish(reader_->last_duration());
}

void EncodeJob::code_frames(Encoder& encoder, std::int64_t first, TaskQueue* measuring) {
  // Copied packets are as far behind the reader as new ones, so that the other tracks fall into the same
  // places.
  const std::int64_t delay = options_.low_delay ? 0 : 64;
  EncoderOptions steered = options_;
  // Frames that waited would add to a live source's delay.
  ReadAhead input(*reader_,
                  options_.low_delay ? 0 : queued_frames(engine_->device(), reader_->format().layout));
  for (std::int64_t index = 0;; ++index) {
    Arrival arrival;
    while (!(arrival = input.next()).packets.empty()) {
      for (TrackPacket& packet : arrival.packets) writer_->add(std::move(packet));
    }
    damage_ = arrival.damage;
    if (!arrival.frame) return;
    const Frame& frame = *arrival.frame;
    if (resumption_) video_bytes_ += resumption_->copy_until(index + 1 - delay, *writer_);
    if (index < first) continue;
    if (psnr_target_ && tries_ == 1) {
      steered.quality = psnr_target_->quality_at(index, first, meter_.frames());
      encoder.retarget(steered);
    }
    if (settings_.keyframe_every > 0 && index % settings_.keyframe_every == 0) encoder.force_keyframe();
    if (measuring != nullptr) measuring->post([this, frame] { meter_.add_source(frame); });
    encoder.send(frame);
    ++coded_frames_;
    quality_sum_ += steered.quality;
  }
}

bool EncodeJob::needs_another_try() {
  const std::int64_t bytes = writer_->container().bytes_written();
  if (settings_.target_bytes > 0 && bytes > settings_.target_bytes) {
    const double share =
        1 - static_cast<double>(bytes - settings_.target_bytes) / static_cast<double>(video_bytes_);
    if (tries_ == kMostSizeTries || (tries_ > 1 && share < 0.5)) {
      throw file_error(input_name(input_),
                       fmt::format("takes {} bytes at least, which is over --target-size; "
                                   "--filter can scale it down",
                                   bytes));
    }
    options_.bitrate =
        std::max(kLeastBitrate, static_cast<std::int64_t>(static_cast<double>(options_.bitrate) * share *
                                                          (1 - tries_ * tries_ * kSizeMargin)));
    return true;
  }
  const double reached = meter_.mean();
  if (!psnr_target_ || !(std::abs(reached - settings_.target_psnr.value_or(0)) > kPsnrTolerance) ||
      tries_ == kMostPsnrTries || writer_->seconds() >= kShortVideoSeconds || recon_ || !file_->seekable() ||
      (resumption_ && resumption_->kept_frames() > 0))
    return false;
  const auto quality = static_cast<int>(std::lround(quality_sum_ / static_cast<double>(coded_frames_)));
  options_.quality = psnr_target_->corrected_quality(quality, reached);
  if (options_.quality == quality) return false;
  if (resumption_) resumption_->abandon();
  resumption_.reset();
  return true;
}

std::string EncodeJob::resuming_hint() const {
  return resumption_ && resumption_->is_possible() ? "; the same command with -y resumes" : "";
}

// A full disk, or any other failure, must not cost the frames that are already in the file.
void EncodeJob::keep_coded_frames(const Error& failure) {
  recon_.reset();
  const std::optional<EarlyEnd> end =
      may_be_shorter() && file_->seekable() ? writer_->early_end() : std::nullopt;
  if (!end) throw Error(failure);
  try {
    file_->replace_end(end->offset, end->record);
  } catch (const Error&) {
    notice(file_->name() + ": cannot be closed, so it stays a cut stream, which decode reads");
  }
  file_->commit(true);
  throw Error(failure.kind(), fmt::format("{}; {} kept in {}{}", failure.what(),
                                          count_of(end->frames, "frame"), file_->name(), resuming_hint()));
}

std::string EncodeJob::quality_text() const {
  const double psnr = meter_.mean();
  if (options_.lossless) return "lossless";
  std::string text = fmt::format("PSNR {:.2f} dB", std::isnan(psnr) ? eval::kMaxDecibels : psnr);
  if (const std::int64_t kept = writer_->container().frames_written() - coded_frames_; kept > 0)
    text += fmt::format(" from frame {} on", kept);
  if (settings_.target_psnr) {
    text += fmt::format(" (target {:g}) at -q {:.0f}", *settings_.target_psnr,
                        quality_sum_ / static_cast<double>(coded_frames_));
  }
  return text;
}

void EncodeJob::report(double seconds, bool is_shorter) const {
  const std::int64_t frames = writer_->container().frames_written();
  const std::int64_t bytes = writer_->container().bytes_written();
  const bool more_than_video = settings_.embed_model || !reader_->metadata().tracks.empty();
  const bool is_whole = !is_shorter && !settings_.reader.has_range();
  const auto input_bytes = static_cast<double>(is_whole ? total_size(reader_->files()) : 0);
  const double share = input_bytes > 0 ? static_cast<double>(bytes) / input_bytes : 0;
  const std::int64_t bitrate = settings_.encoder.bitrate;
  if (recon_ && is_shorter) notice("the shorter reconstruction is in " + recon_->name());
  const std::string summary =
      fmt::format("{}{}: {}, {} bytes{}, {:.1f} kb/s{}{}, {}; encoded at {:.1f} fps on {}",
                  batch_ != nullptr ? batch_->label : "", file_->name(), count_of(frames, "frame"), bytes,
                  share > 0 ? fmt::format(" ({:.{}f}% of the input)", 100 * share, share < 0.01 ? 2 : 1) : "",
                  kilobits_per_second(more_than_video ? video_bytes_ : bytes, writer_->seconds()),
                  more_than_video ? " of video" : "",
                  bitrate > 0 ? fmt::format(" (target {:.1f})", static_cast<double>(bitrate) / 1000) : "",
                  quality_text(), static_cast<double>(coded_frames_) / seconds, engine_->device().name());
  is_shorter ? report_error("interrupted; the shorter stream is in " + summary + resuming_hint())
             : notice(summary);
  if (share > 1)
    notice(file_->name() + ": is larger than its input" +
           (options_.lossless ? "" : "; a lower quality shrinks it"));
  if (damage_) {
    throw Error(ErrorKind::kDamaged,
                fmt::format("{}; {} kept in {}", *damage_, count_of(frames, "frame"), file_->name()));
  }
}

}  // namespace nvc::cli
