// The options that nvc's decoder and encoder have in common, and the engine that they choose.
#pragma once

#include <libavcodec/avcodec.h>
#include <libavcodec/codec_internal.h>
#include <libavcodec/libnvc.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>

typedef struct NvcEngine {
  char* device;
  int card;
  char* model_path;
  nvc_engine* handle;
} NvcEngine;

// For a context whose member `engine` is an NvcEngine.
#define NVC_ENGINE_OPTIONS(Context, flags)                                                                   \
  {                                                                                                          \
      "device",                                                                                              \
      "auto, cpu or cuda",                                                                                   \
      offsetof(Context, engine.device),                                                                      \
      AV_OPT_TYPE_STRING,                                                                                    \
      {.str = "auto"},                                                                                       \
      0,                                                                                                     \
      0,                                                                                                     \
      flags},                                                                                                \
      {"card",                                                                                               \
       "CUDA's number for the GPU",                                                                          \
       offsetof(Context, engine.card),                                                                       \
       AV_OPT_TYPE_INT,                                                                                      \
       {.i64 = 0},                                                                                           \
       0,                                                                                                    \
       INT_MAX,                                                                                              \
       flags},                                                                                               \
  {                                                                                                          \
    "model", "a model file to use", offsetof(Context, engine.model_path), AV_OPT_TYPE_STRING, {.str = NULL}, \
        0, 0, flags                                                                                          \
  }

// The option's model, or else the one given, or else a built-in one: with hash 0, the newest.
static inline int nvc_open_engine(AVCodecContext* context, NvcEngine* engine, uint64_t hash,
                                  const void* model, size_t model_size) {
  char options[128];
  snprintf(options, sizeof options, "threads=%d card=%d device=%.32s", context->thread_count, engine->card,
           engine->device ? engine->device : "auto");
  if (engine->model_path)
    return nvc_checked(context, nvc_engine_create_from_file(engine->model_path, options, &engine->handle));
  return nvc_checked(context, model || !hash ? nvc_engine_create(model, model_size, options, &engine->handle)
                                             : nvc_engine_create_built_in(hash, options, &engine->handle));
}
