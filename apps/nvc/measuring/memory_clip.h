// Coding between host memory and host memory, for the commands that measure.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "codec/decoder/decoder.h"
#include "codec/encoder/encoder.h"

namespace nvc::cli {

struct MemoryClip {
  VideoFormat format;
  std::vector<Frame> frames;
  std::int64_t last_duration = 1;

  // No more than `count` frames, sharing their samples.
  [[nodiscard]] MemoryClip first(std::size_t count) const;
  [[nodiscard]] double seconds() const;
};

// Gives the bytes of an .nvc file. Both stop at an interruption.
[[nodiscard]] std::vector<std::uint8_t> encode_in_memory(const Engine& engine, const MemoryClip& clip,
                                                         const EncoderOptions& options,
                                                         const FrameSink& on_reconstruction = {});
void decode_in_memory(const Engine& engine, std::span<const std::uint8_t> stream, const FrameSink& on_frame,
                      const DecoderOptions& options = {});

// XXH3, 64 bits.
[[nodiscard]] std::uint64_t hash_bytes(std::span<const std::uint8_t> bytes, std::uint64_t seed = 0);
// Covers samples, timestamps and order.
[[nodiscard]] std::uint64_t hash_frames(const std::vector<Frame>& frames);
// Throws unless the hashes are equal.
void require_exact_decode(std::uint64_t decoded_hash, std::uint64_t reconstruction_hash);

[[nodiscard]] inline FrameSink collect_into(std::vector<Frame>& frames) {
  return [&frames](const Frame& frame) { frames.push_back(frame); };
}

}  // namespace nvc::cli
