// The muxer `nvc`.
#include <libavformat/mux.h>
#include <libavformat/nvc_common.h>
#include <math.h>

typedef struct NvcMuxer {
  nvc_writer* writer;
  int video;  // the stream; the others are the tracks, in order
  int64_t last_time, last_duration;
} NvcMuxer;

static int64_t write_bytes(void* user, const uint8_t* bytes, size_t size) {
  AVIOContext* const file = ((AVFormatContext*)user)->pb;
  const int count = FFMIN(size, INT_MAX);
  avio_write(file, bytes, count);
  return file->error < 0 ? -1 : count;
}

static int is_cover(const AVStream* stream) {
  return (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
}

// Free its items, which are NULL if there is no memory. They point into the tags and the stream.
static nvc_properties properties_of(const AVDictionary* tags, const AVStream* stream) {
  enum { kRoles = 31 };
  nvc_property* const items = av_calloc(av_dict_count(tags) + kRoles + 1, sizeof *items);
  size_t count = 0;
  if (!items) return (nvc_properties){0};
  for (const AVDictionaryEntry* tag = NULL; (tag = av_dict_get(tags, "", tag, AV_DICT_IGNORE_SUFFIX));)
    items[count++] = (nvc_property){NVC_TAG, tag->key, tag->value, strlen(tag->value)};
  if (!stream) return (nvc_properties){items, count};
  for (int bit = 0; bit < kRoles; ++bit) {
    const char* const role = av_disposition_to_string(stream->disposition & (1 << bit));
    if (role) items[count++] = (nvc_property){NVC_ROLE, role};
  }
  const AVPacketSideData profile = nvc_side_data(stream, AV_PKT_DATA_ICC_PROFILE);
  if (profile.size) items[count++] = (nvc_property){NVC_SIDE_DATA, "icc_profile", profile.data, profile.size};
  return (nvc_properties){items, count};
}

static void free_properties(nvc_properties list) { av_free((void*)list.items); }

static int64_t scaled(AVRational value, int scale) {
  return value.den > 0 ? av_rescale(value.num, scale, value.den) : 0;
}

// The stream's side data holds over what the extradata says: it has any change that the user made.
static void take_display(nvc_format* format, const AVStream* stream) {
  const AVPacketSideData turn = nvc_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX);
  const AVPacketSideData light = nvc_side_data(stream, AV_PKT_DATA_CONTENT_LIGHT_LEVEL);
  const AVPacketSideData mastering = nvc_side_data(stream, AV_PKT_DATA_MASTERING_DISPLAY_METADATA);
  format->quarter_turns = format->mirrored = 0;
  if (turn.size >= 9 * sizeof(int32_t)) {
    const int32_t* const matrix = (const int32_t*)turn.data;
    format->mirrored = (int64_t)matrix[0] * matrix[4] < (int64_t)matrix[1] * matrix[3];
    const double sign = format->mirrored ? -1 : 1;
    format->quarter_turns = lround(atan2(sign * matrix[1], sign * matrix[0]) / M_PI_2) & 3;
  }
  if (light.size >= sizeof(AVContentLightMetadata)) {
    format->max_cll = av_clip_uint16(((const AVContentLightMetadata*)light.data)->MaxCLL);
    format->max_fall = av_clip_uint16(((const AVContentLightMetadata*)light.data)->MaxFALL);
  }
  if (mastering.size < sizeof(AVMasteringDisplayMetadata)) return;
  AVMasteringDisplayMetadata* const display = (AVMasteringDisplayMetadata*)mastering.data;
  for (int i = 0; display->has_primaries && i < 8; ++i)
    format->mastering_xy[i] =
        av_clip64(scaled(*nvc_chromaticity(display, i), kChromaticityScale), 0, UINT16_MAX);
  if (!display->has_luminance) return;
  format->mastering_luminance[0] = av_clip64(scaled(display->min_luminance, kLuminanceScale), 0, INT32_MAX);
  format->mastering_luminance[1] = av_clip64(scaled(display->max_luminance, kLuminanceScale), 0, INT32_MAX);
}

