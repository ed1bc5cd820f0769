#include "apps/nvc/model/model_trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/common/interrupt.h"
#include "apps/eval/metrics/metrics.h"
#include "kernels/runtime/thread_pool.h"

namespace nvc::cli {
namespace {

constexpr int kLargestSide = 384;
constexpr std::array kQualities = {50, 25, 65, 38, 85, 32, 58, 45};
constexpr int kSampledPositions = 8192;
// Natural video takes about a fifth more bits for each decibel.
constexpr double kLogRatePerDecibel = 0.2;

Frame middle_of(const Frame& frame) {
  const FrameLayout& whole = frame.layout;
  Frame middle = Frame::allocate(
      {std::min(whole.width, kLargestSide), std::min(whole.height, kLargestSide), whole.bit_depth});
  middle.timestamp = frame.timestamp;
  const FrameLayout& part = middle.layout;
  for (int plane = 0; plane < 3; ++plane) {
    const int scale = plane == 0 ? 2 : 1;
    const std::size_t left = whole.sample_bytes() * ((whole.width - part.width) / 4) * scale;
    const int top = (whole.height - part.height) / 4 * scale;
    for (int y = 0; y < part.plane_height(plane); ++y) {
      std::copy_n(frame.plane(plane) + (top + y) * whole.row_bytes(plane) + left, part.row_bytes(plane),
                  middle.plane(plane) + y * part.row_bytes(plane));
    }
  }
  return middle;
}

MemoryClip read_excerpt(const std::string& path, const ReaderOptions& options) {
  VideoReader reader(path, options);
  MemoryClip clip{reader.format()};
  while (const auto frame = reader.read()) clip.frames.push_back(middle_of(*frame));
  throw_if_interrupted();
  clip.format.layout = clip.frames.at(0).layout;
  return clip;
}

// (6Y + U + V) / 8 PSNR, up to a constant. The floor keeps an exact plane from deciding.
double decibels(const Frame& source, const Frame& picture) {
  constexpr double kFloor = 0.01;
  const auto of = [&](int plane) {
    return -10 * std::log10(eval::mean_squared_error(source, picture, plane) + kFloor);
  };
  return (6 * of(0) + of(1) + of(2)) / 8;
}

}  // namespace

void for_each_job(const Device& device, std::size_t count, const std::function<void(std::size_t)>& body) {
  constexpr int kMostThreads = 8;
  ThreadPool(std::min(device.concurrency(), kMostThreads)).for_each(static_cast<int>(count), [&](int job) {
    throw_if_interrupted();
    body(job);
  });
}

ModelTrial::ModelTrial(std::shared_ptr<Device> device, const std::shared_ptr<const Model>& original,
                       const std::vector<std::string>& clips, const ReaderOptions& options)
    : device_(std::move(device)), original_costs_(clips.size()), inputs_(*original, 0, 0) {
  int frames = 0;
  for (const std::string& path : clips)
    frames += static_cast<int>(clips_.emplace_back(read_excerpt(path, options)).frames.size());
  std::vector<ops::InputSamples> samples;
  for (std::uint32_t clip = 0; clip < clips.size(); ++clip)
    samples.emplace_back(*original, ceil_div(kSampledPositions, frames), clip);

  const Engine shared(device_, original);
  for_each_job(*device_, clips.size(), [&](std::size_t clip) {
    Engine engine = shared;
    engine.on_node = [&](Queue& queue, const Executor& executor, const Node& node) {
      samples[clip].take(queue, executor, node);
    };
    StageSeconds one_frame_at_a_time;
    original_costs_[clip] = cost_of(engine, clip, &one_frame_at_a_time);
  });
  for (const ops::InputSamples& more : samples) inputs_.add(more);
}

double ModelTrial::cost_of(const Engine& engine, std::size_t clip, StageSeconds* profile) const {
  const std::vector<Frame>& frames = clips_[clip].frames;
  std::size_t bytes = 0;
  std::size_t shown = 0;
  double quality = 0;
  Encoder encoder(
      engine, clips_[clip].format,
      {.quality = kQualities.at(clip % kQualities.size()), .keyint = -1, .profile = profile},
      [&](const Packet& packet) {
        throw_if_interrupted();
        bytes += packet.bytes.size();
      },
      [&](const Frame& picture) { quality += decibels(frames[shown++], picture); });
  for (const Frame& frame : frames) encoder.send(frame);
  encoder.finish();
  return std::log(static_cast<double>(bytes)) - kLogRatePerDecibel * quality / static_cast<double>(shown);
}

double ModelTrial::loss_of(Model model) const {
  const Engine engine(device_, std::make_shared<const Model>(std::move(model)));
  double sum = 0;
  for (std::size_t clip = 0; clip < clips_.size(); ++clip)
    sum += cost_of(engine, clip) - original_costs_[clip];
  return sum / static_cast<double>(clips_.size());
}

}  // namespace nvc::cli
