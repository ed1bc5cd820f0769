/* libnvc: a neural video codec that decodes to the same bytes on every CPU and GPU.
 *
 * - Threads may share an engine. Any other handle is used by one thread at a time, but for _cancel().
 * - Options are text like "quality=60 keyint=-1", or NULL. An unknown name or a bad value is an error.
 * - Set a structure's struct_size to its sizeof, and zero the fields that you do not use. Later versions
 *   add fields only at the end.
 * - Memory that you pass is yours again when the call returns. Memory that a handle gives you lasts until the
 *   same function is next called on it or it is destroyed; in a callback, until that returns.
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

/* RGB's planes are G, B and R. Grey has only the first. */
enum { NVC_CHROMA_420 = 0, NVC_CHROMA_422 = 1, NVC_CHROMA_444 = 2, NVC_CHROMA_GREY = 3, NVC_CHROMA_RGB = 4 };

/* The depth is 8, 10 or 12, or with lossless=1 also 16 for grey and RGB. Samples are bytes at 8 bits, and
 * otherwise the low bits of a uint16_t. Chroma sizes round up. */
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
  int32_t chroma;                  /* NVC_CHROMA_* */
  int32_t has_alpha;               /* of full size and range; colours are not premultiplied */
} nvc_format;

/* Sets the fields after struct_size: 4:2:0, 8 bits, 25 fps, timestamps that count frames, and no tags. */
nvc_status nvc_format_defaults(nvc_format* format, int32_t width, int32_t height);

/* What another container keeps for a stream, as codec private data: its format, with the model's hash, and
 * perhaps the model's file. With `bytes` NULL it only sets `size`, which otherwise says how many fit. */
nvc_status nvc_extradata_write(const nvc_format* format, const void* model, size_t model_size, uint8_t* bytes,
                               size_t* size);
/* `model` points into the bytes, or is NULL. */
nvc_status nvc_extradata_read(const uint8_t* bytes, size_t size, nvc_format* format, const void** model,
                              size_t* model_size);

enum { NVC_MEMORY_HOST = 0, NVC_MEMORY_CUDA = 1 };

/* How a frame lies in memory. All but the first are converted from and to the format's own planes. */
enum {
  NVC_PIXELS_PLANES = 0,
  NVC_PIXELS_NV12 = 1,  /* 4:2:0 at 8 bits: Y, then U and V in pairs */
  NVC_PIXELS_P010 = 2,  /* the same, with 10 bits at the top of each uint16_t */
  NVC_PIXELS_RGB24 = 3, /* these four are one plane, of full range */
  NVC_PIXELS_RGBA = 4,
  NVC_PIXELS_RGB48 = 5,
  NVC_PIXELS_RGBA64 = 6,
  NVC_PIXELS_RGBP = 7, /* planes of R, G and B at 8 bits, and alpha if the format has it */
  NVC_PIXELS_RGBP16 = 8
};

/* The sizes of a frame's planes, and fourth of its alpha. They are 0 for one that it lacks. */
typedef struct nvc_planes {
  size_t struct_size;
  size_t row_bytes[4], rows[4];
} nvc_planes;
nvc_status nvc_format_planes(const nvc_format* format, int32_t pixels, nvc_planes* planes);

typedef struct nvc_frame {
  size_t struct_size;
  void* planes[3];   /* write only to your own, and to those from nvc_encoder_lend() */
  size_t strides[3]; /* in bytes */
  int64_t timestamp; /* in the time base; it passes through unchanged */
  int64_t number;    /* the library sets it: how many frames are shown before it */
  int32_t memory;    /* NVC_MEMORY_*; CUDA means the engine's card */
  int32_t keyframe;  /* 1 makes an encoder code it as one */
  int64_t concealed; /* 1 if, with conceal=1, it is the last good picture in the place of a lost one */
  void* alpha;
  size_t alpha_stride;
  int64_t pixels; /* NVC_PIXELS_* */
  /* A decoder sets it: `timestamp` of the nvc_packet that you sent for it, or INT64_MIN if that is lost. */
  int64_t packet_timestamp;
} nvc_frame;

/* The most packets that come before a frame's own though their frames are shown after it. */
enum { NVC_REORDER_DEPTH = 6 };

