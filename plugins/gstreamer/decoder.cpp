// nvcdec: packets into raw video.
#include <gst/video/gstvideodecoder.h>

#include <algorithm>
#include <cstring>

#include "plugins/gstreamer/plugin.h"

namespace nvc::gst {
namespace {

// A format that GStreamer lacks becomes the last one, which is 16-bit RGBA.
const PixelFormat& output_for(const nvc_format& format) {
  return *std::find_if(pixel_formats().begin(), pixel_formats().end() - 1, [&](const PixelFormat& other) {
    return other.chroma == format.chroma && other.bit_depth == format.bit_depth &&
           other.has_alpha == format.has_alpha;
  });
}

// Untagged video keeps GStreamer's own guesses.
void describe_colour(const nvc_format& format, GstVideoInfo& info) {
  constexpr GstVideoChromaSite kSites[] = {GST_VIDEO_CHROMA_SITE_UNKNOWN, GST_VIDEO_CHROMA_SITE_MPEG2,
                                           GST_VIDEO_CHROMA_SITE_JPEG, GST_VIDEO_CHROMA_SITE_COSITED};
  GstVideoColorimetry& colour = info.colorimetry;
  if (const auto known = gst_video_color_primaries_from_iso(format.primaries)) colour.primaries = known;
  if (const auto known = gst_video_transfer_function_from_iso(format.transfer)) colour.transfer = known;
  if (GST_VIDEO_INFO_IS_RGB(&info)) return;
  if (format.color_range != 0)
    colour.range = format.color_range == 2 ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235;
  if (!GST_VIDEO_INFO_IS_YUV(&info)) return;
  if (const auto known = gst_video_color_matrix_from_iso(format.matrix); known > GST_VIDEO_COLOR_MATRIX_RGB)
    colour.matrix = known;
  if (format.chroma_siting > 0 && format.chroma_siting < std::size(kSites))
    info.chroma_site = kSites[format.chroma_siting];
}

void describe_hdr(const nvc_format& format, GstVideoCodecState& state) {
  const std::uint16_t* const xy = format.mastering_xy;
  const GstVideoMasteringDisplayInfo display{{{xy[0], xy[1]}, {xy[2], xy[3]}, {xy[4], xy[5]}},
                                             {xy[6], xy[7]},
                                             format.mastering_luminance[1],
                                             format.mastering_luminance[0]};
  const GstVideoContentLightLevel light{format.max_cll, format.max_fall};
  state.caps = gst_video_info_to_caps(&state.info);
  if (xy[0] != 0) gst_video_mastering_display_info_add_to_caps(&display, state.caps);
  if (format.max_cll != 0) gst_video_content_light_level_add_to_caps(&light, state.caps);
}

class Decoder {
 public:
  using Object = Element<GstVideoDecoder, GstVideoDecoderClass, Decoder>;

  static void describe(GstVideoDecoderClass& type) {
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(&type), "nvc decoder", "Codec/Decoder/Video",
                                          "Decodes nvc neural video", "The nvc project");
    add_pad_template(&type, "sink", GST_PAD_SINK, gst_caps_new_empty_simple(kPacketCaps));
    add_pad_template(&type, "src", GST_PAD_SRC, raw_caps());
    add_text_properties<Object, &Decoder::options_>(&type, {{"engine", "Such as \"device=cpu threads=4\""}});
    type.set_format = [](GstVideoDecoder* self, GstVideoCodecState* state) -> gboolean {
      return Object::of(self).open(state);
    };
    type.handle_frame = [](GstVideoDecoder* self, GstVideoCodecFrame* frame) {
      return Object::of(self).take(frame);
    };
    type.finish = type.drain = [](GstVideoDecoder* self) { return Object::of(self).drain(); };
    type.flush = [](GstVideoDecoder* self) -> gboolean { return Object::of(self).reset(); };
    type.stop = [](GstVideoDecoder* self) -> gboolean {
      Object::of(self).decoder_.reset();
      Object::of(self).engine_.reset();
      return TRUE;
    };
  }

  explicit Decoder(GstVideoDecoder* element) : element_(element) {
    gst_video_decoder_set_packetized(element, TRUE);
    gst_video_decoder_set_needs_format(element, TRUE);
  }

 private:
  bool open_engine(GstBuffer* codec_data) {
    std::vector<std::uint8_t> bytes(codec_data != nullptr ? gst_buffer_get_size(codec_data) : 0);
    if (!bytes.empty()) gst_buffer_extract(codec_data, 0, bytes.data(), bytes.size());
    const void* model = nullptr;
    std::size_t size = 0;
    if (!survives(element_, nvc_extradata_read(bytes.data(), bytes.size(), &format_, &model, &size)))
      return false;
    nvc_engine* engine = nullptr;
    const char* const options = options_[0].c_str();
    const nvc_status status = model != nullptr
                                  ? nvc_engine_create(model, size, options, &engine)
                                  : nvc_engine_create_built_in(format_.model_hash, options, &engine);
    engine_.reset(engine);
    return survives(element_, status);
  }

