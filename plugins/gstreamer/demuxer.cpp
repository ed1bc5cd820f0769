// nvcdemux: an .nvc file into the packets of its video and its sound.
#include <atomic>

#include "plugins/gstreamer/input.h"
#include "plugins/gstreamer/outputs.h"

namespace nvc::gst {
namespace {

// libnvc's reader waits for its bytes, so it runs in a task of its own, whether they are pulled or pushed.
class Demuxer {
 public:
  using Object = Element<GstElement, GstElementClass, Demuxer>;

  static void describe(GstElementClass& type) {
    gst_element_class_set_static_metadata(&type, "nvc demuxer", "Codec/Demuxer", "Reads .nvc files",
                                          "The nvc project");
    add_pad_template(&type, "sink", GST_PAD_SINK, gst_caps_new_empty_simple(kFileCaps));
    add_pad_template(&type, "video", GST_PAD_SRC, gst_caps_new_empty_simple(kPacketCaps), GST_PAD_SOMETIMES);
    add_pad_template(&type, "audio_%u", GST_PAD_SRC, gst_caps_new_any(), GST_PAD_SOMETIMES);
    type.change_state = [](GstElement* element, GstStateChange change) {
      const GstStateChangeReturn result = Object::parent_class->change_state(element, change);
      if (change == GST_STATE_CHANGE_PAUSED_TO_READY) Object::of(element).close();
      return result;
    };
  }

  explicit Demuxer(GstElement* element)
      : element_(element),
        sink_(gst_pad_new_from_template(gst_element_get_pad_template(element, "sink"), "sink")) {
    sink_->activatefunc = activate;
    sink_->activatemodefunc = [](GstPad* /*pad*/, GstObject* self, GstPadMode mode, gboolean active) {
      return Object::of(self).set_active(mode == GST_PAD_MODE_PULL, active);
    };
    sink_->chainfunc = [](GstPad* /*pad*/, GstObject* self, GstBuffer* buffer) {
      return Object::of(self).input_.push(OwnedBuffer(buffer));
    };
    sink_->eventfunc = [](GstPad* /*pad*/, GstObject* self, GstEvent* event) -> gboolean {
      if (event->type == GST_EVENT_EOS || event->type == GST_EVENT_FLUSH_START) Object::of(self).input_.end();
      gst_event_unref(event);
      return TRUE;
    };
    gst_element_add_pad(element, sink_);
    gst_task_set_lock(task_.get(), &task_lock_);
  }
  ~Demuxer() { g_rec_mutex_clear(&task_lock_); }
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

 private:
  static gboolean activate(GstPad* pad, GstObject* /*self*/) {
    const Shared<GstQuery> query(gst_query_new_scheduling());
    const bool pulls = gst_pad_peer_query(pad, query.get()) &&
                       gst_query_has_scheduling_mode_with_flags(query.get(), GST_PAD_MODE_PULL,
                                                                GST_SCHEDULING_FLAG_SEEKABLE);
    return gst_pad_activate_mode(pad, pulls ? GST_PAD_MODE_PULL : GST_PAD_MODE_PUSH, TRUE);
  }

  static void prepare_source(GstPad* pad) {
    pad->queryfunc = [](GstPad* source, GstObject* self, GstQuery* query) -> gboolean {
      return Object::of(self).answer(query) || gst_pad_query_default(source, self, query);
    };
    pad->eventfunc = [](GstPad* source, GstObject* self, GstEvent* event) -> gboolean {
      if (event->type != GST_EVENT_SEEK) return gst_pad_event_default(source, self, event);
      return Object::of(self).seek(Shared<GstEvent>(event).get());
    };
  }

  gboolean set_active(bool pulls, bool active) {
    {
      const std::lock_guard lock(stop_mutex_);
      is_stopping_ = !active;
    }
    if (active) {
      input_.start(pulls);
      return gst_task_start(task_.get());
    }
    input_.end();
    return gst_task_join(task_.get());
  }

  // Pausing a task that has been stopped would start it again.
  void pause() {
    const std::lock_guard lock(stop_mutex_);
    if (!is_stopping_) gst_task_pause(task_.get());
  }

  void close() {
    can_seek_ = is_open_ = false;
    duration_ = -1;
    const std::lock_guard lock(seek_mutex_);
    outputs_.reset();
    reader_.reset();
  }

