// nvcenc: raw video into an .nvc file.
#include <gst/video/gstvideoencoder.h>

#include <algorithm>

#include "plugins/gstreamer/plugin.h"

namespace nvc::gst {
namespace {

std::uint8_t chroma_siting_of(GstVideoChromaSite site) {
  if (site == GST_VIDEO_CHROMA_SITE_COSITED) return 3;
  if (site == GST_VIDEO_CHROMA_SITE_JPEG) return 2;
  return site == GST_VIDEO_CHROMA_SITE_MPEG2 ? 1 : 0;
}

nvc_format format_of(const GstVideoCodecState& state, const PixelFormat& pixels) {
  const GstVideoInfo& info = state.info;
  const GstVideoColorimetry& colour = info.colorimetry;
  nvc_format format{.struct_size = sizeof format,
                    .width = info.width,
                    .height = info.height,
                    .bit_depth = pixels.bit_depth,
                    .frame_rate = {25, 1},
                    .sample_aspect = {info.par_n, info.par_d},
                    .chroma = pixels.chroma,
                    .has_alpha = pixels.has_alpha};
  if (info.fps_n > 0) std::ranges::copy(std::array{info.fps_n, info.fps_d}, format.frame_rate);
  // Frames at the nominal rate get whole times, and others are within 0.1 ms.
  std::ranges::copy(std::array{1, format.frame_rate[0] * (1 + 10000 / format.frame_rate[0])},
                    format.time_base);
  if (colour.range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
    format.color_range = colour.range == GST_VIDEO_COLOR_RANGE_0_255 ? 2 : 1;
  format.primaries = gst_video_color_primaries_to_iso(colour.primaries);
  format.transfer = gst_video_transfer_function_to_iso(colour.transfer);
  format.matrix = gst_video_color_matrix_to_iso(colour.matrix);
  format.chroma_siting = chroma_siting_of(info.chroma_site);
  const GstVideoFieldOrder order = GST_VIDEO_INFO_FIELD_ORDER(&info);
  format.field_order = !GST_VIDEO_INFO_IS_INTERLACED(&info)     ? 1
                       : order == GST_VIDEO_FIELD_ORDER_UNKNOWN ? 0
                                                                : 1 + order;
  if (GstVideoMasteringDisplayInfo display;
      gst_video_mastering_display_info_from_caps(&display, state.caps)) {
    const auto& [red, green, blue] = display.display_primaries;
    const auto& white = display.white_point;
    std::ranges::copy(std::array{red.x, red.y, green.x, green.y, blue.x, blue.y, white.x, white.y},
                      format.mastering_xy);
    format.mastering_luminance[0] = display.min_display_mastering_luminance;
    format.mastering_luminance[1] = display.max_display_mastering_luminance;
  }
  if (GstVideoContentLightLevel light; gst_video_content_light_level_from_caps(&light, state.caps)) {
    format.max_cll = light.max_content_light_level;
    format.max_fall = light.max_frame_average_light_level;
  }
  return format;
}

class Encoder {
 public:
  using Object = Element<GstVideoEncoder, GstVideoEncoderClass, Encoder>;

  static void describe(GstVideoEncoderClass& type) {
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(&type), "nvc encoder", "Codec/Encoder/Video",
                                          "Encodes video to an .nvc file", "The nvc project");
    add_pad_template(&type, "sink", GST_PAD_SINK, raw_caps());
    add_pad_template(&type, "src", GST_PAD_SRC, gst_caps_new_empty_simple(kFileCaps));
    add_text_properties<Object, &Encoder::options_>(
        &type,
        {{"engine", "Such as \"device=cpu threads=4\""}, {"options", "Such as \"quality=60 preset=fast\""}});
    type.set_format = [](GstVideoEncoder* self, GstVideoCodecState* state) -> gboolean {
      return Object::of(self).open(state);
    };
    type.handle_frame = [](GstVideoEncoder* self, GstVideoCodecFrame* frame) {
      return Object::of(self).take(frame);
    };
    type.finish = [](GstVideoEncoder* self) { return Object::of(self).finish(); };
    type.stop = [](GstVideoEncoder* self) -> gboolean {
      Object::of(self).close();
      return TRUE;
    };
  }

  explicit Encoder(GstVideoEncoder* element) : element_(element) {}

 private:
  bool open(GstVideoCodecState* state) {
    // A file has one format.
    if (writer_) return gst_video_info_is_equal(&state->info, &info_);
    info_ = state->info;
    const PixelFormat& pixels =
        *std::ranges::find(pixel_formats(), GST_VIDEO_INFO_FORMAT(&info_), &PixelFormat::name);
    pixels_ = pixels.pixels;
    format_ = format_of(*state, pixels);
    const nvc_io io{sizeof io, this, [](void* self, const std::uint8_t* bytes, std::size_t size) {
                      std::vector<std::uint8_t>& written = static_cast<Encoder*>(self)->written_;
                      written.insert(written.end(), bytes, bytes + size);
                      return static_cast<std::int64_t>(size);
                    }};
    nvc_engine* engine = nullptr;
    nvc_encoder* encoder = nullptr;
    nvc_writer* writer = nullptr;
    nvc_status status = nvc_engine_create(nullptr, 0, options_[0].c_str(), &engine);
    if (status == NVC_OK)
      status = nvc_encoder_create(engine, &format_, options_[1].c_str(), nullptr, &encoder);
    if (status == NVC_OK) status = nvc_writer_create(engine, &format_, nullptr, &io, &writer);
    nvc_engine_destroy(engine);
    encoder_.reset(encoder);
    writer_.reset(writer);
    gst_video_codec_state_unref(
        gst_video_encoder_set_output_state(element_, gst_caps_new_empty_simple(kFileCaps), state));
    return survives(element_, status);
  }

  void close() {
    encoder_.reset();
    writer_.reset();
    written_.clear();
    last_time_.reset();
  }

  [[nodiscard]] std::int64_t ticks_of(GstClockTime time) const {
    return static_cast<std::int64_t>(gst_util_uint64_scale_int_round(time, format_.time_base[1], GST_SECOND));
  }

  GstFlowReturn take(GstVideoCodecFrame* frame) {
    const Owned<GstVideoCodecFrame, gst_video_codec_frame_unref> owned(frame);
    GstVideoFrame mapped;
    if (!encoder_) return GST_FLOW_EOS;
    if (!gst_video_frame_map(&mapped, &info_, frame->input_buffer, GST_MAP_READ)) return GST_FLOW_ERROR;
    nvc_frame view = frame_of(mapped, pixels_);
    const GstClockTime time =
        gst_segment_to_running_time(&element_->input_segment, GST_FORMAT_TIME, frame->pts);
    const std::int64_t period =
        std::int64_t{format_.time_base[1]} / format_.frame_rate[0] * format_.frame_rate[1];
    view.timestamp = GST_CLOCK_TIME_IS_VALID(time) ? ticks_of(time) : last_time_.value_or(-period) + period;
    view.keyframe = GST_VIDEO_CODEC_FRAME_IS_FORCE_KEYFRAME(frame) ? 1 : 0;
    last_time_ = view.timestamp;
    const nvc_status status = nvc_encoder_send(encoder_.get(), &view);
    gst_video_frame_unmap(&mapped);
    return survives(element_, status) ? deliver() : GST_FLOW_ERROR;
  }

  [[nodiscard]] GstBuffer* take_written() {
    GstBuffer* const buffer = gst_buffer_new_memdup(written_.data(), written_.size());
    written_.clear();
    return buffer;
  }

  // The file's bytes have no times of their own, so each packet's go out with the oldest frame.
  GstFlowReturn deliver() {
    GstFlowReturn flow = GST_FLOW_OK;
    for (nvc_packet packet{.struct_size = sizeof packet};
         flow == GST_FLOW_OK && nvc_encoder_receive(encoder_.get(), &packet) == NVC_OK;) {
      if (!survives(element_, nvc_writer_write(writer_.get(), &packet))) return GST_FLOW_ERROR;
      GstVideoCodecFrame* const frame = gst_video_encoder_get_oldest_frame(element_);
      if (frame == nullptr) continue;
      if (packet.keyframe != 0) GST_VIDEO_CODEC_FRAME_SET_SYNC_POINT(frame);
      frame->output_buffer = take_written();
      flow = gst_video_encoder_finish_frame(element_, frame);
    }
    return flow;
  }

  GstFlowReturn finish() {
    if (!encoder_ || !last_time_) return GST_FLOW_OK;
    const GstFlowReturn flow =
        survives(element_, nvc_encoder_finish(encoder_.get())) ? deliver() : GST_FLOW_ERROR;
    encoder_.reset();
    if (flow != GST_FLOW_OK) return flow;
    if (!survives(element_, nvc_writer_finish(writer_.get(), 0))) return GST_FLOW_ERROR;
    return gst_pad_push(element_->srcpad, take_written());
  }

  GstVideoEncoder* element_;
  std::array<std::string, 2> options_;
  GstVideoInfo info_{};
  nvc_format format_{};
  int pixels_ = NVC_PIXELS_PLANES;
  std::optional<std::int64_t> last_time_;
  std::vector<std::uint8_t> written_;
  Owned<nvc_encoder, nvc_encoder_destroy> encoder_;  // none once the file has ended
  Owned<nvc_writer, nvc_writer_destroy> writer_;
};

}  // namespace

GType encoder_type() { return Encoder::Object::register_type(GST_TYPE_VIDEO_ENCODER, "GstNvcEnc"); }

}  // namespace nvc::gst
