#include "codec/decoder/recovering_decoder.h"

#include <fmt/core.h>

#include "codec/common/checksums.h"
#include "codec/common/damage.h"
#include "codec/common/format_check.h"
#include "codec/decoder/frame_decoder.h"
#include "codec/decoder/frame_scheduler.h"
#include "codec/decoder/output_queue.h"
#include "codec/decoder/picture_check.h"

namespace nvc {
namespace {

// Besides the networks'.
constexpr int kDecoderBytesPerPixel = 48;
// How many lost frames the input can account for: by each packet, and by the bytes that were passed over.
constexpr int kConcealablePerPacket = 8;
constexpr std::size_t kSmallestRecordBytes = 4;

bool passes(const CodedFrame& coded, std::uint64_t check) {
  return !kCompareChecksums || coded.picture_check == static_cast<std::uint16_t>(check);
}

}  // namespace

std::string Loss::describe() const {
  if (!end) return fmt::format("{}; any frames from {} on are lost", cause, first);
  if (*end <= first) return cause + "; no frame is lost";
  if (*end == first + 1) return fmt::format("{}; frame {} is lost", cause, first);
  return fmt::format("{}; frames {} to {} are lost", cause, first, *end - 1);
}

class RecoveringDecoder::Impl {
 public:
  using Job = FrameDecoder::Job;

  Impl(const Engine& engine, const VideoFormat& format, NumberedFrameSink on_frame, LossSink on_loss,
       const DecoderOptions& options)
      : order_(format),
        output_(engine.device(), format, std::move(on_frame), std::move(on_loss), options),
        scheduler_(
            options.profile != nullptr
                ? FramesInFlight()
                : FramesInFlight::for_device(
                      engine.device(), format.layout,
                      kDecoderBytesPerPixel + GraphSet::bytes_per_pixel(engine.model(), Direction::kDecode)),
            [&engine, layout = format.layout, options](bool halved) {
              return std::make_unique<FrameDecoder>(engine, layout, halved, options);
            },
            [this](Job& job, const std::exception_ptr& error) { collect(job, error); },
            [&engine, layout = format.layout](Job& job) {
              FrameDecoder::parse_motion(engine, layout.halved(job.place.halved), job);
            }) {}

  void send(const Packet& packet, std::optional<std::int64_t> number, bool is_wanted) {
    if (number.value_or(next_number_) != next_number_) is_unbroken_ = false;
    next_number_ = number.value_or(next_number_) + 1;
    notes_.concealable_frames += kConcealablePerPacket;
    if (packet.keyframe && number) counted_ = *number;
    Job job;
    const auto damage = damage_in([&] { place(job, packet, number.has_value()); });
    ++counted_;
    if (damage) {
      is_unbroken_ = false;
      return note_damage("a packet cannot be used: " + *damage, 0);
    }
    job.references = references_.add(job.coded.header.kind, job.place);
    if (!is_wanted) {
      job.references.own->state = ReferencePicture::State::kLost;
      return passed_.back().push_back(job.place);
    }
    passed_.emplace_back();
    job.notes = std::exchange(notes_, {});
    scheduler_.submit(std::move(job));
  }

  void skip_to(std::int64_t keyframe) {
    next_number_ = counted_ = keyframe;
    order_.restart_at(keyframe);
    output_.skip_to(keyframe);
  }

  void note_damage(const std::string& cause, std::size_t skipped_bytes) {
    if (notes_.damage.empty()) notes_.damage = cause;
    notes_.concealable_frames += static_cast<std::int64_t>(skipped_bytes / kSmallestRecordBytes);
  }

  void finish(std::optional<std::int64_t> frames) {
    flush();
    const InputNotes notes = std::exchange(notes_, {});
    output_.allow_concealing(notes.concealable_frames);
    output_.finish(frames.value_or(std::max(counted_, order_.end())), frames.has_value(), notes.damage);
  }

  void flush() {
    scheduler_.drain();
    settle(std::exchange(passed_.front(), {}));
  }

 private:
  struct Unchecked {
    Frame frame;
    std::uint64_t hash;
  };

  // Without numbers from the transport, the places that packets state show whether some are missing. But a
  // damaged packet may state any place.
  std::int64_t infer_number(const FrameHeader& keyframe) {
    const std::int64_t stated = order_.keyframe_index(keyframe);
    if (stated <= counted_) return counted_;
    scheduler_.drain();
    return keyframe_failed_ || order_.is_on_time(keyframe, counted_) ? std::max(counted_, output_.end())
                                                                     : stated;
  }

  void place(Job& job, const Packet& packet, bool is_numbered) {
    job.coded = parse_packet(packet);
    if (packet.keyframe) {
      if (!is_numbered) counted_ = infer_number(job.coded.header);
      order_.restart_at(counted_);
      is_unbroken_ = true;
    }
    // A version 1 packet's place follows from those of all before it.
    if (job.coded.header.version == 1 && !is_unbroken_)
      throw Error(ErrorKind::kDamaged, "packets before it are missing, its keyframe perhaps");
    job.place = order_.advance(job.coded);
  }