static int open_writer(AVFormatContext* context, AVStream* video) {
  NvcMuxer* const self = context->priv_data;
  nvc_format format = {sizeof format};
  const void* model = NULL;
  size_t model_size = 0;
  nvc_engine* engine = NULL;
  nvc_status status = nvc_extradata_read(video->codecpar->extradata, video->codecpar->extradata_size, &format,
                                         &model, &model_size);
  if (status == NVC_OK && model)
    status = nvc_engine_create(model, model_size, "device=cpu threads=1", &engine);
  if (status != NVC_OK) return nvc_checked(context, status);
  // The packets' data counts in this.
  avpriv_set_pts_info(video, 64, format.time_base[0], format.time_base[1]);
  if (video->sample_aspect_ratio.num > 0) nvc_set_ratio(format.sample_aspect, video->sample_aspect_ratio);
  take_display(&format, video);
  const nvc_io io = {sizeof io, context, write_bytes};
  status =
      nvc_writer_create(engine, &format, model ? "retime=1 embed-model=1" : "retime=1", &io, &self->writer);
  nvc_engine_destroy(engine);
  return nvc_checked(context, status);
}

static int add_track(AVFormatContext* context, AVStream* stream) {
  const NvcMuxer* const self = context->priv_data;
  const AVCodecParameters* const coded = stream->codecpar;
  // A cover's picture comes as a packet, which is too late for the header.
  if (is_cover(stream)) {
    av_log(context, AV_LOG_ERROR, "stream %d is cover art, which only the nvc program can add\n",
           stream->index);
    return AVERROR(ENOSYS);
  }
  if (coded->codec_type == AVMEDIA_TYPE_AUDIO) avpriv_set_pts_info(stream, 64, 1, coded->sample_rate);
  nvc_track track = {
      sizeof track,
      coded->codec_id != AV_CODEC_ID_NONE ? avcodec_get_name(coded->codec_id) : NULL,
      .setup = coded->extradata,
      .setup_size = coded->extradata_size,
      .channel_mask = coded->ch_layout.order == AV_CHANNEL_ORDER_NATIVE ? coded->ch_layout.u.mask : 0,
      .time_base = {stream->time_base.num, stream->time_base.den},
      .sample_rate = coded->sample_rate,
      .channels = coded->ch_layout.nb_channels,
      .bits_per_sample = FFMAX(coded->bits_per_coded_sample, coded->bits_per_raw_sample),
      .block_bytes = coded->block_align,
      .frame_samples = coded->frame_size,
      .delay_samples = coded->initial_padding,
      .preroll_samples = coded->seek_preroll,
      .bit_rate = av_clipl_int32(coded->bit_rate),
      .kind = NVC_TRACK_DATA,
      .width = coded->width,
      .height = coded->height,
      .codec_tag = coded->codec_type == AVMEDIA_TYPE_DATA ? coded->codec_tag : 0,
      .properties = properties_of(stream->metadata, stream)};
  if (!track.properties.items) return AVERROR(ENOMEM);
  for (int kind = 0; kind < FF_ARRAY_ELEMS(kMediaTypes); ++kind) {
    if (kMediaTypes[kind] == coded->codec_type) track.kind = kind;
  }
  const int result = nvc_checked(context, nvc_writer_add_track(self->writer, &track));
  free_properties(track.properties);
  return result;
}

static int set_metadata(AVFormatContext* context, const AVStream* video) {
  const NvcMuxer* const self = context->priv_data;
  nvc_chapter* const chapters = av_calloc(context->nb_chapters + 1, sizeof *chapters);
  const nvc_metadata metadata = {sizeof metadata, properties_of(context->metadata, NULL),
                                 properties_of(video->metadata, video), chapters,
                                 chapters ? context->nb_chapters : 0};
  int is_whole = chapters && metadata.file.items && metadata.video.items;
  for (size_t i = 0; i < metadata.chapter_count; ++i) {
    const AVChapter* const from = context->chapters[i];
    chapters[i] = (nvc_chapter){{from->time_base.num, from->time_base.den},
                                from->start,
                                from->end,
                                properties_of(from->metadata, NULL)};
    is_whole = is_whole && chapters[i].tags.items;
  }
  const int result =
      is_whole ? nvc_checked(context, nvc_writer_set_metadata(self->writer, &metadata)) : AVERROR(ENOMEM);
  for (size_t i = 0; i < metadata.chapter_count; ++i) free_properties(chapters[i].tags);
  free_properties(metadata.file);
  free_properties(metadata.video);
  av_free(chapters);
  return result;
}

