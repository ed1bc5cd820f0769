/* Encodes a moving ramp into an .nvc file, and decodes that to raw YUV on standard output.
 *
 *     cc round_trip.c $(pkg-config --cflags --libs nvc) -o round_trip
 *     ./round_trip ramp.nvc > ramp.yuv */
#include <nvc/nvc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 96, HEIGHT = 64, FRAMES = 10 };

static nvc_status check(nvc_status status) {
  if (status >= 0) return status;
  fprintf(stderr, "%s\n", nvc_last_error());
  exit(1);
}

static int64_t write_file(void* file, const uint8_t* bytes, size_t size) {
  return (int64_t)fwrite(bytes, 1, size, file);
}

static int64_t read_file(void* file, uint8_t* bytes, size_t size) {
  const size_t count = fread(bytes, 1, size, file);
  return ferror(file) ? -1 : (int64_t)count;
}

static void write_packets(nvc_encoder* encoder, nvc_writer* writer) {
  nvc_packet packet = {.struct_size = sizeof packet};
  while (check(nvc_encoder_receive(encoder, &packet)) == NVC_OK) check(nvc_writer_write(writer, &packet));
}

static void encode(const nvc_engine* engine, FILE* file) {
  nvc_format format = {.struct_size = sizeof format};
  const nvc_io io = {.struct_size = sizeof io, .user = file, .write = write_file};
  nvc_encoder* encoder;
  nvc_writer* writer;
  check(nvc_format_defaults(&format, WIDTH, HEIGHT));
  check(nvc_encoder_create(engine, &format, "quality=60", NULL, &encoder));
  check(nvc_writer_create(engine, &format, NULL, &io, &writer));

  uint8_t luma[HEIGHT][WIDTH];
  uint8_t chroma[HEIGHT / 2][WIDTH / 2];
  memset(chroma, 128, sizeof chroma);
  nvc_frame frame = {.struct_size = sizeof frame,
                     .planes = {luma, chroma, chroma},
                     .strides = {WIDTH, WIDTH / 2, WIDTH / 2}};
  for (; frame.timestamp < FRAMES; ++frame.timestamp) {
    for (int y = 0; y < HEIGHT; ++y) {
      for (int x = 0; x < WIDTH; ++x) luma[y][x] = (uint8_t)(16 + x + y + 4 * frame.timestamp);
    }
    check(nvc_encoder_send(encoder, &frame));
    write_packets(encoder, writer);
  }
  check(nvc_encoder_finish(encoder));
  write_packets(encoder, writer);
  check(nvc_writer_finish(writer, 0));
  nvc_writer_destroy(writer);
  nvc_encoder_destroy(encoder);
}

static void print_frames(nvc_decoder* decoder, const nvc_format* format) {
  nvc_frame frame = {.struct_size = sizeof frame};
  while (check(nvc_decoder_receive(decoder, &frame)) == NVC_OK) {
    for (int plane = 0; plane < 3; ++plane) {
      const int width = plane == 0 ? format->width : (format->width + 1) / 2;
      const int height = plane == 0 ? format->height : (format->height + 1) / 2;
      for (int y = 0; y < height; ++y)
        fwrite((const uint8_t*)frame.planes[plane] + y * frame.strides[plane], 1, width, stdout);
    }
  }
}

static void decode(FILE* file) {
  nvc_format format = {.struct_size = sizeof format};
  const nvc_io io = {.struct_size = sizeof io, .user = file, .read = read_file};
  nvc_reader* reader;
  nvc_engine* engine;
  nvc_decoder* decoder;
  check(nvc_reader_create(NULL, &io, &reader));
  check(nvc_reader_format(reader, &format));
  check(nvc_engine_create_built_in(format.model_hash, NULL, &engine));
  check(nvc_decoder_create(engine, &format, NULL, NULL, &decoder));

  nvc_packet packet = {.struct_size = sizeof packet};
  while (check(nvc_reader_read(reader, &packet)) == NVC_OK) {
    check(nvc_decoder_send(decoder, &packet));
    print_frames(decoder, &format);
  }
  check(nvc_decoder_finish(decoder));
  print_frames(decoder, &format);
  nvc_decoder_destroy(decoder);
  nvc_engine_destroy(engine);
  nvc_reader_destroy(reader);
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "w+bx") : NULL;
  if (file == NULL) {
    fprintf(stderr, "usage: round_trip NEW_FILE.nvc > FILE.yuv\n");
    return 2;
  }
  nvc_engine* engine;
  check(nvc_engine_create(NULL, 0, NULL, &engine));
  encode(engine, file);
  nvc_engine_destroy(engine);
  if (fseek(file, 0, SEEK_SET) != 0) return 1;
  decode(file);
  return fclose(file) == 0 && fflush(stdout) == 0 ? 0 : 1;
}