  bool open(GstVideoCodecState* input) {
    drain();
    decoder_.reset();
    nvc_decoder* decoder = nullptr;
    if (!open_engine(input->codec_data) ||
        !survives(element_, nvc_decoder_create(engine_.get(), &format_, "conceal=1", nullptr, &decoder)))
      return false;
    decoder_.reset(decoder);
    const Owned<GstVideoCodecState, gst_video_codec_state_unref> state(gst_video_decoder_set_output_state(
        element_, output_for(format_).name, format_.width, format_.height, input));
    describe_colour(format_, state->info);
    if (format_.field_order >= 2) {
      state->info.interlace_mode = GST_VIDEO_INTERLACE_MODE_INTERLEAVED;
      GST_VIDEO_INFO_FIELD_ORDER(&state->info) = format_.field_order == 2
                                                     ? GST_VIDEO_FIELD_ORDER_TOP_FIELD_FIRST
                                                     : GST_VIDEO_FIELD_ORDER_BOTTOM_FIELD_FIRST;
    }
    describe_hdr(format_, *state);
    info_ = state->info;
    return true;
  }

  GstFlowReturn take(GstVideoCodecFrame* frame) {
    GstMapInfo bytes;
    GstBuffer* const buffer = frame->input_buffer;
    nvc_status status = NVC_OK;
    const bool hidden = GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DECODE_ONLY);
    if (gst_buffer_map(buffer, &bytes, GST_MAP_READ)) {
      const nvc_packet packet{sizeof packet,
                              bytes.data,
                              bytes.size,
                              frame->system_frame_number,
                              0,
                              GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT) ? 0 : 1,
                              hidden ? 1 : 0};
      status = nvc_decoder_send(decoder_.get(), &packet);
      gst_buffer_unmap(buffer, &bytes);
    }
    hidden ? gst_video_decoder_release_frame(element_, frame) : gst_video_codec_frame_unref(frame);
    return survives(element_, status) ? deliver() : GST_FLOW_ERROR;
  }

  // A frame whose packet never came has no buffer to fill, so the one before it stays on the screen.
  GstFlowReturn deliver() {
    GstFlowReturn flow = GST_FLOW_OK;
    while (flow == GST_FLOW_OK) {
      nvc_frame picture{.struct_size = sizeof picture};
      const nvc_status status = nvc_decoder_receive(decoder_.get(), &picture);
      if (status > NVC_OK) break;
      if (!survives(element_, status, false)) return GST_FLOW_ERROR;
      if (status != NVC_OK || picture.packet_timestamp < 0) continue;
      if (auto* const frame =
              gst_video_decoder_get_frame(element_, static_cast<int>(picture.packet_timestamp)))
        flow = show(picture, frame);
    }
    return flow;
  }

  GstFlowReturn show(const nvc_frame& picture, GstVideoCodecFrame* frame) {
    GstVideoFrame mapped;
    GstFlowReturn flow = gst_video_decoder_allocate_output_frame(element_, frame);
    if (flow == GST_FLOW_OK && !gst_video_frame_map(&mapped, &info_, frame->output_buffer, GST_MAP_WRITE))
      flow = GST_FLOW_ERROR;
    if (flow == GST_FLOW_OK) {
      const nvc_frame to = frame_of(mapped, output_for(format_).pixels);
      if (!survives(element_, nvc_frame_convert(engine_.get(), &format_, &picture, &to, nullptr)))
        flow = GST_FLOW_ERROR;
      gst_video_frame_unmap(&mapped);
    }
    if (flow == GST_FLOW_OK) return gst_video_decoder_finish_frame(element_, frame);
    gst_video_decoder_release_frame(element_, frame);
    return flow;
  }

  GstFlowReturn drain() {
    if (!decoder_) return GST_FLOW_OK;
    const GstFlowReturn flow =
        survives(element_, nvc_decoder_finish(decoder_.get())) ? deliver() : GST_FLOW_ERROR;
    return reset() ? flow : GST_FLOW_ERROR;
  }

  bool reset() { return !decoder_ || survives(element_, nvc_decoder_reset(decoder_.get())); }

  GstVideoDecoder* element_;
  std::array<std::string, 1> options_;
  nvc_format format_{.struct_size = sizeof format_};
  GstVideoInfo info_{};
  Owned<nvc_engine, nvc_engine_destroy> engine_;
  Owned<nvc_decoder, nvc_decoder_destroy> decoder_;
};

}  // namespace

GType decoder_type() { return Decoder::Object::register_type(GST_TYPE_VIDEO_DECODER, "GstNvcDec"); }

}  // namespace nvc::gst
