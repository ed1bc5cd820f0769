// The GOP structure, and the QPs and searches that frames get before anything is known of their content.
#pragma once

#include <deque>
#include <set>
#include <vector>

#include "codec/encoder/encoder.h"
#include "codec/encoder/motion_search.h"

namespace nvc {

// A mini-GOP is an anchor, a P frame, with a pyramid of B frames before it.
constexpr int kMaxMiniGop = 32;
// In low delay, the temporal layers repeat after this many frames.
constexpr int kLowDelayPeriod = 8;

struct PlannedFrame {
  std::int64_t index = 0;
  FrameKind kind = FrameKind::kIntra;
  int layer = 0;  // temporal, 0 to 5; the higher, the fewer frames depend on it
  // An intra frame names itself. A P frame's L1 reference, if it has one, also lies in the past.
  std::int64_t l0 = 0;
  std::int64_t l1 = 0;
  int references = 0;
  bool restores = false;  // gets a fine QP, to remove the errors that a chain of P frames gathers
};

class FramePlanner {
 public:
  FramePlanner(const VideoFormat& format, const EncoderOptions& options);

  [[nodiscard]] std::int64_t planned_frames() const { return planned_; }
  // The next frame comes this long after the one before. Without such calls the nominal frame rate holds.
  void add_frame(double seconds) { times_.push_back(clock_ += seconds); }
  // The frame has not been planned yet.
  void force_keyframe(std::int64_t index) { forced_keyframes_.insert(index); }
  // Zero if a keyframe is due.
  [[nodiscard]] std::int64_t longest_mini_gop() const;
  // The anchor, then the B frames before it in coding order. A length of zero gives a
  // keyframe.
  [[nodiscard]] std::vector<PlannedFrame> take_mini_gop(std::int64_t length);

 private:
  [[nodiscard]] PlannedFrame anchor(std::int64_t length) const;

  [[nodiscard]] std::int64_t keyframe_interval() const;

  int keyint_;
  double nominal_rate_;
  bool low_delay_;
  std::int64_t planned_ = 0;
  std::int64_t last_keyframe_ = 0;
  // In seconds.
  double clock_ = 0;
  double keyframe_time_ = 0;
  std::deque<double> times_;  // of the unplanned frames
  std::set<std::int64_t> forced_keyframes_;
};

// The QP code of what no other frame inherits from.
[[nodiscard]] int base_qp_code(int quality);
[[nodiscard]] int usual_qp_code(int base, const PlannedFrame& frame);

// The model's graph that is named after the frame's class, or else its first. An inter frame may count as
// so many classes heavier.
[[nodiscard]] int graph_for(const Model& model, const PlannedFrame& frame, int heavier_by = 0);

// Which frames the lookahead measures, for TPL and the temporal filter.
enum class Analysis { kNone, kReferences, kAll };
[[nodiscard]] Analysis analysis_for(const EncoderOptions& options);
[[nodiscard]] bool is_analysed(const PlannedFrame& frame, Analysis analysis);
// The search between source frames.
[[nodiscard]] MotionPlan lookahead_plan(Preset preset);

struct FrameEffort {
  MotionPlan motion;             // against the real references, with the lookahead's as hints
  bool seeks_skips = false;      // after the network has run
  float least_coded_energy = 0;  // if set, blocks with less are skipped before the network runs
  float detail_share = 1;        // the most of a detail layer that the network may run over
  bool projects_motion = false;  // into a temporal field
  bool seeks_global_motion = false;
  bool matches_references = false;  // for the temporal field, which costs a decoder time
  int refinement = 0;               // iterations of latent refinement
  bool skips_all = false;           // with zero vectors: the smallest packet that there is
};

[[nodiscard]] FrameEffort frame_effort(const EncoderOptions& options, const PlannedFrame& frame);

}  // namespace nvc
