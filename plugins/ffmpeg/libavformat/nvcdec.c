// The demuxer `nvc`.
#include <libavcodec/codec_desc.h>
#include <libavformat/demux.h>
#include <libavformat/nvc_common.h>
#include <libavutil/avstring.h>
#include <libavutil/fifo.h>

typedef struct NvcDemuxer {
  nvc_reader* reader;
  AVFifo* queue;  // of AVPacket*
  int* streams;   // by track; 0, which is the video's, for none
  int64_t period;
  nvc_position last;  // all 0 if it is not known
} NvcDemuxer;

static int probe(const AVProbeData* start) {
  return start->buf_size >= 4 && !memcmp(start->buf, "\x8ANVC", 4) ? AVPROBE_SCORE_MAX : 0;
}

static int64_t read_bytes(void* user, uint8_t* bytes, size_t size) {
  const int count = avio_read(((AVFormatContext*)user)->pb, bytes, FFMIN(size, INT_MAX));
  return count == AVERROR_EOF ? 0 : count;
}

static int64_t seek_bytes(void* user, int64_t offset, int whence) {
  AVIOContext* const file = ((AVFormatContext*)user)->pb;
  return whence == SEEK_END ? avio_size(file) : avio_seek(file, offset, whence);
}

static const nvc_property* find_side_data(nvc_properties list, const char* name) {
  for (size_t i = 0; i < list.count; ++i) {
    if (list.items[i].kind == NVC_SIDE_DATA && !strcmp(list.items[i].name, name)) return &list.items[i];
  }
  return NULL;
}

// The queue owns it.
static AVPacket* queue_packet(const NvcDemuxer* self, const uint8_t* data, size_t size) {
  AVPacket* packet = av_packet_alloc();
  if (packet && av_new_packet(packet, size) >= 0 && av_fifo_write(self->queue, &packet, 1) >= 0) {
    if (size > 0) memcpy(packet->data, data, size);
    return packet;
  }
  av_packet_free(&packet);
  return NULL;
}

static void clear_queue(const NvcDemuxer* self) {
  for (AVPacket* packet; self->queue && av_fifo_read(self->queue, &packet, 1) >= 0;) av_packet_free(&packet);
}

static int take_track_packet(void* user, const nvc_track_packet* from) {
  const NvcDemuxer* const self = ((AVFormatContext*)user)->priv_data;
  if (!self->streams[from->track]) return 0;
  AVPacket* const packet = queue_packet(self, from->data, from->size);
  if (!packet) return -1;
  packet->stream_index = self->streams[from->track];
  packet->pts = packet->dts = from->timestamp;
  packet->duration = from->duration;
  if (!find_side_data(from->side_data, "delta")) packet->flags |= AV_PKT_FLAG_KEY;
  const nvc_property* const delay = find_side_data(from->side_data, "shown_after");
  if (delay && delay->size > 0) {
    char digits[18] = {0};
    memcpy(digits, delay->data, FFMIN(delay->size, sizeof digits - 1));
    packet->pts += strtoll(digits, NULL, 10);
  }
  if (!from->skip_start && !from->skip_end) return 0;
  uint8_t* const skips = av_packet_new_side_data(packet, AV_PKT_DATA_SKIP_SAMPLES, kSkipSamplesBytes);
  if (!skips) return -1;
  AV_WL32(skips, FFMIN(from->skip_start, INT_MAX));
  AV_WL32(skips + 4, FFMIN(from->skip_end, INT_MAX));
  return 0;
}

static int add_tags(AVDictionary** tags, nvc_properties list) {
  for (const nvc_property* item = list.items; item != list.items + list.count; ++item) {
    if (item->kind != NVC_TAG) continue;
    char* const value = av_strndup(item->data, item->size);
    if (!value || av_dict_set(tags, item->name, value, AV_DICT_DONT_STRDUP_VAL) < 0) return AVERROR(ENOMEM);
  }
  return 0;
}