/* One frame's code. Packets are in coding order, which is not the order of their timestamps. */
typedef struct nvc_packet {
  size_t struct_size;
  const uint8_t* data;
  size_t size;
  int64_t timestamp; /* the library sets it; the data holds it too */
  int64_t number;    /* how many packets come before it; 0 also means "the next one" to a decoder */
  int64_t keyframe;  /* 1 if decoding may start here */
  int64_t hidden;    /* 1 if its frame is decoded but not shown, as at an exact cut; the data is the same */
  int64_t hidden_before;    /* a reader sets it: how many of the packets before it are hidden */
  int64_t decode_timestamp; /* the library sets it: it rises, and is never after `timestamp` */
} nvc_packet;

/* A tag such as "title", whose data is UTF-8; a role such as "default", which has none; or side data such as
 * an ICC profile. Names are FFmpeg's. These three structures stand in arrays, so they never grow. */
enum { NVC_TAG = 0, NVC_ROLE = 1, NVC_SIDE_DATA = 2 };
typedef struct nvc_property {
  int64_t kind;
  const char* name;
  const void* data;
  size_t size;
} nvc_property;

typedef struct nvc_properties {
  const nvc_property* items;
  size_t count;
} nvc_properties;

typedef struct nvc_chapter {
  int32_t time_base[2];
  int64_t start, end; /* from the same zero as the video's */
  nvc_properties tags;
} nvc_chapter;

typedef struct nvc_metadata {
  size_t struct_size;
  nvc_properties file, video;
  const nvc_chapter* chapters;
  size_t chapter_count;
} nvc_metadata;

enum {
  NVC_TRACK_AUDIO = 0,
  NVC_TRACK_SUBTITLE = 1,
  NVC_TRACK_DATA = 2,
  NVC_TRACK_ATTACHMENT = 3, /* no packets: `setup` is the file */
  NVC_TRACK_VIDEO = 4,      /* such as cover art, whose `setup` is the picture's file */
  NVC_TRACK_FRAME_DATA = 5  /* each packet has the side data of the frame whose time it has */
};

/* A track that a stream carries untouched. container.md explains the fields. */
typedef struct nvc_audio_track {
  size_t struct_size;
  const char *codec, *language, *title; /* the last two, and is_default, are short for properties */
  const uint8_t* setup;
  size_t setup_size;
  uint64_t channel_mask;
  int32_t time_base[2], sample_rate, channels, bits_per_sample, block_bytes, frame_samples;
  int32_t delay_samples, preroll_samples, bit_rate;
  int64_t is_default;
  int32_t kind, width, height;
  uint32_t codec_tag;
  nvc_properties properties;
} nvc_audio_track, nvc_track;

typedef struct nvc_audio_packet {
  size_t struct_size;
  const uint8_t* data;
  size_t size;
  int64_t track;                 /* counted from 0 */
  int64_t timestamp, duration;   /* in the track's time base, from the same zero as the video's */
  uint32_t skip_start, skip_end; /* decoded samples that are not played */
  nvc_properties side_data;
} nvc_audio_packet, nvc_track_packet;

/* How a handle reaches your program. It is copied, and may be NULL where nothing of it is needed. Callbacks
 * run inside your calls, on your thread, and may call only _cancel() on their own handle. A negative result
 * makes the call fail. */
typedef struct nvc_io {
  size_t struct_size;
  void* user;
  /* Like write(), read() and lseek(). */
  int64_t (*write)(void* user, const uint8_t* bytes, size_t size);
  int64_t (*read)(void* user, uint8_t* bytes, size_t size);
  int64_t (*seek)(void* user, int64_t offset, int whence);
  /* These get results as soon as they exist, in place of _receive(). */
  int (*on_packet)(void* user, const nvc_packet* packet);
  int (*on_frame)(void* user, const nvc_frame* frame);
  int (*on_audio)(void* user, const nvc_track_packet* packet); /* of any track that the reader offers */
  /* `count` frames from `first` on are lost: 0 if damage cost none, and -1 if the stream just stops. */
  int (*on_loss)(void* user, int64_t first, int64_t count, const char* message);
  /* A cudaStream_t that outlives the handle. A frame in CUDA memory that you send is read after the work
   * queued there, and one that you were given is not reused before it. */
  void* cuda_stream;
} nvc_io;

/* A model on a device. Options: device=auto|cpu|cuda, card=N (CUDA's number for it), threads=N. */
typedef struct nvc_engine nvc_engine;
typedef struct nvc_engine_info {
  size_t struct_size;
  uint64_t model_hash;
  const char* device;   /* the back end, such as "avx2" or "sm90" */
  const char* fallback; /* why device=auto took the CPU, or NULL */
} nvc_engine_info;
/* `model` is the contents of a model file. With NULL, each handle takes the built-in model that its format or
 * stream names, and otherwise the newest. */
