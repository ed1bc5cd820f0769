// The encoder `libnvc`.
#include <libavcodec/encode.h>
#include <libavcodec/libnvc_engine.h>
#include <libavutil/bprint.h>

typedef struct NvcEncoder {
  const AVClass* class;
  NvcEngine engine;
  int quality, low_delay, lossless, full_size;
  char* preset;
  nvc_encoder* handle;
  AVFrame* frame;
  int64_t period;
} NvcEncoder;

static int chroma_of(const AVPixFmtDescriptor* pixels) {
  if (pixels->flags & AV_PIX_FMT_FLAG_RGB) return NVC_CHROMA_RGB;
  if (pixels->nb_components < 3) return NVC_CHROMA_GREY;
  if (pixels->log2_chroma_h) return NVC_CHROMA_420;
  return pixels->log2_chroma_w ? NVC_CHROMA_422 : NVC_CHROMA_444;
}

static nvc_format format_of(const AVCodecContext* context, uint64_t model_hash) {
  static const uint8_t kFieldOrders[] = {
      [AV_FIELD_PROGRESSIVE] = 1, [AV_FIELD_TT] = 2, [AV_FIELD_TB] = 2, [AV_FIELD_BB] = 3, [AV_FIELD_BT] = 3};
  const AVPixFmtDescriptor* const pixels = av_pix_fmt_desc_get(context->pix_fmt);
  nvc_format format = {
      sizeof format,
      model_hash,
      context->width,
      context->height,
      pixels->comp[0].depth,
      .color_range = av_strstart(pixels->name, "yuvj", NULL) ? AVCOL_RANGE_JPEG : context->color_range,
      .primaries = context->color_primaries,
      .transfer = context->color_trc,
      .matrix = context->colorspace,
      .chroma_siting = context->chroma_sample_location,
      .field_order = kFieldOrders[context->field_order],
      .chroma = chroma_of(pixels),
      .has_alpha = (pixels->flags & AV_PIX_FMT_FLAG_ALPHA) != 0};
  nvc_set_ratio(format.frame_rate,
                context->framerate.num > 0 ? context->framerate : av_inv_q(context->time_base));
  nvc_set_ratio(format.time_base, context->time_base);
  nvc_set_ratio(format.sample_aspect,
                context->sample_aspect_ratio.num > 0 ? context->sample_aspect_ratio : (AVRational){0, 1});
  return format;
}

static void print_options(const AVCodecContext* context, AVBPrint* text) {
  const NvcEncoder* const self = context->priv_data;
  const int quality =
      context->flags & AV_CODEC_FLAG_QSCALE ? context->global_quality / FF_QP2LAMBDA : self->quality;
  av_bprintf(text, "preset=%s low-delay=%d lossless=%d full-size=%d maxrate=%" PRId64 " bufsize=%d",
             self->preset ? self->preset : "medium", self->low_delay, self->lossless, self->full_size,
             context->rc_max_rate, context->rc_buffer_size);
  if (quality >= 0) av_bprintf(text, " quality=%d", quality);
  if (context->bit_rate > 0) av_bprintf(text, " bitrate=%" PRId64, context->bit_rate);
  if (context->gop_size >= 0) av_bprintf(text, " keyint=%d", FFMAX(context->gop_size, 1));
}

static av_cold int init_encoder(AVCodecContext* context) {
  NvcEncoder* const self = context->priv_data;
  if (context->flags & (AV_CODEC_FLAG_PASS1 | AV_CODEC_FLAG_PASS2)) {
    av_log(context, AV_LOG_ERROR, "two passes need the nvc program\n");
    return AVERROR(ENOSYS);
  }
  self->frame = av_frame_alloc();
  if (!self->frame) return AVERROR(ENOMEM);
  self->low_delay |= context->max_b_frames == 0;
  context->has_b_frames = self->low_delay ? 0 : NVC_REORDER_DEPTH;
  nvc_engine_info engine = {sizeof engine};
  int result = nvc_open_engine(context, &self->engine, 0, NULL, 0);
  if (result >= 0) result = nvc_checked(context, nvc_engine_describe(self->engine.handle, &engine));
  if (result < 0) return result;

  const nvc_format format = format_of(context, engine.model_hash);
  self->period = av_rescale_q(1, av_inv_q(nvc_ratio(format.frame_rate)), context->time_base);
  AVBPrint options;
  av_bprint_init(&options, 0, AV_BPRINT_SIZE_AUTOMATIC);
  print_options(context, &options);
  result = nvc_checked(context,
                       nvc_encoder_create(self->engine.handle, &format, options.str, NULL, &self->handle));
  if (result < 0) return result;
  return nvc_make_extradata(context, &format, NULL, 0, AV_INPUT_BUFFER_PADDING_SIZE, &context->extradata,
                            &context->extradata_size);
}

