// A demuxer's source pads, and the packets that wait to be pushed on them.
#pragma once

#include <gst/base/gstflowcombiner.h>

#include <algorithm>
#include <deque>

#include "plugins/gstreamer/plugin.h"

namespace nvc::gst {

// In nanoseconds, and so bounded that a few of them can be added.
[[nodiscard]] inline std::int64_t nanoseconds(std::int64_t ticks, const std::int32_t time_base[2]) {
  constexpr __int128 kLimit = std::int64_t{1} << 60;
  const __int128 time = __int128{ticks} * time_base[0] * GST_SECOND / time_base[1];
  return static_cast<std::int64_t>(std::clamp(time, -kLimit, kLimit));
}

class Outputs {
 public:
  // Adds a pad for the video and for each audio track. `prepare` sets a pad's functions.
  Outputs(GstElement* element, const nvc_reader* reader, void (*prepare)(GstPad*));
  ~Outputs();
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;

  // The stream's time at which playing starts. Without it, that is the first packet's.
  void set_origin(std::int64_t time) { origin_ = time; }
  void add(const nvc_packet& packet);
  void add(const nvc_track_packet& packet);
  // The segment counts from the origin. It is sent before the next packets, and those that wait are dropped.
  void start_segment(const GstSegment& segment, guint32 seqnum);
  [[nodiscard]] GstFlowReturn push_packets();
  // On all pads. It takes over the event.
  void send(GstEvent* event, guint32 seqnum) const;

 private:
  struct Lane {
    GstPad* pad = nullptr;  // none for a codec without caps
    nvc_track track{};
    std::vector<OwnedBuffer> headers;
    Shared<GstTagList> tags;
    GstClockTime position = 0;
    bool is_broken = true;  // by a seek
  };
  struct Waiting {
    std::size_t lane;
    OwnedBuffer buffer;
    std::int64_t time;
    std::int64_t decode_time;
  };

  void add_pad(Lane& lane, const char* kind, const std::string& name, GstCaps* caps);
  void send_segment();
  void fill_gaps(GstClockTime video_time);

  GstElement* element_;
  void (*prepare_)(GstPad*);
  guint group_ = gst_util_group_id_next();
  nvc_format format_{.struct_size = sizeof format_};
  std::deque<Lane> lanes_;  // the video's, and then the tracks'
  Owned<GstFlowCombiner, gst_flow_combiner_free> flows_{gst_flow_combiner_new()};
  std::deque<Waiting> waiting_;
  std::optional<std::int64_t> origin_;
  Shared<GstEvent> segment_;  // until it is sent
};

}  // namespace nvc::gst
