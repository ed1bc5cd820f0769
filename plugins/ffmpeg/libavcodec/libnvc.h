// What nvc's four components share. It is inline, since two libraries use it.
#pragma once

#include <libavutil/error.h>
#include <libavutil/log.h>
#include <libavutil/mem.h>
#include <libavutil/pixdesc.h>
#include <nvc/nvc.h>
#include <stdio.h>

// FFmpeg 5 still asks for C90 here.
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"

// Logs a failure, and gives FFmpeg's code for it or else 0.
static inline int nvc_checked(void* log, nvc_status status) {
  if (status >= 0) return 0;
  av_log(log, AV_LOG_ERROR, "%s\n", nvc_last_error());
  if (status == NVC_ERROR_NO_MEMORY) return AVERROR(ENOMEM);
  if (status == NVC_ERROR_USAGE) return AVERROR(EINVAL);
  return status == NVC_ERROR_DAMAGED ? AVERROR_INVALIDDATA : AVERROR_EXTERNAL;
}

static inline AVRational nvc_ratio(const int32_t ratio[2]) { return (AVRational){ratio[0], ratio[1]}; }

static inline void nvc_set_ratio(int32_t to[2], AVRational ratio) {
  to[0] = ratio.num;
  to[1] = ratio.den;
}

static inline enum AVPixelFormat nvc_exact_pixel_format(const nvc_format* format) {
  static const char* const kNames[][2] = {[NVC_CHROMA_420] = {"yuv420p", "yuva420p"},
                                          [NVC_CHROMA_422] = {"yuv422p", "yuva422p"},
                                          [NVC_CHROMA_444] = {"yuv444p", "yuva444p"},
                                          [NVC_CHROMA_GREY] = {"gray", "none"},
                                          [NVC_CHROMA_RGB] = {"gbrp", "gbrap"}};
  const char* const base = kNames[format->chroma][format->has_alpha];
  char name[32];
  snprintf(name, sizeof name, "%s%d", base, format->bit_depth);
  return av_get_pix_fmt(format->bit_depth > 8 ? name : base);
}

// FFmpeg has no planar grey with alpha, nor yuva420p12. A format like those is widened, and libnvc converts.
static inline enum AVPixelFormat nvc_pixel_format(nvc_format* format) {
  if (nvc_exact_pixel_format(format) == AV_PIX_FMT_NONE) {
    if (format->chroma == NVC_CHROMA_GREY) format->matrix = AVCOL_SPC_RGB;
    format->chroma = format->chroma == NVC_CHROMA_GREY ? NVC_CHROMA_RGB : NVC_CHROMA_444;
  }
  return nvc_exact_pixel_format(format);
}

// The caller frees the bytes, which have this much padding.
static inline int nvc_make_extradata(void* log, const nvc_format* format, const void* model,
                                     size_t model_size, size_t padding, uint8_t** bytes, int* count) {
  size_t size = 0;
  const int result = nvc_checked(log, nvc_extradata_write(format, model, model_size, NULL, &size));
  if (result < 0) return result;
  *bytes = av_mallocz(size + padding);
  if (!*bytes) return AVERROR(ENOMEM);
  *count = (int)size;
  return nvc_checked(log, nvc_extradata_write(format, model, model_size, *bytes, &size));
}