nvc_status nvc_engine_create(const void* model, size_t size, const char* options, nvc_engine** engine);
nvc_status nvc_engine_create_from_file(const char* path, const char* options, nvc_engine** engine);
/* The built-in model with this hash, as a stream's format names it. Every released model stays built in. */
nvc_status nvc_engine_create_built_in(uint64_t model_hash, const char* options, nvc_engine** engine);
nvc_status nvc_engine_describe(const nvc_engine* engine, nvc_engine_info* info);
/* Other handles keep what they need of it. Like every _destroy(), it accepts NULL. */
void nvc_engine_destroy(nvc_engine* engine);

/* Fills the planes of `to`, on the engine's device, and returns when they are complete. Each frame has its
 * own `pixels` and `memory`. Only with an `io` does it come after the work on that cuda_stream. */
nvc_status nvc_frame_convert(const nvc_engine* engine, const nvc_format* format, const nvc_frame* from,
                             const nvc_frame* to, const nvc_io* io);

/* Memory of the engine's device, for a program that has no CUDA code of its own. */
typedef struct nvc_buffer nvc_buffer;
nvc_status nvc_buffer_create(const nvc_engine* engine, size_t size, void** address, nvc_buffer** buffer);
/* Destroying the buffer will wait for the work on this cudaStream_t, which must outlive it. */
nvc_status nvc_buffer_use_on(nvc_buffer* buffer, void* cuda_stream);
void nvc_buffer_destroy(nvc_buffer* buffer);

/* Options, as for `nvc encode`: quality=0..100 or bitrate=N, maxrate=N, bufsize=N (all three in bits),
 * preset=fast|medium|slow|slower, keyint=N, low-delay=1, two-pass=1, lossless=1, full-size=1. Uses on_packet,
 * and on_frame for the pictures that a decoder will give. After each send, and after finishing, receive while
 * the status is NVC_OK. */
typedef struct nvc_encoder nvc_encoder;
nvc_status nvc_encoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              const nvc_io* io, nvc_encoder** encoder);
/* Points the frame at host memory to fill and send once, which saves the copy that other memory costs. */
nvc_status nvc_encoder_lend(nvc_encoder* encoder, nvc_frame* frame);
nvc_status nvc_encoder_send(nvc_encoder* encoder, const nvc_frame* frame);
nvc_status nvc_encoder_receive(nvc_encoder* encoder, nvc_packet* packet);
/* A new quality=N or bitrate=N, whichever it began with, for the frames that are not being coded yet. */
nvc_status nvc_encoder_change(nvc_encoder* encoder, const char* options);
/* With two-pass=1: ends the first pass. Discard its packets, and send the same frames again. */
nvc_status nvc_encoder_rewind(nvc_encoder* encoder);
nvc_status nvc_encoder_finish(nvc_encoder* encoder);
/* From any thread: a running call ends after its current frames, and all later ones fail. */
void nvc_encoder_cancel(nvc_encoder* encoder);
void nvc_encoder_destroy(nvc_encoder* encoder);

/* Options: max-pixels=N refuses larger pictures; memory=host|cuda; conceal=1 gives a frame for each lost one,
 * after the loss; pixels=planes|nv12|p010|rgb24|rgba|rgb48|rgba64|rgbp|rgbp16. Uses on_frame and on_loss. */
typedef struct nvc_decoder nvc_decoder;
nvc_status nvc_decoder_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                              const nvc_io* io, nvc_decoder** decoder);
nvc_status nvc_decoder_send(nvc_decoder* decoder, const nvc_packet* packet);
/* Frames come in display order, without hidden ones. NVC_ERROR_DAMAGED stands in the place of lost ones. */
nvc_status nvc_decoder_receive(nvc_decoder* decoder, nvc_frame* frame);
nvc_status nvc_decoder_finish(nvc_decoder* decoder);
/* Forgets all packets and frames, as after a seek. */
nvc_status nvc_decoder_reset(nvc_decoder* decoder);
void nvc_decoder_cancel(nvc_decoder* decoder);
void nvc_decoder_destroy(nvc_decoder* decoder);

/* Packets into an .nvc stream. Options: embed-model=1; retime=1 moves each keyframe, and the frames up to
 * the next, to the timestamp of its nvc_packet. Needs write. Without an engine, the format names the model.
 */