// libnvc takes no rows that run upwards, as they do after `vflip`.
static int make_rows_descend(AVFrame* frame) {
  int is_upward = 0;
  for (int plane = 0; plane < 4; ++plane) is_upward |= frame->linesize[plane] < 0;
  if (!is_upward) return 0;
  // A frame that is shared gets copied.
  AVFrame* shared = av_frame_clone(frame);
  const int result = shared ? av_frame_make_writable(frame) : AVERROR(ENOMEM);
  av_frame_free(&shared);
  return result;
}

static int feed(AVCodecContext* context) {
  const NvcEncoder* const self = context->priv_data;
  AVFrame* const from = self->frame;
  int result = ff_encode_get_frame(context, from);
  if (result == AVERROR_EOF) return nvc_checked(context, nvc_encoder_finish(self->handle));
  if (result >= 0) result = make_rows_descend(from);
  const nvc_frame frame = {sizeof frame,
                           {from->data[0], from->data[1], from->data[2]},
                           {from->linesize[0], from->linesize[1], from->linesize[2]},
                           from->pts,
                           .keyframe = from->pict_type == AV_PICTURE_TYPE_I,
                           .alpha = from->data[3],
                           .alpha_stride = from->linesize[3],
                           .pixels = context->pix_fmt == AV_PIX_FMT_NV12   ? NVC_PIXELS_NV12
                                     : context->pix_fmt == AV_PIX_FMT_P010 ? NVC_PIXELS_P010
                                                                           : NVC_PIXELS_PLANES};
  if (result >= 0) result = nvc_checked(context, nvc_encoder_send(self->handle, &frame));
  av_frame_unref(from);
  return result;
}

static int receive_packet(AVCodecContext* context, AVPacket* to) {
  const NvcEncoder* const self = context->priv_data;
  nvc_packet packet = {sizeof packet};
  for (nvc_status status; (status = nvc_encoder_receive(self->handle, &packet)) != NVC_OK;) {
    if (status == NVC_END) return AVERROR_EOF;
    const int result = status == NVC_NEED_MORE ? feed(context) : nvc_checked(context, status);
    if (result < 0) return result;
  }
  const int result = ff_get_encode_buffer(context, to, packet.size, 0);
  if (result < 0) return result;
  memcpy(to->data, packet.data, packet.size);
  to->pts = packet.timestamp;
  to->dts = packet.decode_timestamp;
  to->duration = self->period;
  if (packet.keyframe) to->flags |= AV_PKT_FLAG_KEY;
  return 0;
}

static av_cold int close_encoder(AVCodecContext* context) {
  NvcEncoder* const self = context->priv_data;
  nvc_encoder_destroy(self->handle);
  nvc_engine_destroy(self->engine.handle);
  av_frame_free(&self->frame);
  return 0;
}

enum { kFlags = AV_OPT_FLAG_VIDEO_PARAM | AV_OPT_FLAG_ENCODING_PARAM };