  // A read that fails because the pipeline is stopping is no error.
  bool is_fine(nvc_status status, bool fatal) {
    if (status < 0 && (is_stopping_ || input_.flow() == GST_FLOW_FLUSHING)) return false;
    return survives(element_, status, fatal);
  }

  bool open() {
    const nvc_io io{
        .struct_size = sizeof io,
        .user = this,
        .read = [](void* self, std::uint8_t* bytes,
                   std::size_t size) { return static_cast<Demuxer*>(self)->input_.read(bytes, size); },
        .seek = [](void* self, std::int64_t offset,
                   int whence) { return static_cast<Demuxer*>(self)->input_.seek(offset, whence); },
        .on_audio =
            [](void* self, const nvc_track_packet* packet) {
              static_cast<Demuxer*>(self)->outputs_->add(*packet);
              return 0;
            }};
    nvc_reader* reader = nullptr;
    if (!is_fine(nvc_reader_create("formats=all", &io, &reader), true)) return false;
    reader_.reset(reader);
    nvc_reader_format(reader, &format_);
    nvc_position first{.struct_size = sizeof first};
    nvc_position last = first;
    const bool is_measured = nvc_reader_find_number(reader, 0, &first) == NVC_OK &&
                             nvc_reader_find_number(reader, INT64_MAX, &last) == NVC_OK;
    first_time_ = first.timestamp;
    if (is_measured) duration_ = std::max<std::int64_t>(time_of(last.timestamp + last.duration), 0);
    gst_segment_init(&segment_, GST_FORMAT_TIME);
    segment_.duration = duration_;
    seqnum_ = gst_util_seqnum_next();
    can_seek_ = is_measured;
    outputs_.emplace(element_, reader, prepare_source);
    if (is_measured) outputs_->set_origin(nanoseconds(first_time_, format_.time_base));
    outputs_->start_segment(segment_, seqnum_);
    is_open_ = true;
    return true;
  }

  [[nodiscard]] std::int64_t time_of(std::int64_t timestamp) const {
    return nanoseconds(timestamp, format_.time_base) - nanoseconds(first_time_, format_.time_base);
  }

  GstFlowReturn read_packet() {
    if (!outputs_ && !open()) return GST_FLOW_ERROR;
    nvc_packet packet{.struct_size = sizeof packet};
    const nvc_status status = nvc_reader_read(reader_.get(), &packet);
    if (!is_fine(status, false)) return GST_FLOW_ERROR;
    if (status == NVC_OK) outputs_->add(packet);
    const GstFlowReturn flow = outputs_->push_packets();
    if (flow == GST_FLOW_NOT_LINKED || flow < GST_FLOW_EOS) GST_ELEMENT_FLOW_ERROR(element_, flow);
    return flow == GST_FLOW_OK && status == NVC_END ? GST_FLOW_EOS : flow;
  }

  void step() {
    const GstFlowReturn flow = read_packet();
    if (flow == GST_FLOW_OK) return;
    pause();
    input_.end();
    if (flow == GST_FLOW_FLUSHING || !outputs_) return;
    if (flow != GST_FLOW_EOS || (segment_.flags & GST_SEGMENT_FLAG_SEGMENT) == 0)
      return outputs_->send(gst_event_new_eos(), seqnum_);
    const gint64 stop =
        GST_CLOCK_TIME_IS_VALID(segment_.stop) ? static_cast<gint64>(segment_.stop) : duration_.load();
    GstMessage* const done = gst_message_new_segment_done(GST_OBJECT(element_), GST_FORMAT_TIME, stop);
    gst_message_set_seqnum(done, seqnum_);
    gst_element_post_message(element_, done);
    outputs_->send(gst_event_new_segment_done(GST_FORMAT_TIME, stop), seqnum_);
  }

  bool answer(GstQuery* query) const {
    GstFormat format = GST_FORMAT_UNDEFINED;
    if (query->type == GST_QUERY_DURATION) gst_query_parse_duration(query, &format, nullptr);
    if (query->type == GST_QUERY_SEEKING) gst_query_parse_seeking(query, &format, nullptr, nullptr, nullptr);
    if (format != GST_FORMAT_TIME || (query->type == GST_QUERY_DURATION && duration_ < 0)) return false;
    query->type == GST_QUERY_DURATION ? gst_query_set_duration(query, format, duration_)
                                      : gst_query_set_seeking(query, format, can_seek_, 0, duration_);
    return true;
  }