typedef struct nvc_writer nvc_writer;
nvc_status nvc_writer_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                             const nvc_io* io, nvc_writer** writer);
/* Both come before the first packet of any kind. */
nvc_status nvc_writer_add_track(nvc_writer* writer, const nvc_track* track);
nvc_status nvc_writer_set_metadata(nvc_writer* writer, const nvc_metadata* metadata);
nvc_status nvc_writer_write(nvc_writer* writer, const nvc_packet* packet);
/* A packet of any track. The writer holds it until its place comes, if need be in a temporary file, so it is
 * best given before encoding the first frame that starts after it. */
nvc_status nvc_writer_write_audio(nvc_writer* writer, const nvc_track_packet* packet);
/* The last frame's duration is in the time base; 0 means one period of the frame rate. */
nvc_status nvc_writer_finish(nvc_writer* writer, int64_t last_duration);
void nvc_writer_destroy(nvc_writer* writer);

/* An .nvc stream into packets or frames. Needs read; uses seek and on_audio. Options: tracks=audio|all
 * and formats=420|all. By default only the audio tracks are counted and given, and the format is 4:2:0 at 8
 * or 10 bits without alpha, which frames are then converted to. */
typedef struct nvc_reader nvc_reader;
typedef struct nvc_stream_info {
  size_t struct_size;
  int64_t frames;        /* that are shown; -1 until the end has been seen, which with seek is at once */
  int64_t last_duration; /* of the stream's last frame, or of the last that was decoded; 0: not known */
  const void* model;     /* the embedded model, for nvc_engine_create(), or NULL */
  size_t model_size;
  int32_t model_is_damaged;
  int32_t audio_tracks;
  int64_t tracks; /* that the reader offers */
  int64_t hidden_frames;
} nvc_stream_info;
nvc_status nvc_reader_create(const char* options, const nvc_io* io, nvc_reader** reader);
nvc_status nvc_reader_describe(const nvc_reader* reader, nvc_stream_info* info);
nvc_status nvc_reader_format(const nvc_reader* reader, nvc_format* format);
nvc_status nvc_reader_track(const nvc_reader* reader, int32_t index, nvc_track* track);
nvc_status nvc_reader_metadata(const nvc_reader* reader, nvc_metadata* metadata);
/* After NVC_ERROR_DAMAGED, the next call gives the next intact packet. Its number is a guess until a
 * keyframe. */
nvc_status nvc_reader_read(nvc_reader* reader, nvc_packet* packet);
/* Goes to a keyframe that is not after this frame. Reset the decoder, and skip frames by their numbers. */
nvc_status nvc_reader_seek(nvc_reader* reader, int64_t frame);
/* The same for the frame that is shown at this time, with the other tracks' packets from its keyframe's time
 * on. */
nvc_status nvc_reader_seek_time(nvc_reader* reader, int64_t timestamp);

typedef struct nvc_position {
  size_t struct_size;
  int64_t number, timestamp, duration;
  int64_t keyframe_timestamp; /* of the keyframe that it is decoded from */
} nvc_position;
/* The last frame that is not after this number or time, or else the first; NVC_END if none is shown. These
 * need seek, decode nothing, and do not disturb reading. A frame whose packet is lost is not found. */
nvc_status nvc_reader_find_number(nvc_reader* reader, int64_t number, nvc_position* position);
nvc_status nvc_reader_find_time(nvc_reader* reader, int64_t timestamp, nvc_position* position);

/* In place of reading and a decoder: gives exactly the frames seek=N frames=N (by default all) to on_frame,
 * the other tracks, trimmed to them, to on_audio and any losses to on_loss, and then returns NVC_OK or
 * NVC_ERROR_DAMAGED. It takes a decoder's options too, and decodes only the frames that those depend on. */
nvc_status nvc_reader_decode(nvc_reader* reader, const nvc_engine* engine, const char* options);
/* The same, for frames that you then receive until NVC_END, as from a decoder. If `count` is not 0, they are
 * those with these rising numbers, without the other tracks. To read, seek or decode ends the selection. */
nvc_status nvc_reader_select(nvc_reader* reader, const nvc_engine* engine, const int64_t* numbers,
                             size_t count, const char* options);
nvc_status nvc_reader_receive(nvc_reader* reader, nvc_frame* frame);
/* A running decode still delivers the frames that it has read. */
void nvc_reader_cancel(nvc_reader* reader);
void nvc_reader_destroy(nvc_reader* reader);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
