#include "plugins/gstreamer/outputs.h"

#include <gst/audio/audio.h>

#include <cstring>
#include <utility>

namespace nvc::gst {
namespace {

// GStreamer's times cannot be negative, but those of priming samples, hidden frames and decoding are.
constexpr std::int64_t kLead = 3600 * GST_SECOND;

GstCaps* packet_caps(const nvc_reader* reader, const nvc_format& format) {
  nvc_stream_info info{.struct_size = sizeof info};
  nvc_reader_describe(reader, &info);
  std::size_t size = 0;
  nvc_extradata_write(&format, info.model, info.model_size, nullptr, &size);
  auto* const bytes = static_cast<std::uint8_t*>(g_malloc0(size + 1));
  nvc_extradata_write(&format, info.model, info.model_size, bytes, &size);
  const OwnedBuffer extradata(gst_buffer_new_wrapped(bytes, size));
  const bool has_aspect = format.sample_aspect[0] > 0;
  return gst_caps_new_simple(
      kPacketCaps, "width", G_TYPE_INT, format.width, "height", G_TYPE_INT, format.height, "framerate",
      GST_TYPE_FRACTION, format.frame_rate[0], format.frame_rate[1], "pixel-aspect-ratio", GST_TYPE_FRACTION,
      has_aspect ? format.sample_aspect[0] : 1, has_aspect ? format.sample_aspect[1] : 1, "codec_data",
      GST_TYPE_BUFFER, extradata.get(), nullptr);
}

void add_tag(GstTagList* tags, const char* name, const std::string& text) {
  if (!text.empty() && g_utf8_validate(text.c_str(), -1, nullptr))
    gst_tag_list_add(tags, GST_TAG_MERGE_REPLACE, name, text.c_str(), nullptr);
}

GstTagList* video_tags(const nvc_reader* reader, const nvc_format& format) {
  GstTagList* const tags = gst_tag_list_new(GST_TAG_VIDEO_CODEC, "nvc", nullptr);
  add_tag(tags, GST_TAG_IMAGE_ORIENTATION,
          (format.mirrored != 0 ? "flip-rotate-" : "rotate-") + std::to_string(90 * format.quarter_turns));
  nvc_metadata metadata{.struct_size = sizeof metadata};
  nvc_reader_metadata(reader, &metadata);
  for (std::size_t i = 0; i < metadata.file.count; ++i) {
    const nvc_property& item = metadata.file.items[i];
    for (const char* name : {GST_TAG_TITLE, GST_TAG_ARTIST, GST_TAG_COMMENT}) {
      if (item.kind == NVC_TAG && g_ascii_strcasecmp(item.name, name) == 0)
        add_tag(tags, name, {static_cast<const char*>(item.data), item.size});
    }
  }
  return tags;
}

}  // namespace

Outputs::Outputs(GstElement* element, const nvc_reader* reader, void (*prepare)(GstPad*))
    : element_(element), prepare_(prepare), lanes_(1) {
  nvc_reader_format(reader, &format_);
  lanes_.front().tags.reset(video_tags(reader, format_));
  add_pad(lanes_.front(), "video", "video", packet_caps(reader, format_));
  nvc_track track{.struct_size = sizeof track};
  for (int index = 0; nvc_reader_track(reader, index, &track) == NVC_OK; ++index) {
    Lane& lane = lanes_.emplace_back(Lane{.track = track});
    lane.tags.reset(gst_tag_list_new_empty());
    add_tag(lane.tags.get(), GST_TAG_LANGUAGE_CODE, track.language);
    if (GstCaps* const caps = audio_caps(track, lane.headers)) {
      add_pad(lane, "audio_%u", "audio_" + std::to_string(index), caps);
    } else {
      gst_element_message_full(element, GST_MESSAGE_WARNING, GST_STREAM_ERROR,
                               GST_STREAM_ERROR_CODEC_NOT_FOUND,
                               g_strdup_printf("the codec of audio track %d cannot be played", index),
                               nullptr, __FILE__, "", __LINE__);
    }
  }
  gst_element_no_more_pads(element);
}

Outputs::~Outputs() {
  for (const Lane& lane : lanes_) {
    if (lane.pad != nullptr) gst_element_remove_pad(element_, lane.pad);
  }
}

void Outputs::add_pad(Lane& lane, const char* kind, const std::string& name, GstCaps* caps) {
  lane.pad = gst_pad_new_from_template(gst_element_get_pad_template(element_, kind), name.c_str());
  prepare_(lane.pad);
  gst_pad_use_fixed_caps(lane.pad);
  gst_pad_set_active(lane.pad, TRUE);
  gchar* const id = gst_pad_create_stream_id(lane.pad, element_, name.c_str());
  GstEvent* const start = gst_event_new_stream_start(id);
  g_free(id);
  gst_event_set_group_id(start, group_);
  gst_pad_push_event(lane.pad, start);
  gst_pad_set_caps(lane.pad, caps);
  gst_caps_unref(caps);
  gst_flow_combiner_add_pad(flows_.get(), lane.pad);
  gst_element_add_pad(element_, lane.pad);
}

void Outputs::add(const nvc_packet& packet) {
  OwnedBuffer buffer(gst_buffer_new_memdup(packet.data, packet.size));
  if (packet.keyframe == 0) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DELTA_UNIT);
  if (packet.hidden != 0) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DECODE_ONLY);
  buffer->duration = gst_util_uint64_scale_int(GST_SECOND, format_.frame_rate[1], format_.frame_rate[0]);
  const std::int64_t time = nanoseconds(packet.timestamp, format_.time_base);
  if (!origin_) origin_ = time;
  waiting_.push_back({0, std::move(buffer), time, nanoseconds(packet.decode_timestamp, format_.time_base)});
}

