// What nvc's demuxer and muxer share, and what differs between FFmpeg's versions.
#pragma once

#include <libavcodec/libnvc.h>
#include <libavcodec/version.h>
#include <libavformat/avformat.h>
#include <libavformat/internal.h>
#include <libavformat/version.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/mastering_display_metadata.h>

enum { kChromaticityScale = 50000, kLuminanceScale = 10000, kSkipSamplesBytes = 10 };

// By NVC_TRACK_*. Frames' side data has no stream.
static const enum AVMediaType kMediaTypes[] = {AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE, AVMEDIA_TYPE_DATA,
                                               AVMEDIA_TYPE_ATTACHMENT, AVMEDIA_TYPE_VIDEO};

// In the order of nvc_format.mastering_xy.
static inline AVRational* nvc_chromaticity(AVMasteringDisplayMetadata* display, int index) {
  return index < 6 ? &display->display_primaries[index / 2][index % 2] : &display->white_point[index % 2];
}

static inline int nvc_add_side_data(AVStream* stream, enum AVPacketSideDataType type, const void* bytes,
                                    size_t size) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  AVCodecParameters* const coded = stream->codecpar;
  const AVPacketSideData* const entry =
      av_packet_side_data_new(&coded->coded_side_data, &coded->nb_coded_side_data, type, size, 0);
  uint8_t* const data = entry ? entry->data : NULL;
#else
  uint8_t* const data = av_stream_new_side_data(stream, type, size);
#endif
  if (!data) return AVERROR(ENOMEM);
  memcpy(data, bytes, size);
  return 0;
}

// Its size is 0 if there is none.
static inline AVPacketSideData nvc_side_data(const AVStream* stream, enum AVPacketSideDataType type) {
  AVPacketSideData found = {0};
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  const AVCodecParameters* const coded = stream->codecpar;
  const AVPacketSideData* const entry =
      av_packet_side_data_get(coded->coded_side_data, coded->nb_coded_side_data, type);
  if (entry) found = *entry;
#else
  found.data = av_stream_get_side_data(stream, type, &found.size);
#endif
  return found;
}