static int write_header(AVFormatContext* context) {
  NvcMuxer* const self = context->priv_data;
  const int count = context->nb_streams;
  while (self->video < count && context->streams[self->video]->codecpar->codec_id != AV_CODEC_ID_NVC)
    ++self->video;
  if (self->video == count) {
    av_log(context, AV_LOG_ERROR, "an .nvc file needs a stream of nvc video\n");
    return AVERROR(EINVAL);
  }
  self->last_time = INT64_MIN;
  int result = open_writer(context, context->streams[self->video]);
  for (int i = 0; result >= 0 && i < count; ++i) {
    if (i != self->video) result = add_track(context, context->streams[i]);
  }
  return result < 0 ? result : set_metadata(context, context->streams[self->video]);
}

static int write_track_packet(AVFormatContext* context, const AVPacket* from) {
  const NvcMuxer* const self = context->priv_data;
  const int is_video = context->streams[from->stream_index]->codecpar->codec_type == AVMEDIA_TYPE_VIDEO;
  nvc_property side_data[2];
  char delay[24];
  nvc_track_packet packet = {sizeof packet,
                             from->data,
                             from->size,
                             from->stream_index - (from->stream_index > self->video),
                             is_video ? from->dts : from->pts,
                             FFMAX(from->duration, 0),
                             .side_data = {side_data}};
  if (is_video && !(from->flags & AV_PKT_FLAG_KEY))
    side_data[packet.side_data.count++] = (nvc_property){NVC_SIDE_DATA, "delta"};
  if (from->pts != packet.timestamp) {
    const int size = snprintf(delay, sizeof delay, "%" PRId64, av_sat_sub64(from->pts, from->dts));
    side_data[packet.side_data.count++] = (nvc_property){NVC_SIDE_DATA, "shown_after", delay, size};
  }
  size_t size = 0;
  const uint8_t* const skips = av_packet_get_side_data(from, AV_PKT_DATA_SKIP_SAMPLES, &size);
  if (size >= kSkipSamplesBytes) {
    packet.skip_start = AV_RL32(skips);
    packet.skip_end = AV_RL32(skips + 4);
  }
  // An encoder may end with a packet that only has side data.
  return from->size > 0 ? nvc_checked(context, nvc_writer_write_audio(self->writer, &packet)) : 0;
}

static int write_packet(AVFormatContext* context, AVPacket* from) {
  NvcMuxer* const self = context->priv_data;
  if (from->stream_index != self->video) return write_track_packet(context, from);
  const nvc_packet packet = {sizeof packet,
                             from->data,
                             from->size,
                             from->pts,
                             .keyframe = (from->flags & AV_PKT_FLAG_KEY) != 0,
                             .hidden = (from->flags & AV_PKT_FLAG_DISCARD) != 0};
  if (!packet.hidden && from->pts >= self->last_time) {
    self->last_time = from->pts;
    self->last_duration = FFMAX(from->duration, 0);
  }
  return nvc_checked(context, nvc_writer_write(self->writer, &packet));
}

static int write_trailer(AVFormatContext* context) {
  const NvcMuxer* const self = context->priv_data;
  return nvc_checked(context, nvc_writer_finish(self->writer, self->last_duration));
}

static void close_muxer(AVFormatContext* context) {
  nvc_writer_destroy(((NvcMuxer*)context->priv_data)->writer);
}

#if LIBAVFORMAT_VERSION_MAJOR >= 60
#define PUBLIC(field) p.field
const FFOutputFormat ff_nvc_muxer = {
#else
#define PUBLIC(field) field
const AVOutputFormat ff_nvc_muxer = {
#endif
    .PUBLIC(name) = "nvc",
    .PUBLIC(long_name) = "nvc neural video",
    .PUBLIC(extensions) = "nvc",
    .PUBLIC(mime_type) = "video/x-nvc",
    .PUBLIC(video_codec) = AV_CODEC_ID_NVC,
    .PUBLIC(audio_codec) = AV_CODEC_ID_AAC,
    .PUBLIC(subtitle_codec) = AV_CODEC_ID_ASS,
    .PUBLIC(flags) = AVFMT_GLOBALHEADER | AVFMT_VARIABLE_FPS | AVFMT_TS_NEGATIVE | AVFMT_TS_NONSTRICT,
    .priv_data_size = sizeof(NvcMuxer),
    .write_header = write_header,
    .write_packet = write_packet,
    .write_trailer = write_trailer,
    .deinit = close_muxer,
};