void Outputs::add(const nvc_track_packet& packet) {
  const std::size_t index = packet.track + 1;
  const nvc_track& track = lanes_[index].track;
  if (lanes_[index].pad == nullptr || packet.size == 0) return;
  OwnedBuffer buffer(gst_buffer_new_memdup(packet.data, packet.size));
  std::int64_t time = nanoseconds(packet.timestamp, track.time_base);
  if (packet.duration > 0) buffer->duration = nanoseconds(packet.duration, track.time_base);
  // Other codecs' priming lies before the segment, which cuts it off.
  if (std::strcmp(track.codec, "opus") == 0) {
    const std::int32_t sample[] = {1, track.sample_rate};
    gst_buffer_add_audio_clipping_meta(buffer.get(), GST_FORMAT_DEFAULT, packet.skip_start, packet.skip_end);
    time += nanoseconds(packet.skip_start, sample);
  }
  waiting_.push_back({index, std::move(buffer), time, time});
}

void Outputs::start_segment(const GstSegment& segment, guint32 seqnum) {
  GstSegment moved = segment;
  moved.start += kLead;
  moved.position += kLead;
  if (GST_CLOCK_TIME_IS_VALID(moved.stop)) moved.stop += kLead;
  // Sinks would take it for the end.
  moved.duration = GST_CLOCK_TIME_NONE;
  segment_.reset(gst_event_new_segment(&moved));
  gst_event_set_seqnum(segment_.get(), seqnum);
  waiting_.clear();
  gst_flow_combiner_reset(flows_.get());
  for (Lane& lane : lanes_) {
    lane.position = moved.position;
    lane.is_broken = true;
  }
}

void Outputs::send(GstEvent* event, guint32 seqnum) const {
  gst_event_set_seqnum(event, seqnum);
  for (const Lane& lane : lanes_) {
    if (lane.pad != nullptr) gst_pad_push_event(lane.pad, gst_event_ref(event));
  }
  gst_event_unref(event);
}

void Outputs::send_segment() {
  for (Lane& lane : lanes_) {
    if (lane.pad == nullptr) continue;
    gst_pad_push_event(lane.pad, gst_event_ref(segment_.get()));
    if (lane.tags) gst_pad_push_event(lane.pad, gst_event_new_tag(lane.tags.release()));
  }
  segment_.reset();
}

// A sink waits for sound that starts late or ends early, unless it is told that there is none.
void Outputs::fill_gaps(GstClockTime video_time) {
  constexpr GstClockTime kLongestLag = 3 * GST_SECOND;
  for (Lane& lane : lanes_) {
    if (lane.pad == nullptr || &lane == &lanes_.front() || lane.position + kLongestLag >= video_time)
      continue;
    gst_pad_push_event(lane.pad, gst_event_new_gap(lane.position, video_time - kLongestLag - lane.position));
    lane.position = video_time - kLongestLag;
  }
}

GstFlowReturn Outputs::push_packets() {
  if (segment_) send_segment();
  const auto clock_time = [this](std::int64_t time) {
    return std::max<std::int64_t>(time - *origin_ + kLead, 0);
  };
  GstFlowReturn flow = GST_FLOW_OK;
  for (; origin_ && flow == GST_FLOW_OK && !waiting_.empty(); waiting_.pop_front()) {
    auto& [index, buffer, time, decode_time] = waiting_.front();
    Lane& lane = lanes_[index];
    buffer->pts = clock_time(time);
    buffer->dts = clock_time(decode_time);
    if (index == 0) fill_gaps(buffer->dts);
    lane.position = std::max(
        lane.position, buffer->pts + (GST_BUFFER_DURATION_IS_VALID(buffer.get()) ? buffer->duration : 0));
    if (std::exchange(lane.is_broken, false)) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DISCONT);
    for (OwnedBuffer& header : std::exchange(lane.headers, {})) gst_pad_push(lane.pad, header.release());
    flow =
        gst_flow_combiner_update_pad_flow(flows_.get(), lane.pad, gst_pad_push(lane.pad, buffer.release()));
  }
  return flow;
}

}  // namespace nvc::gst