static int describe_stream(AVStream* stream, nvc_properties list) {
  for (const nvc_property* item = list.items; item != list.items + list.count; ++item) {
    if (item->kind == NVC_ROLE) stream->disposition |= FFMAX(av_disposition_from_string(item->name), 0);
  }
  const nvc_property* const profile = find_side_data(list, "icc_profile");
  if (profile && profile->size > 0 &&
      nvc_add_side_data(stream, AV_PKT_DATA_ICC_PROFILE, profile->data, profile->size) < 0)
    return AVERROR(ENOMEM);
  return add_tags(&stream->metadata, list);
}

static int describe_display(AVStream* stream, const nvc_format* format) {
  static const int32_t kCosines[] = {1 << 16, 0, -(1 << 16), 0};
  const int32_t cosine = kCosines[format->quarter_turns % 4];
  const int32_t sine = kCosines[(format->quarter_turns + 3) % 4];
  const int sign = format->mirrored ? -1 : 1;
  const int32_t matrix[9] = {sign * cosine, sign * sine, 0, -sine, cosine, 0, 0, 0, 1 << 30};
  const AVContentLightMetadata light = {format->max_cll, format->max_fall};
  AVMasteringDisplayMetadata display = {.min_luminance = {format->mastering_luminance[0], kLuminanceScale},
                                        .max_luminance = {format->mastering_luminance[1], kLuminanceScale},
                                        .has_primaries = format->mastering_xy[0] != 0,
                                        .has_luminance = format->mastering_luminance[1] != 0};
  for (int i = 0; i < 8; ++i)
    *nvc_chromaticity(&display, i) = (AVRational){format->mastering_xy[i], kChromaticityScale};
  int result = 0;
  if (format->quarter_turns || format->mirrored)
    result = nvc_add_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, matrix, sizeof matrix);
  if (result >= 0 && (light.MaxCLL || light.MaxFALL))
    result = nvc_add_side_data(stream, AV_PKT_DATA_CONTENT_LIGHT_LEVEL, &light, sizeof light);
  if (result >= 0 && (display.has_primaries || display.has_luminance))
    result = nvc_add_side_data(stream, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, &display, sizeof display);
  return result;
}

static int add_video(AVFormatContext* context, const nvc_stream_info* info, nvc_properties properties) {
  static const enum AVFieldOrder kFieldOrders[] = {AV_FIELD_UNKNOWN, AV_FIELD_PROGRESSIVE, AV_FIELD_TT,
                                                   AV_FIELD_BB};
  NvcDemuxer* const self = context->priv_data;
  AVStream* const stream = avformat_new_stream(context, NULL);
  if (!stream) return AVERROR(ENOMEM);
  AVCodecParameters* const coded = stream->codecpar;
  nvc_format format = {sizeof format};
  nvc_reader_format(self->reader, &format);
  int result = nvc_make_extradata(context, &format, info->model, info->model_size,
                                  AV_INPUT_BUFFER_PADDING_SIZE, &coded->extradata, &coded->extradata_size);
  coded->codec_type = AVMEDIA_TYPE_VIDEO;
  coded->codec_id = AV_CODEC_ID_NVC;
  coded->format = nvc_pixel_format(&format);
  coded->width = format.width;
  coded->height = format.height;
  coded->video_delay = NVC_REORDER_DEPTH;
  coded->color_range = format.color_range;
  coded->color_primaries = format.primaries;
  coded->color_trc = format.transfer;
  coded->color_space = format.matrix;
  coded->chroma_location = format.chroma_siting;
  coded->field_order = kFieldOrders[format.field_order];
  coded->sample_aspect_ratio = stream->sample_aspect_ratio = nvc_ratio(format.sample_aspect);
  stream->avg_frame_rate = stream->r_frame_rate = nvc_ratio(format.frame_rate);
  avpriv_set_pts_info(stream, 64, format.time_base[0], format.time_base[1]);
  self->period = FFMAX(av_rescale_q(1, av_inv_q(stream->r_frame_rate), stream->time_base), 1);

  nvc_position first = {sizeof first};
  self->last.struct_size = sizeof self->last;
  if (info->frames > 0 && nvc_reader_find_number(self->reader, 0, &first) == NVC_OK &&
      nvc_reader_find_number(self->reader, info->frames, &self->last) == NVC_OK) {
    stream->nb_frames = info->frames;
    stream->start_time = first.timestamp;
    stream->duration = self->last.timestamp + self->last.duration - first.timestamp;
  }
  if (result >= 0) result = describe_display(stream, &format);
  if (result >= 0) result = describe_stream(stream, properties);
  stream->disposition &= ~AV_DISPOSITION_ATTACHED_PIC;
  return result;
}