  void settle(const std::vector<FramePlace>& passed) {
    for (const FramePlace& place : passed) {
      if (place.l0 < 0) output_.start_keyframe(place.index);
      output_.add(place.index, {.timestamp = place.timestamp});
      output_.deliver(place.settled);
    }
  }

  // Takes the jobs in coding order.
  void collect(Job& job, const std::exception_ptr& error) {
    settle(passed_.front());
    passed_.pop_front();
    const FramePlace& place = job.place;
    output_.allow_concealing(job.notes.concealable_frames);
    output_.note_damage(job.notes.damage);
    if (job.coded.is_intra()) output_.start_keyframe(place.index);
    const auto damage = damage_in([&] {
      if (job.coded.is_intra()) restart_running_hash();
      if (error) std::rethrow_exception(error);
      // A wrong reference almost always fails the check too, but each frame would be a new chance to pass.
      if (!job.coded.is_intra() &&
          (output_.is_lost(place.l0) || output_.is_lost(place.l1) || output_.is_lost(place.long_term)))
        throw Error(ErrorKind::kDamaged, "a frame that it refers to is lost");
      job.coded.header.version == 1 ? check_running_hash(job) : check_picture(job);
    });
    if (job.coded.is_intra()) keyframe_failed_ = damage.has_value();
    if (damage) {
      running_hash_.reset();
      output_.add_lost(place.index, place.timestamp);
      output_.note_damage(fmt::format("frame {} cannot be decoded: {}", place.index, *damage));
    }
    output_.deliver(place.settled);
    if (!damage) output_.clear_damage_before(place.settled);
  }

  void check_picture(Job& job) {
    if (!passes(job.coded, picture_check(job.place.age, job.output_hash)))
      throw Error(ErrorKind::kDamaged, "its picture differs from the encoder's");
    output_.add(job.place.index, std::move(job.output));
  }

  void restart_running_hash() {
    running_hash_ = 0;
    unchecked_.clear();
  }

  // Version 1 checks all pictures since the keyframe at once, in output order. So nothing after a lost frame
  // can be trusted.
  void check_running_hash(Job& job) {
    if (!running_hash_) throw Error(ErrorKind::kDamaged, "a frame before it is lost");
    if (job.coded.picture_check.has_value() != job.place.is_next_in_output())
      throw Error(ErrorKind::kDamaged, "its picture check is missing or out of place");
    unchecked_[job.place.index] = {std::move(job.output), job.output_hash};
    if (!job.coded.picture_check) return;
    const auto end = unchecked_.lower_bound(job.place.settled);
    std::uint64_t hash = *running_hash_;
    for (auto entry = unchecked_.begin(); entry != end; ++entry)
      hash = picture_check(hash, entry->second.hash);
    if (!passes(job.coded, hash)) throw Error(ErrorKind::kDamaged, "its picture differs from the encoder's");
    running_hash_ = hash;
    for (auto entry = unchecked_.begin(); entry != end; entry = unchecked_.erase(entry))
      output_.add(entry->first, std::move(entry->second.frame));
  }

  // Before the scheduler.
  FrameOrder order_;
  ReferenceBuffer references_;
  InputNotes notes_;
  std::int64_t next_number_ = 0;
  std::int64_t counted_ = 0;  // the last keyframe's number, plus the packets from it on
  bool is_unbroken_ = false;  // no packet is missing from the last keyframe on
  // The frames that were passed before each job in flight, and since the last.
  std::deque<std::vector<FramePlace>> passed_{1};

  // After it.
  bool keyframe_failed_ = false;
  std::optional<std::uint64_t> running_hash_;
  std::map<std::int64_t, Unchecked> unchecked_;
  OutputQueue output_;

  FrameScheduler<FrameDecoder> scheduler_;
};

RecoveringDecoder::RecoveringDecoder(const Engine& engine, const VideoFormat& format,
                                     NumberedFrameSink on_frame, LossSink on_loss,
                                     const DecoderOptions& options)
    : impl_(std::make_unique<Impl>(engine, checked_format(format), std::move(on_frame), std::move(on_loss),
                                   options)) {}

RecoveringDecoder::~RecoveringDecoder() = default;

void RecoveringDecoder::send(const Packet& packet, std::optional<std::int64_t> number) {
  impl_->send(packet, number, true);
}

void RecoveringDecoder::pass(const Packet& packet, std::int64_t number) {
  impl_->send(packet, number, false);
}

void RecoveringDecoder::skip_to(std::int64_t keyframe) { impl_->skip_to(keyframe); }

void RecoveringDecoder::note_damage(const std::string& cause, std::size_t skipped_bytes) {
  impl_->note_damage(cause, skipped_bytes);
}

void RecoveringDecoder::finish(std::optional<std::int64_t> frames) { impl_->finish(frames); }

void RecoveringDecoder::flush() { impl_->flush(); }

}  // namespace nvc
