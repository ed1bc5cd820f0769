// Generated clips, and whole encodes and decodes in memory.
#pragma once

#include <cmath>

#include "codec/decoder/decoder.h"
#include "codec/encoder/encoder.h"
#include "tests/support/harness.h"
#include "tests/support/motion.h"

namespace nvc::test {

using Bytes = std::vector<std::uint8_t>;

struct Clip {
  VideoFormat format;
  std::vector<Frame> frames;
};

// A drifting texture with `noise` 8-bit levels of noise. It shrinks by `zoom` of its size a frame.
inline Clip make_clip(Random& random, const FrameLayout& layout, int frames, int noise = 0, double zoom = 0) {
  Clip clip{{.layout = layout}};
  const Texture texture(random);
  const int speed = random.between(-9, 9);
  PictureView view{nullptr, round_up(layout.width, 2), round_up(layout.height, 2)};
  for (int index = 0; index < frames; ++index) {
    std::vector<Sample> samples =
        texture.picture(view.width, view.height, speed * index, 3 * index, zoom * index);
    view.samples = samples.data();
    Frame& frame = clip.frames.emplace_back(Frame::allocate(layout));
    frame.timestamp = index;
    for (int plane = 0; plane < 3; ++plane) {
      for (int at = 0; at < layout.plane_width(plane) * layout.plane_height(plane); ++at) {
        const int clean = view.row(plane, at / layout.plane_width(plane))[at % layout.plane_width(plane)];
        const int level = clamped(clean + 64 * random.between(-noise, noise), 0, kSampleMax) >>
                          (kSampleBits - layout.bit_depth);
        std::memcpy(frame.plane(plane) + at * layout.sample_bytes(), &level, layout.sample_bytes());
      }
    }
  }
  return clip;
}

struct ShownFrame {
  Bytes samples;
  std::int64_t timestamp;
  bool operator==(const ShownFrame&) const = default;
};

inline FrameSink append_to(std::vector<ShownFrame>& pictures) {
  return [&pictures](const Frame& frame) {
    pictures.push_back({{frame.data(), frame.data() + frame.layout.bytes()}, frame.timestamp});
  };
}

// Of one plane of an 8-bit clip, over all its frames; infinite if it is exact.
inline double psnr_of(const Clip& clip, const std::vector<ShownFrame>& pictures, int plane) {
  const FrameLayout& layout = clip.format.layout;
  double error = 0;
  for (std::size_t index = 0; index < clip.frames.size(); ++index) {
    for (std::size_t at = layout.plane_offset(plane); at < layout.plane_offset(plane + 1); ++at)
      error += std::pow(clip.frames[index].data()[at] - pictures.at(index).samples[at], 2);
  }
  return 10 * std::log10(255.0 * 255 * static_cast<double>(layout.plane_bytes(plane) * clip.frames.size()) /
                         error);
}

inline bool is_lossless(const Clip& clip, const std::vector<ShownFrame>& pictures) {
  return std::ranges::equal(clip.frames, pictures, [](const Frame& frame, const ShownFrame& picture) {
    return std::ranges::equal(std::span(frame.data(), frame.layout.bytes()), picture.samples);
  });
}

struct Encoding {
  std::vector<Packet> packets;
  std::vector<ShownFrame> pictures;

  [[nodiscard]] Bytes stream() const {
    Bytes bytes;
    for (const Packet& packet : packets) bytes.insert(bytes.end(), packet.bytes.begin(), packet.bytes.end());
    return bytes;
  }
};

inline Encoding encode(const Engine& engine, const Clip& clip, const EncoderOptions& options = {}) {
  Encoding result;
  Encoder encoder(
      engine, clip.format, options, [&](const Packet& packet) { result.packets.push_back(packet); },
      append_to(result.pictures));
  for (const Frame& frame : clip.frames) encoder.send(frame);
  encoder.finish();
  return result;
}

inline void decode_into(std::vector<ShownFrame>& pictures, const Engine& engine, const VideoFormat& format,
                        std::span<const Packet> packets) {
  Decoder decoder(engine, format, append_to(pictures));
  for (const Packet& packet : packets) decoder.send(packet);
  decoder.finish();
}

inline std::vector<ShownFrame> decode(const Engine& engine, const VideoFormat& format,
                                      std::span<const Packet> packets) {
  std::vector<ShownFrame> pictures;
  decode_into(pictures, engine, format, packets);
  return pictures;
}

// Every back end with three threads, the scalar reference first, then the fastest CPU one with one thread.
inline std::vector<Engine> make_engines(const std::shared_ptr<const Model>& model) {
  std::vector<Engine> engines;
  for (const auto& device : all_devices()) engines.emplace_back(device, model);
  engines.emplace_back(open_device({DeviceChoice::kCpu, 1}), model);
  return engines;
}

inline const std::vector<Engine>& all_engines() {
  static const auto* const engines = new std::vector(make_engines(default_model()));
  return *engines;
}

inline const Engine& fastest_engine() { return all_engines()[all_engines().size() - 2]; }

// Tiny pictures gain nothing from threads, and this one needs no other back end.
inline const Engine& one_thread_engine() {
  static const auto* const engine = new Engine(open_device({DeviceChoice::kCpu, 1}));
  return *engine;
}

}  // namespace nvc::test
