#include "apps/nvc/measuring/memory_clip.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "apps/common/interrupt.h"
#include "codec/container/container.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {

MemoryClip MemoryClip::first(std::size_t count) const {
  MemoryClip shorter = *this;
  shorter.frames.resize(std::min(count, frames.size()));
  return shorter;
}

double MemoryClip::seconds() const {
  return static_cast<double>(frames.back().timestamp - frames.front().timestamp + last_duration) *
         format.time_base.value();
}

std::vector<std::uint8_t> encode_in_memory(const Engine& engine, const MemoryClip& clip,
                                           const EncoderOptions& options,
                                           const FrameSink& on_reconstruction) {
  std::vector<std::uint8_t> stream;
  ContainerWriter container([&](auto bytes) { stream.insert(stream.end(), bytes.begin(), bytes.end()); },
                            {engine.model_hash(), clip.format});
  const auto write_packet = [&](const Packet& packet) {
    throw_if_interrupted();
    container.write(packet);
  };
  Encoder encoder(engine, clip.format, options, write_packet, on_reconstruction);
  for (const Frame& frame : clip.frames) encoder.send(frame);
  encoder.finish();
  container.finish(clip.last_duration);
  return stream;
}

void decode_in_memory(const Engine& engine, std::span<const std::uint8_t> stream, const FrameSink& on_frame,
                      const DecoderOptions& options) {
  ContainerReader container(memory_source(stream));
  Decoder decoder(engine, container.header().format, on_frame, options);
  while (auto packet = container.read()) {
    throw_if_interrupted();
    decoder.send(std::move(*packet));
  }
  decoder.finish();
}

std::uint64_t hash_bytes(std::span<const std::uint8_t> bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t hash_frames(const std::vector<Frame>& frames) {
  std::uint64_t hash = 0;
  for (const Frame& frame : frames)
    hash = hash_bytes({frame.data(), frame.layout.bytes()}, hash + frame.timestamp);
  return hash;
}

void require_exact_decode(std::uint64_t decoded_hash, std::uint64_t reconstruction_hash) {
  if (decoded_hash != reconstruction_hash)
    throw Error(ErrorKind::kFailed,
                "the decode differs from the encoder's reconstruction; please report this");
}

}  // namespace nvc::cli
