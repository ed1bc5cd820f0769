/* libnvc: a neural video codec that decodes to the same bytes on every CPU and GPU.
 *
 * - Threads may share an engine. Any other handle is used by one thread at a time, but for _cancel().
 * - Options are text like "quality=60 keyint=-1", or NULL. An unknown name or a bad value is an error.
 * - Set a structure's struct_size to its sizeof, and zero the fields that you do not use. Later versions
 *   add fields only at the end.
 * - Memory that you pass is copied before the call returns. Memory that a handle gives you lasts until the
 *   same function is next called on it, or until it is destroyed.
 * - The library prints nothing, handles no signals, and lets no exception out. */
#ifndef NVC_NVC_H
#define NVC_NVC_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors are negative. After one other than USAGE or DAMAGED, destroy the handle. */
typedef int32_t nvc_status;
enum {
  NVC_OK = 0,
  NVC_NEED_MORE = 1,      /* nothing is ready: send more, or finish */
  NVC_END = 2,            /* nothing will come any more */
  NVC_ERROR_FAILED = -1,  /* a model, device, input or output cannot be used */
  NVC_ERROR_USAGE = -2,   /* the call was invalid, and changed nothing */
  NVC_ERROR_DAMAGED = -3, /* something was lost; call again to go on */
  NVC_ERROR_NO_MEMORY = -4,
  NVC_ERROR_CANCELLED = -5
};

const char* nvc_version(void);
/* One line about this thread's last error. */
const char* nvc_last_error(void);

/* Planar 4:2:0. Samples are bytes at 8 bits and uint16_t at 10; chroma sizes round up. */
typedef struct nvc_format {
  size_t struct_size;
  uint64_t model_hash; /* a reader sets it, and a decoder then refuses another model; 0: not checked */
  int32_t width, height, bit_depth;
  int32_t frame_rate[2], time_base[2], sample_aspect[2]; /* numerator and denominator */
  uint8_t color_range, primaries, transfer, matrix, chroma_siting, field_order; /* as in container.md */
  uint8_t quarter_turns, mirrored;
  uint16_t mastering_xy[8];        /* red, green, blue and white, in 1/50000; all 0: none */
  uint32_t mastering_luminance[2]; /* least and greatest, in 1/10000 cd/m2 */
  uint16_t max_cll, max_fall;      /* both 0: none */
} nvc_format;

/* Sets the fields after struct_size: 8 bits, 25 fps, timestamps that count frames, and no tags. */
nvc_status nvc_format_defaults(nvc_format* format, int32_t width, int32_t height);

enum { NVC_MEMORY_HOST = 0, NVC_MEMORY_CUDA = 1 };

typedef struct nvc_frame {
  size_t struct_size;
  const void* planes[3];
  size_t strides[3]; /* in bytes */
  int64_t timestamp; /* in the time base; it passes through unchanged */
  int64_t number;    /* a decoder sets it: the frame's place in the stream, from 0 */
  int64_t memory;    /* NVC_MEMORY_*. CUDA needs an engine on the GPU, and your writes to be complete. */
} nvc_frame;

/* One frame's code. Packets are in coding order, which is not the order of their timestamps. */
typedef struct nvc_packet {
  size_t struct_size;
  const uint8_t* data;
  size_t size;
  int64_t number;   /* how many packets come before it; 0 also means "the next one" to a decoder */
  int64_t keyframe; /* 1 if decoding may start here */
} nvc_packet;

/* A model on a device. Options: device=auto|cpu|cuda, threads=N. */
typedef struct nvc_engine nvc_engine;
/* `model` is the contents of a model file, or NULL for the built-in model. */
nvc_status nvc_engine_create(const void* model, size_t size, const char* options, nvc_engine** engine);
nvc_status nvc_engine_create_from_file(const char* path, const char* options, nvc_engine** engine);
/* The back end, such as "avx2" or "sm90". */
const char* nvc_engine_device(const nvc_engine* engine);
/* Encoders and decoders keep what they need of it. Like every _destroy(), it accepts NULL. */
void nvc_engine_destroy(nvc_engine* engine);

