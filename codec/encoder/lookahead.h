// The lookahead: gathers frames into mini-GOPs, finds scene cuts, chooses sizes, and runs TPL and the
// temporal filter.
#pragma once

#include <map>

#include "codec/encoder/analyser.h"
#include "codec/encoder/encoder.h"
#include "codec/encoder/size_choice.h"

namespace nvc {

class Lookahead {
 public:
  // A keyframe, or a P frame and the B frames before it, in coding order.
  using MiniGop = std::vector<SourceFrame*>;

  // It may take the mini-GOP's search results, and its B frames' pictures. `next` is the following one, if
  // that is known; with `ends`, no frames come after these.
  using MiniGopSink = std::function<void(const MiniGop& mini_gop, const MiniGop& next, bool ends)>;

  Lookahead(const Engine& engine, const VideoFormat& format, const EncoderOptions& options,
            MiniGopSink on_mini_gop);

  // `seconds` have passed since the frame before. `base` is the QP code that the next frames are likely to
  // get.
  void send(const Frame& frame, double seconds, int base);
  void finish(int base);
  void force_keyframe() { planner_.force_keyframe(received_); }

  // The most that waiting frames take of the device's memory.
  [[nodiscard]] std::size_t device_bytes() const { return whole_analyser_.source_bytes_on_device(); }

 private:
  struct Halves {
    Halves(const Engine& engine, const FrameLayout& whole, const EncoderOptions& options)
        : layout(whole.halved()), choice(engine, whole, options), analyser(engine, layout, options, 0) {}
    FrameLayout layout;
    SizeChoice choice;
    Analyser analyser;
  };

  [[nodiscard]] std::int64_t unplanned_frames() const { return received_ - planner_.planned_frames(); }
  [[nodiscard]] bool is_analysing() const { return analysis_ != Analysis::kNone; }
  [[nodiscard]] std::int64_t frames_to_wait_for() const;
  [[nodiscard]] Analyser& analyser() { return halved_ && halves_ ? halves_->analyser : whole_analyser_; }
  [[nodiscard]] bool try_halving(SourceFrame& frame, bool is_keyframe);
  [[nodiscard]] std::int64_t halve_frames(std::int64_t longest);
  void choose_size(SourceFrame& keyframe);
  SourceFrame& adopt(const PlannedFrame& plan);
  void measure(const MiniGop& frames);
  void take_mini_gop();
  bool is_predictable(std::int64_t from, std::int64_t index);
  [[nodiscard]] std::int64_t first_cut(std::int64_t from, std::int64_t last);
  [[nodiscard]] std::int64_t choose_length(std::int64_t longest);
  void analyse(const MiniGop& mini_gop);
  static void weigh_short_clip(SourceFrame& keyframe, const MiniGop& next);
  void release(const MiniGop& next);

  ThreadPool& host_threads_;
  FramePlanner planner_;
  bool low_delay_;
  Analysis analysis_;
  bool forecasting_;  // rate control needs statistics even without an analysis
  bool may_be_short_clip_;
  MiniGopSink on_mini_gop_;
  bool finishing_ = false;
  int base_ = 0;
  std::int64_t received_ = 0;
  std::int64_t known_cut_ = 0;
  std::int64_t too_sharp_ = 0;  // the frame that will end the halved ones, if it is known
  std::map<std::int64_t, SourceFrame> frames_;
  std::map<std::int64_t, LumaOctiles> octiles_;  // in low delay they outlast their frames
  // It waits for the next mini-GOP, which still filters its anchor and adds to its TPL weights.
  MiniGop waiting_;
  // It also imports the frames that will be halved.
  Analyser whole_analyser_;
  std::optional<Halves> halves_;  // if frames can be halved
  bool halved_ = false;           // since the last keyframe
};

}  // namespace nvc