  // To the segment's start, which it moves to a keyframe if the flags ask for that.
  bool move_reader(GstSeekFlags flags) {
    const std::uint64_t ticks =
        gst_util_uint64_scale(segment_.position + 1, format_.time_base[1], GST_SECOND * format_.time_base[0]);
    const std::int64_t time =
        first_time_ + static_cast<std::int64_t>(std::min(ticks, std::uint64_t{1} << 60));
    nvc_position at{.struct_size = sizeof at};
    if (!is_fine(nvc_reader_find_time(reader_.get(), time, &at), true)) return false;
    if ((flags & GST_SEEK_FLAG_KEY_UNIT) != 0) {
      const bool goes_on = (flags & GST_SEEK_FLAG_SNAP_NEAREST) == GST_SEEK_FLAG_SNAP_AFTER;
      for (nvc_position next = at; goes_on && at.keyframe_timestamp < time;) {
        const std::int64_t number = next.number + 1;
        if (nvc_reader_find_number(reader_.get(), number, &next) != NVC_OK || next.number != number) break;
        if (next.keyframe_timestamp >= time) at = next;
      }
      segment_.start = segment_.time = segment_.position =
          std::max<std::int64_t>(time_of(at.keyframe_timestamp), 0);
      if (GST_CLOCK_TIME_IS_VALID(segment_.stop)) segment_.stop = std::max(segment_.stop, segment_.start);
    }
    return is_fine(nvc_reader_seek_time(reader_.get(), at.timestamp), true);
  }

  bool seek(GstEvent* event) {
    gdouble rate = 0;
    GstFormat format = GST_FORMAT_UNDEFINED;
    GstSeekFlags flags{};
    GstSeekType types[2] = {};
    gint64 times[2] = {};
    gst_event_parse_seek(event, &rate, &format, &flags, &types[0], &times[0], &types[1], &times[1]);
    if (!can_seek_ || !is_open_ || format != GST_FORMAT_TIME || rate <= 0) return false;
    const std::lock_guard lock(seek_mutex_);
    const guint32 seqnum = gst_event_get_seqnum(event);
    // Each sink sends the same seek.
    if (!outputs_ || seqnum == seqnum_) return outputs_.has_value();
    GstSegment segment = segment_;
    if (!gst_segment_do_seek(&segment, rate, format, flags, types[0], times[0], types[1], times[1], nullptr))
      return false;
    const bool flushes = (flags & GST_SEEK_FLAG_FLUSH) != 0;
    if (flushes) outputs_->send(gst_event_new_flush_start(), seqnum);
    pause();
    g_rec_mutex_lock(&task_lock_);
    if (flushes) outputs_->send(gst_event_new_flush_stop(TRUE), seqnum);
    segment_ = segment;
    seqnum_ = seqnum;
    const bool has_moved = move_reader(flags);
    outputs_->start_segment(segment_, seqnum);
    if (has_moved) gst_task_resume(task_.get());
    g_rec_mutex_unlock(&task_lock_);
    return has_moved;
  }

  GstElement* element_;
  GstPad* sink_;
  Input input_{sink_};
  // Not the sink pad's task, whose lock is held while a buffer is pushed into it.
  GRecMutex task_lock_{};
  Owned<GstTask, gst_object_unref> task_{
      gst_task_new([](gpointer self) { static_cast<Demuxer*>(self)->step(); }, this, nullptr)};
  std::mutex seek_mutex_;
  std::mutex stop_mutex_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_open_ = false;
  std::atomic<bool> can_seek_ = false;
  std::atomic<gint64> duration_ = -1;

  // The task's lock guards these.
  Owned<nvc_reader, nvc_reader_destroy> reader_;
  std::optional<Outputs> outputs_;
  nvc_format format_{.struct_size = sizeof format_};
  std::int64_t first_time_ = 0;
  GstSegment segment_{};
  guint32 seqnum_ = 0;
};

}  // namespace

GType demuxer_type() { return Demuxer::Object::register_type(GST_TYPE_ELEMENT, "GstNvcDemux"); }

}  // namespace nvc::gst
