#include "plugins/gstreamer/plugin.h"

#include <cstring>

namespace nvc::gst {
namespace {

void find_type(GstTypeFind* find, gpointer /*data*/) {
  const guint8* const start = gst_type_find_peek(find, 0, 4);
  if (start != nullptr && std::memcmp(start, "\x8ANVC", 4) == 0)
    gst_type_find_suggest_empty_simple(find, GST_TYPE_FIND_MAXIMUM, kFileCaps);
}

gboolean register_all(GstPlugin* plugin) {
  const Shared<GstCaps> caps(gst_caps_new_empty_simple(kFileCaps));
  return gst_type_find_register(plugin, kFileCaps, GST_RANK_PRIMARY, find_type, "nvc", caps.get(), nullptr,
                                nullptr) &&
         gst_element_register(plugin, "nvcdemux", GST_RANK_PRIMARY, demuxer_type()) &&
         gst_element_register(plugin, "nvcdec", GST_RANK_PRIMARY, decoder_type()) &&
         gst_element_register(plugin, "nvcenc", GST_RANK_SECONDARY, encoder_type());
}

}  // namespace

void add_pad_template(void* type, const char* name, GstPadDirection direction, GstCaps* caps,
                      GstPadPresence presence) {
  gst_element_class_add_pad_template(GST_ELEMENT_CLASS(type),
                                     gst_pad_template_new(name, direction, presence, caps));
  gst_caps_unref(caps);
}

bool survives(void* element, nvc_status status, bool fatal) {
  if (status >= 0) return true;
  const bool goes_on = status == NVC_ERROR_DAMAGED && !fatal;
  gst_element_message_full(GST_ELEMENT(element), goes_on ? GST_MESSAGE_WARNING : GST_MESSAGE_ERROR,
                           GST_STREAM_ERROR,
                           status == NVC_ERROR_DAMAGED ? GST_STREAM_ERROR_DECODE : GST_STREAM_ERROR_FAILED,
                           g_strdup(nvc_last_error()), nullptr, "libnvc", "", 0);
  return goes_on;
}

const std::vector<PixelFormat>& pixel_formats() {
  static const std::vector<PixelFormat> formats{
      {GST_VIDEO_FORMAT_I420, NVC_CHROMA_420, 8},
      {GST_VIDEO_FORMAT_I420_10LE, NVC_CHROMA_420, 10},
      {GST_VIDEO_FORMAT_I420_12LE, NVC_CHROMA_420, 12},
      {GST_VIDEO_FORMAT_NV12, NVC_CHROMA_420, 8, 0, NVC_PIXELS_NV12},
      {GST_VIDEO_FORMAT_P010_10LE, NVC_CHROMA_420, 10, 0, NVC_PIXELS_P010},
      {GST_VIDEO_FORMAT_Y42B, NVC_CHROMA_422, 8},
      {GST_VIDEO_FORMAT_I422_10LE, NVC_CHROMA_422, 10},
      {GST_VIDEO_FORMAT_I422_12LE, NVC_CHROMA_422, 12},
      {GST_VIDEO_FORMAT_Y444, NVC_CHROMA_444, 8},
      {GST_VIDEO_FORMAT_Y444_10LE, NVC_CHROMA_444, 10},
      {GST_VIDEO_FORMAT_Y444_12LE, NVC_CHROMA_444, 12},
      {GST_VIDEO_FORMAT_A420, NVC_CHROMA_420, 8, 1},
      {GST_VIDEO_FORMAT_A420_10LE, NVC_CHROMA_420, 10, 1},
      {GST_VIDEO_FORMAT_A422_10LE, NVC_CHROMA_422, 10, 1},
      {GST_VIDEO_FORMAT_A444_10LE, NVC_CHROMA_444, 10, 1},
      {GST_VIDEO_FORMAT_GRAY8, NVC_CHROMA_GREY, 8},
      {GST_VIDEO_FORMAT_GRAY16_LE, NVC_CHROMA_GREY, 16},
      {GST_VIDEO_FORMAT_GBR, NVC_CHROMA_RGB, 8},
      {GST_VIDEO_FORMAT_GBR_10LE, NVC_CHROMA_RGB, 10},
      {GST_VIDEO_FORMAT_GBR_12LE, NVC_CHROMA_RGB, 12},
      {GST_VIDEO_FORMAT_GBRA, NVC_CHROMA_RGB, 8, 1},
      {GST_VIDEO_FORMAT_GBRA_10LE, NVC_CHROMA_RGB, 10, 1},
      {GST_VIDEO_FORMAT_GBRA_12LE, NVC_CHROMA_RGB, 12, 1},
      {GST_VIDEO_FORMAT_RGBA64_LE, NVC_CHROMA_RGB, 16, 1, NVC_PIXELS_RGBA64}};
  return formats;
}

GstCaps* raw_caps() {
  std::vector<GstVideoFormat> names;
  for (const PixelFormat& format : pixel_formats()) names.push_back(format.name);
  return gst_video_make_raw_caps(names.data(), names.size());
}

nvc_frame frame_of(const GstVideoFrame& frame, int pixels) {
  nvc_frame view{.struct_size = sizeof view, .pixels = pixels};
  for (guint plane = 0; plane < GST_VIDEO_FRAME_N_PLANES(&frame); ++plane) {
    (plane < 3 ? view.planes[plane] : view.alpha) = frame.data[plane];
    (plane < 3 ? view.strides[plane] : view.alpha_stride) = frame.info.stride[plane];
  }
  return view;
}

}  // namespace nvc::gst

#define PACKAGE "nvc-codec"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, nvc, "The nvc neural video codec",
                  nvc::gst::register_all, NVC_VERSION, "Apache 2.0", PACKAGE, "Unknown package origin")
