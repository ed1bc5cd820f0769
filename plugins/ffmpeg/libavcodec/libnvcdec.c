// The decoder `libnvc`.
#include <libavcodec/decode.h>
#include <libavcodec/internal.h>
#include <libavcodec/libnvc_engine.h>
#include <libavutil/imgutils.h>

// More than can be in flight.
enum { kKeyframesKept = 256 };

typedef struct NvcDecoder {
  const AVClass* class;
  NvcEngine engine;
  nvc_format format;
  uint8_t* extradata;  // holds the model
  const void* model;
  size_t model_size;
  nvc_decoder* handle;
  AVPacket* packet;
  int64_t keyframe_times[kKeyframesKept];
  uint64_t keyframes;  // since the last flush
  // The latest frame whose packet came: its time in the stream's own clock, and in the container's.
  int64_t own_time, container_time;
} NvcDecoder;

static av_cold int init_decoder(AVCodecContext* context) {
  NvcDecoder* const self = context->priv_data;
  nvc_format* const format = &self->format;
  self->packet = av_packet_alloc();
  self->extradata = av_memdup(context->extradata, context->extradata_size);
  if (!self->packet || (context->extradata && !self->extradata)) return AVERROR(ENOMEM);
  format->struct_size = sizeof *format;
  const int result = nvc_checked(context, nvc_extradata_read(self->extradata, context->extradata_size, format,
                                                             &self->model, &self->model_size));
  if (result < 0) return result;
  context->pix_fmt = nvc_pixel_format(format);
  context->bits_per_raw_sample = format->bit_depth;
  context->has_b_frames = NVC_REORDER_DEPTH;
  context->framerate = nvc_ratio(format->frame_rate);
  if (format->sample_aspect[0]) context->sample_aspect_ratio = nvc_ratio(format->sample_aspect);
  if (format->color_range) context->color_range = format->color_range;
  if (format->primaries != AVCOL_PRI_UNSPECIFIED) context->color_primaries = format->primaries;
  if (format->transfer != AVCOL_TRC_UNSPECIFIED) context->color_trc = format->transfer;
  if (format->matrix != AVCOL_SPC_UNSPECIFIED) context->colorspace = format->matrix;
  if (format->chroma_siting) context->chroma_sample_location = format->chroma_siting;
  return ff_set_dimensions(context, format->width, format->height);
}

// Not at once, so that probing a file starts no GPU.
static int start(AVCodecContext* context) {
  NvcDecoder* const self = context->priv_data;
  const int result = self->engine.handle ? 0
                                         : nvc_open_engine(context, &self->engine, self->format.model_hash,
                                                           self->model, self->model_size);
  if (result < 0) return result;
  return nvc_checked(
      context, nvc_decoder_create(self->engine.handle, &self->format, "conceal=1", NULL, &self->handle));
}

static int feed(AVCodecContext* context) {
  NvcDecoder* const self = context->priv_data;
  AVPacket* const from = self->packet;
  int result = ff_decode_get_packet(context, from);
  if (result == AVERROR_EOF && self->handle) return nvc_checked(context, nvc_decoder_finish(self->handle));
  if (result < 0) return result;
  const nvc_packet packet = {sizeof packet,
                             from->data,
                             from->size,
                             from->pts,
                             .keyframe = (from->flags & AV_PKT_FLAG_KEY) != 0,
                             .hidden = (from->flags & AV_PKT_FLAG_DISCARD) != 0};
  if (packet.keyframe) self->keyframe_times[self->keyframes++ % kKeyframesKept] = from->pts;
  if (packet.keyframe && !self->handle) result = start(context);
  if (self->handle) result = nvc_checked(context, nvc_decoder_send(self->handle, &packet));
  av_packet_unref(from);
  return result;
}

static int64_t container_time_of(const AVCodecContext* context, const nvc_frame* frame) {
  NvcDecoder* const self = context->priv_data;
  if (frame->packet_timestamp != AV_NOPTS_VALUE) {
    self->own_time = frame->timestamp;
    self->container_time = frame->packet_timestamp;
  }
  const AVRational own = nvc_ratio(self->format.time_base);
  return av_sat_add64(self->container_time,
                      av_rescale_q(av_sat_sub64(frame->timestamp, self->own_time), own,
                                   context->pkt_timebase.num ? context->pkt_timebase : own));
}

