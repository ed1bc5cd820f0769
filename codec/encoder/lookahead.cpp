#include "codec/encoder/lookahead.h"

#include "codec/encoder/qp_choice.h"
#include "kernels/runtime/thread_pool.h"

namespace nvc {
namespace {

// A longer clip gives TPL enough frames to weigh its keyframe by.
constexpr int kShortClipFrames = 16;
// Fast motion halves a mini-GOP that is longer than this.
constexpr std::int64_t kFastMiniGop = 8;

// Of a measured frame.
bool gains_from_prediction(const SourceFrame& frame) {
  // A keyframe would forget a screen's letters and windows.
  if (frame.traits.is_drawn && frame.l0->traits.is_drawn) return true;
  std::int64_t saving = 0;
  for (const CellStatistics& cell : frame.cells())
    saving += cell.intra_bits + kCellMeanBits - cell.inter_bits;
  return saving > 0;
}

}  // namespace

Lookahead::Lookahead(const Engine& engine, const VideoFormat& format, const EncoderOptions& options,
                     MiniGopSink on_mini_gop)
    : host_threads_(engine.host_threads()),
      planner_(format, options),
      low_delay_(options.low_delay),
      analysis_(analysis_for(options)),
      forecasting_(options.bitrate > 0 || options.max_bitrate > 0),
      may_be_short_clip_(is_analysing() && !options.is_segment &&
                         (options.keyint <= 0 || options.keyint > kShortClipFrames)),
      on_mini_gop_(std::move(on_mini_gop)),
      whole_analyser_(engine, format.layout, options,
                      low_delay_ ? 2 : (is_analysing() ? 2 : 1) * kMaxMiniGop + 1) {
  if (SizeChoice::is_possible(format.layout, options)) halves_.emplace(engine, format.layout, options);
}

void Lookahead::send(const Frame& frame, double seconds, int base) {
  base_ = base;
  planner_.add_frame(seconds);
  octiles_[received_] = (frames_[received_] = whole_analyser_.import(frame)).octiles;
  octiles_.erase(++received_ - 3 * kMaxMiniGop);
  while (unplanned_frames() > frames_to_wait_for()) take_mini_gop();
}

// One frame more tells whether anything can refer to a mini-GOP. A keyframe's size depends on the next one.
std::int64_t Lookahead::frames_to_wait_for() const {
  return low_delay_ ? 0 : halves_ ? kMaxMiniGop : planner_.longest_mini_gop();
}

void Lookahead::finish(int base) {
  base_ = base;
  finishing_ = true;
  while (unplanned_frames() > 0) take_mini_gop();
  release({});
}

SourceFrame& Lookahead::adopt(const PlannedFrame& plan) {
  SourceFrame& frame = frames_.at(plan.index);
  frame.plan = plan;
  frame.l0 = &frames_.at(plan.l0);
  frame.l1 = low_delay_ ? frame.l0 : &frames_.at(plan.l1);
  return frame;
}

void Lookahead::measure(const MiniGop& frames) {
  MiniGop weighted;
  for (SourceFrame* frame : frames) {
    // The search for a cut may have tried it as a P frame.
    frame->field = frame->search_result = {};
    frame->measured_qp_code = usual_qp_code(base_for_size(base_, halved_), frame->plan);
    frame->weights = {guess_weight(octiles_.at(frame->plan.l0), frame->octiles),
                      guess_weight(octiles_.at(frame->plan.l1), frame->octiles)};
    if (frame->weights != ReferenceWeights()) {
      weighted.push_back(frame);
    } else if (is_analysed(frame->plan, analysis_)) {
      analyser().measure(*frame);
    } else if (forecasting_) {
      analyser().measure_without_motion(*frame);
    }
  }
  analyser().verify_weights(weighted);
  // Without an analysis, a frame's own search starts afresh.
  for (SourceFrame* frame : weighted) {
    if (!is_analysed(frame->plan, analysis_)) frame->search_result = {};
  }
}

bool Lookahead::try_halving(SourceFrame& frame, bool is_keyframe) {
  if (!halves_) return false;
  whole_analyser_.wait();
  return halves_->choice.try_halving(frame, whole_analyser_.allocate_picture(halves_->layout), base_,
                                     is_keyframe);
}

// Returns how many of the next frames are halved. One that is too sharp for that counts as a cut.
std::int64_t Lookahead::halve_frames(std::int64_t longest) {
  const std::int64_t first = planner_.planned_frames();
  for (std::int64_t index = first; index < first + longest; ++index) {
    if (SourceFrame& frame = frames_.at(index); frame.halved || try_halving(frame, false)) continue;
    too_sharp_ = index;
    return index - first;
  }
  return longest;
}

// By the keyframe and the mini-GOP after it, so that an encode that starts there gives the same packets.
void Lookahead::choose_size(SourceFrame& keyframe) {
  const auto restore = [&] {
    for (auto later = frames_.find(keyframe.plan.index); later != frames_.end(); ++later)
      later->second.restore_whole();
    too_sharp_ = 0;
  };
  analyser().wait();
  restore();
  const std::int64_t next = minimum(planner_.longest_mini_gop(), unplanned_frames());
  halved_ = try_halving(keyframe, true) && halve_frames(next) == next;
  if (!halved_) restore();
}

void Lookahead::take_mini_gop() {
  std::int64_t length = minimum(planner_.longest_mini_gop(), unplanned_frames());
  if (halved_) length = halve_frames(length);
  if (is_analysing() && length > 0) length = choose_length(length);
  MiniGop mini_gop;
  for (const PlannedFrame& plan : planner_.take_mini_gop(length)) mini_gop.push_back(&adopt(plan));
  if (length == 0) choose_size(*mini_gop.front());
  if (halved_) {
    // Halved frames have no exact layers.
    for (SourceFrame* frame : mini_gop) frame->keep_only_half();
  } else if (length == 0) {
    whole_analyser_.keep_keyframe(*mini_gop.front());
  }
  if (is_analysing()) {
    analyse(mini_gop);
    release(mini_gop);
  } else {
    measure(mini_gop);
  }
  waiting_ = mini_gop;
  if (!is_analysing()) release({});
}

// Leaves the later frame measured.
bool Lookahead::is_predictable(std::int64_t from, std::int64_t index) {
  SourceFrame& frame = frames_.at(index);
  if (frame.plan.l0 != from || frame.cells().empty()) {
    adopt({index, FrameKind::kPredicted, 0, from, from, 1});
    analyser().wait();
    measure({&frame});
    analyser().wait();
  }
  return gains_from_prediction(frame);
}

// The first frame after `from` that the one before it does not help, or one past `last`. What is predictable
// across a stretch has no cut inside it, whatever flashes it has.
std::int64_t Lookahead::first_cut(std::int64_t from, std::int64_t last) {
  if (is_predictable(from, last)) return last + 1;
  if (last - from == 1) return last;
  const std::int64_t middle = (from + last) / 2;
  const std::int64_t cut = first_cut(from, middle);
  return cut <= middle ? cut : first_cut(middle, last);
}

// Up to the next cut, and no further than a P frame gains by its reference. Also measures the anchor.
std::int64_t Lookahead::choose_length(std::int64_t longest) {
  const std::int64_t l0 = planner_.planned_frames() - 1;
  if (known_cut_ <= l0) {
    const std::int64_t cut = first_cut(l0, l0 + longest);
    if (cut <= l0 + longest) known_cut_ = cut;
  }
  std::int64_t length = known_cut_ > l0 ? known_cut_ - l0 - 1 : longest;
  while (length > 0 && !is_predictable(l0, l0 + length) && length > kFastMiniGop) length = (length + 1) / 2;
  return length;
}

void Lookahead::analyse(const MiniGop& mini_gop) {
  analyser().wait();
  const bool is_keyframe = mini_gop.front()->plan.kind == FrameKind::kIntra;
  // Choosing the mini-GOP's length measured its P frame.
  measure({mini_gop.begin() + (is_keyframe ? 0 : 1), mini_gop.end()});
  analyser().wait();
  // The frames that will refer to this mini-GOP are taken to be as many as those in it.
  const bool continues = unplanned_frames() > 0 && planner_.longest_mini_gop() > 0 &&
                         known_cut_ != planner_.planned_frames() && too_sharp_ != planner_.planned_frames();
  MiniGop changed = mini_gop;
  std::erase_if(changed, [&](const SourceFrame* frame) { return !is_analysed(frame->plan, analysis_); });
  analyser().propagate(changed, continues ? 2 : 1);
  analyser().wait();
  if (!is_keyframe) changed.push_back(mini_gop.front()->l0);
  host_threads_.for_each(static_cast<int>(changed.size()),
                         [&](int index) { changed[index]->tpl_blocks = tpl_blocks_of(*changed[index]); });
}

// The quality sets the QP of what nothing refers to, and most of a clip's quality comes from its keyframe's
// being finer. So a short clip's keyframe is weighed as if the clip went on, and a still gets the usual
// keyframe's QP.
void Lookahead::weigh_short_clip(SourceFrame& keyframe, const MiniGop& next) {
  keyframe.tpl_blocks.clear();
  if (next.empty() || next.front()->plan.kind == FrameKind::kIntra) return;
  const float stretch = static_cast<float>(kShortClipFrames) / static_cast<float>(next.size());
  keyframe.tpl_blocks = tpl_blocks_of(keyframe, stretch);
}

void Lookahead::release(const MiniGop& next) {
  analyser().wait();
  const MiniGop mini_gop = std::exchange(waiting_, {});
  if (mini_gop.empty()) return;
  SourceFrame& anchor = *mini_gop.front();
  may_be_short_clip_ = may_be_short_clip_ && finishing_ && received_ <= kShortClipFrames;
  if (may_be_short_clip_ && anchor.plan.kind == FrameKind::kIntra) weigh_short_clip(anchor, next);
  on_mini_gop_(mini_gop, next, finishing_ && unplanned_frames() == 0);
  // The next mini-GOP may still have to be measured against the anchor.
  frames_.erase(frames_.begin(), frames_.find(anchor.plan.index));
}

}  // namespace nvc