/* Options: as for `nvc encode`: quality=0..100 or bitrate=N, maxrate=N, bufsize=N (all three in bits),
 * preset=fast|medium|slow, keyint=N, low-delay=1.
 * After each send, and after finishing, receive until the status is no longer NVC_OK. */
typedef struct nvc_encoder nvc_encoder;
nvc_status nvc_encoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              nvc_encoder** encoder);
nvc_status nvc_encoder_send(nvc_encoder* encoder, const nvc_frame* frame);
nvc_status nvc_encoder_receive(nvc_encoder* encoder, nvc_packet* packet);
/* Codes all frames so far, and makes the next one a keyframe. The options given change from there on. */
nvc_status nvc_encoder_restart(nvc_encoder* encoder, const char* options);
nvc_status nvc_encoder_finish(nvc_encoder* encoder);
/* From any thread: a running call ends after its current frames, and all later ones fail. */
void nvc_encoder_cancel(nvc_encoder* encoder);
void nvc_encoder_destroy(nvc_encoder* encoder);

/* Option: max-pixels=N refuses larger pictures. It is used like an encoder. */
typedef struct nvc_decoder nvc_decoder;
nvc_status nvc_decoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              nvc_decoder** decoder);
nvc_status nvc_decoder_send(nvc_decoder* decoder, const nvc_packet* packet);
/* Frames come in display order, in the memory that frame->memory asks for. NVC_ERROR_DAMAGED stands in the
 * place of lost frames; decoding goes on at the next keyframe. */
nvc_status nvc_decoder_receive(nvc_decoder* decoder, nvc_frame* frame);
nvc_status nvc_decoder_finish(nvc_decoder* decoder);
/* Forgets all packets and frames, as after a seek. */
nvc_status nvc_decoder_reset(nvc_decoder* decoder);
void nvc_decoder_cancel(nvc_decoder* decoder);
void nvc_decoder_destroy(nvc_decoder* decoder);

/* Like write(), read() and lseek(): they return a count or an offset, or a negative number on failure. */
typedef int64_t (*nvc_write_function)(void* user, const uint8_t* bytes, size_t size);
typedef int64_t (*nvc_read_function)(void* user, uint8_t* bytes, size_t size);
typedef int64_t (*nvc_seek_function)(void* user, int64_t offset, int whence);

/* Packets into an .nvc stream. Option: embed-model=1. */
typedef struct nvc_writer nvc_writer;
nvc_status nvc_writer_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                             nvc_write_function write, void* user, nvc_writer** writer);
nvc_status nvc_writer_write(nvc_writer* writer, const nvc_packet* packet);
/* The last frame's duration is in the time base; 0 means one period of the frame rate. */
nvc_status nvc_writer_finish(nvc_writer* writer, int64_t last_duration);
void nvc_writer_destroy(nvc_writer* writer);

/* An .nvc stream into packets. `seek` may be NULL. There are no options yet. */
typedef struct nvc_reader nvc_reader;
nvc_status nvc_reader_create(const char* options, nvc_read_function read, nvc_seek_function seek, void* user,
                             nvc_reader** reader);
nvc_status nvc_reader_format(const nvc_reader* reader, nvc_format* format);
/* The embedded model, for nvc_engine_create(). NULL and 0 if there is none. */
nvc_status nvc_reader_model(const nvc_reader* reader, const void** model, size_t* size);
/* After NVC_ERROR_DAMAGED, the next call gives the next packet that can be trusted. */
nvc_status nvc_reader_read(nvc_reader* reader, nvc_packet* packet);
/* Goes to a keyframe that is not after this frame. Reset the decoder, and skip frames by their numbers. */
nvc_status nvc_reader_seek(nvc_reader* reader, int64_t frame);
void nvc_reader_destroy(nvc_reader* reader);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
