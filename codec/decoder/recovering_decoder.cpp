#include "codec/decoder/recovering_decoder.h"

#include <fmt/core.h>

#include "codec/common/damage.h"
#include "codec/common/format_check.h"

namespace nvc {

std::string Loss::describe() const {
  if (!end) return fmt::format("{}; any frames from {} on are lost", cause, first);
  if (*end <= first) return cause + "; no frame is lost";
  if (*end == first + 1) return fmt::format("{}; frame {} is lost", cause, first);
  return fmt::format("{}; frames {} to {} are lost", cause, first, *end - 1);
}

RecoveringDecoder::RecoveringDecoder(const Engine& engine, const VideoFormat& format,
                                     NumberedFrameSink on_frame, LossSink on_loss,
                                     const DecoderOptions& options)
    : engine_(engine),
      format_(checked_format(format)),
      on_frame_(std::move(on_frame)),
      on_loss_(std::move(on_loss)),
      options_(options) {}

void RecoveringDecoder::send(Packet packet, std::int64_t number) {
  if (number != next_packet_) note_damage("packets are missing");
  if (packet.keyframe && !input_damage_.empty()) drain();
  next_packet_ = number + 1;
  backlog_.push_back({std::move(packet), number});
  feed();
}

void RecoveringDecoder::note_damage(const std::string& cause) {
  if (input_damage_.empty()) input_damage_ = cause;
}

void RecoveringDecoder::finish(std::optional<std::int64_t> frames) {
  drain();
  if (cause_.empty() && frames > next_frame_) cause_ = "packets are missing";
  if (!cause_.empty()) on_loss_({next_frame_, frames, std::exchange(cause_, {})});
}

void RecoveringDecoder::feed() {
  while (fed_ < backlog_.size()) {
    const Entry& entry = backlog_[fed_++];
    if (!decoder_ && entry.packet.keyframe && entry.number >= std::max(earliest_start_, next_frame_))
      start(entry.number);
    if (!decoder_) {
      if (cause_.empty()) cause_ = "the packets do not start with a keyframe";
    } else if (const auto damage = damage_in([&] { decoder_->send(entry.packet); })) {
      fail(*damage);
    }
  }
  for (; fed_ > 0 && (!decoder_ || backlog_.front().number < next_frame_); --fed_) backlog_.pop_front();
}

void RecoveringDecoder::drain() {
  while (decoder_) {
    if (const auto damage = damage_in([&] { decoder_->finish(); })) {
      fail(*damage);
      feed();
    } else {
      decoder_.reset();
    }
  }
  backlog_.clear();
  fed_ = 0;
  // To the decoder, damage in its input shows only as a gap.
  if (!input_damage_.empty()) {
    cause_ = std::exchange(input_damage_, {});
    earliest_start_ = 0;
  }
}

void RecoveringDecoder::start(std::int64_t keyframe) {
  if (!cause_.empty()) on_loss_({next_frame_, keyframe, std::exchange(cause_, {})});
  decoder_start_ = next_frame_ = keyframe;
  decoder_ = std::make_unique<Decoder>(
      engine_, format_, [this](const Frame& frame) { on_frame_(frame, next_frame_++); }, options_);
}

void RecoveringDecoder::fail(const std::string& cause) {
  cause_ = decoder_start_ == 0 ? cause : fmt::format("counting from frame {}, {}", decoder_start_, cause);
  decoder_.reset();
  // If the first lost frame is a keyframe, it would only fail again.
  earliest_start_ = next_frame_ + 1;
  fed_ = 0;
}

}  // namespace nvc
