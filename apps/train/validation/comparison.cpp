#include "apps/train/validation/comparison.h"

#include "apps/train/validation/simulated_encode.h"
#include "codec/syntax/packet_syntax.h"

namespace nvc::train {
namespace {

constexpr int kMostFrames = 33;

Outcome encode(const Engine& engine, const Compute& compute, const Clip& clip,
               const EncoderOptions& options) {
  Outcome outcome;
  std::vector<Frame> decoded;
  Encoder encoder(
      engine, {clip.layout}, options,
      [&](const Packet& packet) {
        outcome.bits += 8.0 * static_cast<double>(parse_packet(packet).symbols.payload.size());
      },
      [&](const Frame& frame) { decoded.push_back(frame); });
  for (int i = 0; i < clip.length(); ++i) {
    Frame frame = Frame::allocate(clip.layout);
    frame.timestamp = i;
    at::from_blob(frame.data(), {clip.frames.size(1)}, at::kByte).copy_(clip.frames[i]);
    encoder.send(frame);
  }
  encoder.finish();
  outcome.psnr = psnr_between(clip, make_clip(compute, decoded));
  return outcome;
}

}  // namespace

Comparison compare_with_codec(const std::shared_ptr<Device>& device,
                              const std::shared_ptr<const Model>& model, const std::string& path,
                              ReaderOptions reader, EncoderOptions options) {
  const Compute compute(device, at::kFloat);
  reader.max_frames = kMostFrames;
  reader.convert = kBasicFormat;
  options.keyint = -1;
  options.preset = Preset::kPlain;
  VideoReader video(path, reader);
  std::vector<Frame> frames;
  while (std::optional<Frame> frame = video.read()) frames.push_back(*frame);
  if (frames.empty()) throw Error(ErrorKind::kFailed, path + ": no frame was read");
  const Clip clip = make_clip(compute, frames);
  return {simulate_encodes(Parameters(compute, *model), {{clip, options.quality}}, options.low_delay).front(),
          encode(Engine(device, model), compute, clip, options)};
}

}  // namespace nvc::train