static int give_frame(AVCodecContext* context, const nvc_frame* from, AVFrame* to) {
  const NvcDecoder* const self = context->priv_data;
  const int result = ff_get_buffer(context, to, 0);
  if (result < 0) return result;
  const uint8_t* planes[4] = {from->planes[0], from->planes[1], from->planes[2], from->alpha};
  const int strides[4] = {from->strides[0], from->strides[1], from->strides[2], from->alpha_stride};
  av_image_copy(to->data, to->linesize, planes, strides, context->pix_fmt, context->width, context->height);
  to->pts = container_time_of(context, from);
  if (from->concealed) to->decode_error_flags |= FF_DECODE_ERROR_CONCEALMENT_ACTIVE;

  int is_key = 0;
  for (unsigned i = 0; i < FFMIN(self->keyframes, kKeyframesKept); ++i)
    is_key |= self->keyframe_times[i] == to->pts;
  const int is_interlaced = self->format.field_order >= 2;
  const int is_top_first = self->format.field_order == 2;
  to->pict_type = is_key ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_P;
#ifdef AV_FRAME_FLAG_KEY
  to->flags |= is_key * AV_FRAME_FLAG_KEY | is_interlaced * AV_FRAME_FLAG_INTERLACED |
               is_top_first * AV_FRAME_FLAG_TOP_FIELD_FIRST;
#else
  to->key_frame = is_key;
  to->interlaced_frame = is_interlaced;
  to->top_field_first = is_top_first;
#endif
  return 0;
}

static int receive_frame(AVCodecContext* context, AVFrame* to) {
  const NvcDecoder* const self = context->priv_data;
  for (;;) {
    nvc_frame frame = {sizeof frame};
    const nvc_status status = self->handle ? nvc_decoder_receive(self->handle, &frame) : NVC_NEED_MORE;
    if (status == NVC_OK) return give_frame(context, &frame, to);
    if (status == NVC_END) return AVERROR_EOF;
    const int result = status == NVC_NEED_MORE ? feed(context) : nvc_checked(context, status);
    if (result < 0 && (status != NVC_ERROR_DAMAGED || (context->err_recognition & AV_EF_EXPLODE)))
      return result;
  }
}

static void flush_decoder(AVCodecContext* context) {
  NvcDecoder* const self = context->priv_data;
  nvc_decoder_destroy(self->handle);
  self->handle = NULL;
  self->keyframes = 0;
}

static av_cold int close_decoder(AVCodecContext* context) {
  NvcDecoder* const self = context->priv_data;
  flush_decoder(context);
  nvc_engine_destroy(self->engine.handle);
  av_packet_free(&self->packet);
  av_freep(&self->extradata);
  return 0;
}

static const AVOption kOptions[] = {
    NVC_ENGINE_OPTIONS(NvcDecoder, AV_OPT_FLAG_VIDEO_PARAM | AV_OPT_FLAG_DECODING_PARAM), {NULL}};

static const AVClass kClass = {"libnvc", av_default_item_name, kOptions, LIBAVUTIL_VERSION_INT};

const FFCodec ff_libnvc_decoder = {
    .p.name = "libnvc",
    .p.long_name = "nvc neural video",
    .p.type = AVMEDIA_TYPE_VIDEO,
    .p.id = AV_CODEC_ID_NVC,
    .p.capabilities = AV_CODEC_CAP_DR1 | AV_CODEC_CAP_DELAY | AV_CODEC_CAP_OTHER_THREADS,
    .p.priv_class = &kClass,
    .p.wrapper_name = "libnvc",
    .caps_internal = FF_CODEC_CAP_INIT_CLEANUP | FF_CODEC_CAP_AUTO_THREADS | FF_CODEC_CAP_SETS_FRAME_PROPS,
    .priv_data_size = sizeof(NvcDecoder),
    .init = init_decoder,
    FF_CODEC_RECEIVE_FRAME_CB(receive_frame),
    .flush = flush_decoder,
    .close = close_decoder,
};