static void describe_sound(AVCodecParameters* coded, const nvc_track* track) {
  coded->sample_rate = track->sample_rate;
  coded->ch_layout = (AVChannelLayout){AV_CHANNEL_ORDER_UNSPEC, track->channels};
  if (track->channels > 0 && av_popcount64(track->channel_mask) == track->channels)
    av_channel_layout_from_mask(&coded->ch_layout, track->channel_mask);
  coded->bits_per_coded_sample = coded->bits_per_raw_sample = av_clip(track->bits_per_sample, 0, 64);
  coded->block_align = track->block_bytes;
  coded->frame_size = track->frame_samples;
  coded->initial_padding = track->delay_samples;
  coded->seek_preroll = track->preroll_samples;
  coded->bit_rate = track->bit_rate;
}

static int add_track(AVFormatContext* context, int index) {
  const NvcDemuxer* const self = context->priv_data;
  nvc_track track = {sizeof track};
  nvc_reader_track(self->reader, index, &track);
  if (track.kind >= FF_ARRAY_ELEMS(kMediaTypes)) return 0;
  AVStream* const stream = avformat_new_stream(context, NULL);
  if (!stream) return AVERROR(ENOMEM);
  self->streams[index] = stream->index;
  AVCodecParameters* const coded = stream->codecpar;
  const AVCodecDescriptor* const codec = avcodec_descriptor_get_by_name(track.codec);
  coded->codec_type = kMediaTypes[track.kind];
  if (codec && codec->type == coded->codec_type) coded->codec_id = codec->id;
  if (track.kind == NVC_TRACK_DATA) coded->codec_tag = track.codec_tag;
  if (track.kind == NVC_TRACK_AUDIO) describe_sound(coded, &track);
  coded->width = track.width;
  coded->height = track.height;
  avpriv_set_pts_info(stream, 64, track.time_base[0], track.time_base[1]);
  int result = describe_stream(stream, track.properties);
  if (track.kind != NVC_TRACK_VIDEO || !track.setup_size) stream->disposition &= ~AV_DISPOSITION_ATTACHED_PIC;
  if (result < 0 || !track.setup_size) return result;

  const int is_cover = stream->disposition & AV_DISPOSITION_ATTACHED_PIC;
  result = is_cover ? av_new_packet(&stream->attached_pic, track.setup_size)
                    : ff_alloc_extradata(coded, track.setup_size);
  if (result < 0) return result;
  memcpy(is_cover ? stream->attached_pic.data : coded->extradata, track.setup, track.setup_size);
  stream->attached_pic.stream_index = stream->index;
  stream->attached_pic.flags |= AV_PKT_FLAG_KEY;
  return 0;
}

static int read_header(AVFormatContext* context) {
  NvcDemuxer* const self = context->priv_data;
  const nvc_io io = {sizeof io, context, .read = read_bytes,
                     .seek = context->pb->seekable & AVIO_SEEKABLE_NORMAL ? seek_bytes : NULL,
                     .on_audio = take_track_packet};
  int result = nvc_checked(context, nvc_reader_create("tracks=all formats=all", &io, &self->reader));
  if (result < 0) return result;
  nvc_stream_info info = {sizeof info};
  nvc_metadata metadata = {sizeof metadata};
  nvc_reader_describe(self->reader, &info);
  nvc_reader_metadata(self->reader, &metadata);
  self->streams = av_calloc(info.tracks + 1, sizeof *self->streams);
  self->queue = av_fifo_alloc2(64, sizeof(AVPacket*), AV_FIFO_FLAG_AUTO_GROW);
  if (!self->streams || !self->queue) return AVERROR(ENOMEM);
  av_fifo_auto_grow_limit(self->queue, SIZE_MAX);
  result = add_video(context, &info, metadata.video);
  for (int track = 0; result >= 0 && track < info.tracks; ++track) result = add_track(context, track);
  for (size_t i = 0; result >= 0 && i < metadata.chapter_count; ++i) {
    const nvc_chapter* const from = &metadata.chapters[i];
    AVChapter* const chapter =
        avpriv_new_chapter(context, i, nvc_ratio(from->time_base), from->start, from->end, NULL);
    if (chapter) result = add_tags(&chapter->metadata, from->tags);
  }
  return result < 0 ? result : add_tags(&context->metadata, metadata.file);
}

