#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "apps/common/console.h"
#include "apps/common/options.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/measuring/memory_clip.h"

namespace nvc::cli {
namespace {

constexpr FrameLayout kLayout{320, 192};
constexpr int kFrames = 33;

// A striped ball rolls across a panning landscape. Positions are in luma samples.
std::array<double, 3> scene(double x, double y, double time) {
  const double ball_x = x - 60 - 6 * time;
  const double ball_y = y - 96 - 40 * std::sin(time / 5);
  if (std::hypot(ball_x, ball_y) < 32) return {150 + 60 * std::sin((ball_x + ball_y) / 3) - ball_y, 100, 190};
  const double u = x + 1.5 * time;
  if (y < 70 + 18 * std::sin(u / 37) + 6 * std::sin(u / 11)) return {205 - y / 2, 156, 112};
  const double ripples = std::sin(u / 4 + 3 * std::sin(y / 7)) * std::cos(y / 3 + 2 * std::sin(u / 13));
  return {70 + y / 4 + 28 * ripples, 108 - 8 * ripples, 116};
}

Frame draw_frame(int index) {
  Frame frame = Frame::allocate(kLayout);
  frame.timestamp = index;
  for (int plane = 0; plane < 3; ++plane) {
    const int step = plane == 0 ? 1 : kChromaSubsampling;
    std::uint8_t* sample = frame.plane(plane);
    for (int y = 0; y < kLayout.height; y += step) {
      for (int x = 0; x < kLayout.width; x += step)
        *sample++ = static_cast<std::uint8_t>(std::clamp(scene(x, y, index)[plane], 16.0, 235.0));
    }
  }
  return frame;
}

double luma_psnr(const Frame& source, const Frame& decoded) {
  double squares = 0;
  for (std::size_t i = 0; i < kLayout.plane_bytes(0); ++i)
    squares += std::pow(source.data()[i] - decoded.data()[i], 2);
  return 10 * std::log10(255.0 * 255.0 * kLayout.width * kLayout.height / std::max(squares, 1.0));
}

class Demo final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_quality(arguments, options_);
    engine_.declare(arguments);
  }

  void run() override {
    const Engine engine = engine_.open();
    MemoryClip clip{{.layout = kLayout}};
    for (int index = 0; index < kFrames; ++index) clip.frames.push_back(draw_frame(index));
    std::vector<Frame> reconstruction;
    std::vector<Frame> decoded;
    const auto stream = encode_in_memory(engine, clip, options_, collect_into(reconstruction));
    decode_in_memory(engine, stream, collect_into(decoded));
    require_exact_decode(hash_frames(decoded), hash_frames(reconstruction));

    double psnr = 0;
    for (int index = 0; index < kFrames; ++index)
      psnr += luma_psnr(clip.frames[index], decoded.at(index)) / kFrames;
    const std::size_t raw_bytes = kFrames * kLayout.bytes();
    print(fmt::format("clip     {}x{}, {} frames, {} bytes raw\n", kLayout.width, kLayout.height, kFrames,
                      raw_bytes) +
          fmt::format("stream   {} bytes at quality {}: {:.1f} kb/s, {} times smaller\n", stream.size(),
                      options_.quality, kilobits_per_second(std::ssize(stream), clip.seconds()),
                      raw_bytes / stream.size()) +
          fmt::format("decode   luma PSNR {:.2f} dB; equals the encoder's reconstruction, on {}\n", psnr,
                      engine.device().name()));
  }

 private:
  EncoderOptions options_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_demo_command() { return std::make_unique<Demo>(); }

}  // namespace nvc::cli
