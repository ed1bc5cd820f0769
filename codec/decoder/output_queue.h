// Puts decoded frames into output order, reports those that are lost, and conceals them by frame copy.
#pragma once

#include <map>

#include "codec/decoder/recovering_decoder.h"
#include "codec/syntax/frame_order.h"

namespace nvc {

// A run of lost frames waits for the next good one, whose number and time bound it.
class OutputQueue {
 public:
  OutputQueue(Device& device, const VideoFormat& format, NumberedFrameSink on_frame, LossSink on_loss,
              const DecoderOptions& options);

  void skip_to(std::int64_t index) { next_ = index; }
  // The first since the last report is the next report's cause.
  void note_damage(const std::string& cause);
  void allow_concealing(std::int64_t frames) { concealable_ += frames; }

  // Ends all that came before a keyframe.
  void start_keyframe(std::int64_t index);
  // One without samples only takes up its place.
  void add(std::int64_t index, Frame frame);
  void add_lost(std::int64_t index, std::int64_t timestamp) { lost_[index] = timestamp; }
  [[nodiscard]] bool is_lost(std::int64_t index) const { return lost_.contains(index); }
  // One past the latest good frame.
  [[nodiscard]] std::int64_t end() const { return waiting_.empty() ? next_ : waiting_.rbegin()->first + 1; }
  // No more frames will be added before `settled`. Delivers what that allows.
  void deliver(std::int64_t settled);
  // Reports the noted damage as harmless, if every frame before `end` has been delivered.
  void clear_damage_before(std::int64_t end);
  // The stream has `frames` frames, or without `is_exact` at least as many. `cut` is damage at its very end.
  void finish(std::int64_t frames, bool is_exact, const std::string& cut);

 private:
  struct Mark {
    std::int64_t index;
    WideTime timestamp;
  };

  void report(std::optional<std::int64_t> end);
  [[nodiscard]] std::vector<Mark> known_times(std::int64_t end, std::optional<std::int64_t> end_time) const;
  void conceal(std::int64_t end, std::optional<std::int64_t> end_time);
  [[nodiscard]] Frame black_frame() const;

  Device& device_;
  VideoFormat format_;
  NumberedFrameSink on_frame_;
  LossSink on_loss_;
  DecoderOptions options_;
  std::int64_t next_ = 0;
  std::map<std::int64_t, Frame> waiting_;
  std::map<std::int64_t, std::int64_t> lost_;  // the timestamps that their packets gave
  Frame last_good_;
  std::string cause_;
  // In frames. It bounds the work that a forged frame number can cause.
  std::int64_t concealable_ = 1024;
};

}  // namespace nvc