static int queue_video_packet(const NvcDemuxer* self, const nvc_packet* from) {
  AVPacket* const packet = queue_packet(self, from->data, from->size);
  if (!packet) return AVERROR(ENOMEM);
  packet->pts = from->timestamp;
  packet->dts = from->decode_timestamp;
  packet->duration =
      self->last.duration && from->timestamp == self->last.timestamp ? self->last.duration : self->period;
  packet->flags = (from->keyframe ? AV_PKT_FLAG_KEY : 0) | (from->hidden ? AV_PKT_FLAG_DISCARD : 0);
  return 0;
}

static int read_packet(AVFormatContext* context, AVPacket* to) {
  const NvcDemuxer* const self = context->priv_data;
  AVPacket* next = NULL;
  while (av_fifo_read(self->queue, &next, 1) < 0) {
    nvc_packet packet = {sizeof packet};
    const nvc_status status = nvc_reader_read(self->reader, &packet);
    if (status == NVC_END && !av_fifo_can_read(self->queue)) return AVERROR_EOF;
    const int result = status == NVC_OK ? queue_video_packet(self, &packet) : nvc_checked(context, status);
    if (result < 0 && (status != NVC_ERROR_DAMAGED || (context->error_recognition & AV_EF_EXPLODE)))
      return result;
  }
  av_packet_move_ref(to, next);
  av_packet_free(&next);
  return 0;
}

static int read_seek(AVFormatContext* context, int stream, int64_t timestamp, int flags) {
  const NvcDemuxer* const self = context->priv_data;
  if (flags & AVSEEK_FLAG_FRAME) return AVERROR(ENOSYS);
  const int64_t time =
      av_rescale_q(timestamp, context->streams[stream]->time_base, context->streams[0]->time_base);
  nvc_position at = {sizeof at};
  if (nvc_reader_find_time(self->reader, time, &at) != NVC_OK) return AVERROR(ESPIPE);
  // On to the first keyframe that is not before the time.
  for (int64_t number = at.number; !(flags & AVSEEK_FLAG_BACKWARD) && at.keyframe_timestamp < time;) {
    if (++number > self->last.number || nvc_reader_find_number(self->reader, number, &at) != NVC_OK)
      return AVERROR(ERANGE);
  }
  clear_queue(self);
  return nvc_checked(context, nvc_reader_seek_time(self->reader, at.timestamp));
}

static int close_demuxer(AVFormatContext* context) {
  NvcDemuxer* const self = context->priv_data;
  clear_queue(self);
  av_fifo_freep2(&self->queue);
  av_freep(&self->streams);
  nvc_reader_destroy(self->reader);
  return 0;
}

#ifdef FF_INFMT_FLAG_INIT_CLEANUP
#define PUBLIC(field) p.field
const FFInputFormat ff_nvc_demuxer = {
    .flags_internal = FF_INFMT_FLAG_INIT_CLEANUP,
#else
#define PUBLIC(field) field
const AVInputFormat ff_nvc_demuxer = {
    .flags_internal = FF_FMT_INIT_CLEANUP,
#endif
    .PUBLIC(name) = "nvc",
    .PUBLIC(long_name) = "nvc neural video",
    .PUBLIC(extensions) = "nvc",
    .PUBLIC(mime_type) = "video/x-nvc",
    .PUBLIC(flags) = AVFMT_NO_BYTE_SEEK | AVFMT_NOBINSEARCH | AVFMT_NOGENSEARCH | AVFMT_SEEK_TO_PTS,
    .priv_data_size = sizeof(NvcDemuxer),
    .read_probe = probe,
    .read_header = read_header,
    .read_packet = read_packet,
    .read_seek = read_seek,
    .read_close = close_demuxer,
};