static const AVOption kOptions[] = {{"quality",
                                     "0 to 100; higher is better",
                                     offsetof(NvcEncoder, quality),
                                     AV_OPT_TYPE_INT,
                                     {.i64 = -1},
                                     -1,
                                     100,
                                     kFlags},
                                    {"preset",
                                     "fast, medium, slow or slower",
                                     offsetof(NvcEncoder, preset),
                                     AV_OPT_TYPE_STRING,
                                     {.str = "medium"},
                                     0,
                                     0,
                                     kFlags},
                                    {"low_delay",
                                     "no reordering, as with -bf 0",
                                     offsetof(NvcEncoder, low_delay),
                                     AV_OPT_TYPE_BOOL,
                                     {.i64 = 0},
                                     0,
                                     1,
                                     kFlags},
                                    {"full_size",
                                     "never code soft footage at half size",
                                     offsetof(NvcEncoder, full_size),
                                     AV_OPT_TYPE_BOOL,
                                     {.i64 = 0},
                                     0,
                                     1,
                                     kFlags},
                                    {"lossless",
                                     "keep every sample",
                                     offsetof(NvcEncoder, lossless),
                                     AV_OPT_TYPE_BOOL,
                                     {.i64 = 0},
                                     0,
                                     1,
                                     kFlags},
                                    NVC_ENGINE_OPTIONS(NvcEncoder, kFlags),
                                    {NULL}};

static const AVClass kClass = {"libnvc", av_default_item_name, kOptions, LIBAVUTIL_VERSION_INT};

static const FFCodecDefault kDefaults[] = {{"b", "0"}, {"g", "-1"}, {"bf", "-1"}, {NULL}};

// Only lossless coding takes those of 16 bits.
static const enum AVPixelFormat kPixelFormats[] = {
    AV_PIX_FMT_YUV420P,    AV_PIX_FMT_YUV420P10,  AV_PIX_FMT_YUV420P12,  AV_PIX_FMT_NV12,
    AV_PIX_FMT_P010,       AV_PIX_FMT_YUV422P,    AV_PIX_FMT_YUV422P10,  AV_PIX_FMT_YUV422P12,
    AV_PIX_FMT_YUV444P,    AV_PIX_FMT_YUV444P10,  AV_PIX_FMT_YUV444P12,  AV_PIX_FMT_YUVA420P,
    AV_PIX_FMT_YUVA420P10, AV_PIX_FMT_YUVA422P,   AV_PIX_FMT_YUVA422P10, AV_PIX_FMT_YUVA422P12,
    AV_PIX_FMT_YUVA444P,   AV_PIX_FMT_YUVA444P10, AV_PIX_FMT_YUVA444P12, AV_PIX_FMT_GRAY8,
    AV_PIX_FMT_GRAY10,     AV_PIX_FMT_GRAY12,     AV_PIX_FMT_GBRP,       AV_PIX_FMT_GBRP10,
    AV_PIX_FMT_GBRP12,     AV_PIX_FMT_GBRAP,      AV_PIX_FMT_GBRAP10,    AV_PIX_FMT_GBRAP12,
    AV_PIX_FMT_GRAY16,     AV_PIX_FMT_GBRP16,     AV_PIX_FMT_GBRAP16,    AV_PIX_FMT_YUVJ420P,
    AV_PIX_FMT_YUVJ422P,   AV_PIX_FMT_YUVJ444P,   AV_PIX_FMT_NONE};

const FFCodec ff_libnvc_encoder = {
    .p.name = "libnvc",
    .p.long_name = "nvc neural video",
    .p.type = AVMEDIA_TYPE_VIDEO,
    .p.id = AV_CODEC_ID_NVC,
    .p.capabilities = AV_CODEC_CAP_DR1 | AV_CODEC_CAP_DELAY | AV_CODEC_CAP_OTHER_THREADS,
#ifdef CODEC_PIXFMTS_ARRAY
    CODEC_PIXFMTS_ARRAY(kPixelFormats),
#else
    .p.pix_fmts = kPixelFormats,
#endif
    .p.priv_class = &kClass,
    .p.wrapper_name = "libnvc",
    .caps_internal = FF_CODEC_CAP_INIT_CLEANUP | FF_CODEC_CAP_AUTO_THREADS,
    .priv_data_size = sizeof(NvcEncoder),
    .defaults = kDefaults,
    .init = init_encoder,
    FF_CODEC_RECEIVE_PACKET_CB(receive_packet),
    .close = close_encoder,
};
