#include <fmt/core.h>

#include <algorithm>

#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/json.h"
#include "apps/nvc/measuring/memory_clip.h"
#include "codec/container/container.h"
#include "kernels/picture/view.h"
#include "kernels/runtime/error.h"
#include "nn/model.h"

namespace nvc::cli {
namespace {

// A CPU may manage one frame a second, and a GPU a thousand.
struct Effort {
  int repeats;
  std::size_t profiled_frames;
};
constexpr Effort kCpuEffort{1, 9};
constexpr Effort kGpuEffort{5, 33};
constexpr std::size_t kCpuWarmUpFrames = 2;

struct Timing {
  std::vector<double> seconds;  // of each run
  StageSeconds stages;
};

struct RoundTrip {
  double encode_seconds = 0;
  double decode_seconds = 0;
  std::vector<std::uint8_t> stream;
  std::size_t peak_memory_bytes = 0;  // the device's, once the encode was over
  std::uint64_t picture_hash = 0;     // only if checked
};

// A checked trip holds on to the pictures, and compares them once the clocks have stopped.
RoundTrip round_trip(const Engine& engine, const MemoryClip& clip, const EncoderOptions& options,
                     bool checked) {
  RoundTrip trip;
  std::vector<Frame> pictures;
  const Stopwatch encode_clock;
  trip.stream = encode_in_memory(engine, clip, options, checked ? collect_into(pictures) : FrameSink());
  trip.encode_seconds = encode_clock.seconds();
  trip.peak_memory_bytes = engine.device().peak_memory_bytes();
  trip.picture_hash = hash_frames(pictures);
  pictures.clear();

  const Stopwatch decode_clock;
  decode_in_memory(
      engine, trip.stream, checked ? collect_into(pictures) : [](const Frame& /*frame*/) {});
  trip.decode_seconds = decode_clock.seconds();
  require_exact_decode(hash_frames(pictures), trip.picture_hash);
  return trip;
}

// The mean over the frames.
double multiply_adds(const Model& model, Direction direction, std::span<const std::uint8_t> stream) {
  ContainerReader container(memory_source(stream));
  const VideoFormat& format = container.header().format;
  const auto inspect = make_packet_inspector(format);
  double sum = 0;
  while (const auto packet = container.read()) {
    const FrameInfo frame = inspect(*packet);
    sum += frame.network_share *
           model.graphs.at(frame.graph)
               .multiply_adds(direction, padded(format.layout.width), padded(format.layout.height));
  }
  return sum / static_cast<double>(container.frames_passed());
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Json describe(const Timing& timing, std::size_t frames, std::size_t profiled_frames, double multiply_adds,
              double peak) {
  const double fps = static_cast<double>(frames) / median(timing.seconds);
  Json stages = Json::object();
  for (const auto& [stage, seconds] : timing.stages)
    stages[stage] = 1000 * seconds / static_cast<double>(profiled_frames);
  return {{"fps", fps},
          {"seconds", timing.seconds},
          {"multiply_adds_per_frame", multiply_adds},
          {"share_of_peak", fps * multiply_adds / peak},
          {"stage_milliseconds_per_frame", stages}};
}

Json describe_delays(const std::vector<double>& seconds) {
  return {{"median", 1000 * median(seconds)},
          {"worst", 1000 * *std::max_element(seconds.begin(), seconds.end())}};
}

// From each frame's or packet's going in until its result is out, with nothing else in flight. The first also
// pays for setting up, and is left out.
void add_delays(const Engine& engine, const MemoryClip& clip, const EncoderOptions& options, Json& report) {
  std::vector<Packet> packets;
  Encoder encoder(engine, clip.format, options, [&](const Packet& packet) { packets.push_back(packet); });
  Decoder decoder(engine, clip.format, [](const Frame& /*frame*/) {});
  const auto time_each = [](const auto& inputs, const auto& code) {
    std::vector<double> seconds;
    for (const auto& input : inputs) {
      throw_if_interrupted();
      const Stopwatch clock;
      code(input);
      if (&input != &inputs.front()) seconds.push_back(clock.seconds());
    }
    return describe_delays(seconds);
  };
  report["encode"]["delay_milliseconds"] =
      time_each(clip.frames, [&](const Frame& frame) { encoder.send(frame); });
  report["decode"]["delay_milliseconds"] = time_each(packets, [&](const Packet& packet) {
    decoder.send(packet);
    decoder.finish();
  });
}

std::string direction_text(const char* direction, const Json& result) {
  std::string text =
      fmt::format("{:<9}{:.2f} fps, {:.1f}% of peak\n", direction, result.at("fps").get<double>(),
                  100 * result.at("share_of_peak").get<double>());
  if (const auto delay = result.find("delay_milliseconds"); delay != result.end()) {
    text += fmt::format("  a frame's delay is {:.2f} ms, and at worst {:.2f} ms\n",
                        delay->at("median").get<double>(), delay->at("worst").get<double>());
  }
  for (const auto& stage : result.at("stage_milliseconds_per_frame").items())
    text += fmt::format("  {:<22}{:10.3f} ms a frame\n", stage.key(), stage.value().get<double>());
  return text;
}

std::string report_text(const Json& report) {
  const auto number = [&](const char* key) { return report.at(key).get<double>(); };
  const auto text = [&](const char* key) { return report.at(key).get<std::string>(); };
  return fmt::format("clip     {}x{}, {}-bit, {} frames, quality {}\n", number("width"), number("height"),
                     number("bit_depth"), number("frames"), number("quality")) +
         fmt::format("device   {}, {}; int8 peak {:.1f} G multiply-adds/s\n", text("backend"), text("device"),
                     number("int8_peak_multiply_adds_per_second") / 1e9) +
         fmt::format("start-up device {:.3f} s, model {:.3f} s\n", number("device_open_seconds"),
                     number("model_load_seconds")) +
         fmt::format("stream   {} bytes, {:.1f} kb/s, hash {}\n", number("bytes"),
                     number("kilobits_per_second"), text("stream_hash")) +
         fmt::format("pictures hash {}; the decode equals the reconstruction\n", text("picture_hash")) +
         (report.contains("peak_gpu_memory_bytes")
              ? fmt::format("memory   {:.0f} MiB of the GPU's to encode\n",
                            number("peak_gpu_memory_bytes") / (1 << 20))
              : "") +
         direction_text("encode", report.at("encode")) + direction_text("decode", report.at("decode")) +
         fmt::format("Speeds are the median of {}; stages come from a separate run on {}, one at a time.\n",
                     count_of(report.at("repeats"), "run"), count_of(report.at("profiled_frames"), "frame"));
}

class Bench final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("CLIP", "", "A video, which is held in memory", text_into(input_), Count::kRequired);
    declare_quality(arguments, options_);
    declare_coding(arguments, options_);
    declare_input(arguments, reader_options_);
    engine_.declare(arguments);
    arguments.value("--repeat", "N", "Timed runs (default: 1 on a CPU, 5 on a GPU)",
                    integer_into(repeats_, 1, 1000));
    declare_json(arguments, json_);
  }

  void run() override {
    reader_options_.convert = kBasicFormat;
    VideoReader reader(input_, reader_options_);
    const Stopwatch device_clock;
    const auto device = engine_.open_device();
    const double device_seconds = device_clock.seconds();
    const Stopwatch model_clock;
    const Engine engine(device, engine_.load_model());
    const double model_seconds = model_clock.seconds();
    const MemoryClip clip = load_clip(*device, reader);

    Json report{{"clip", input_},
                {"width", clip.format.layout.width},
                {"height", clip.format.layout.height},
                {"bit_depth", clip.format.layout.bit_depth},
                {"frames", clip.frames.size()},
                {"quality", options_.quality},
                {"low_delay", options_.low_delay},
                {"backend", device->name()},
                {"device", device->description()},
                {"model_hash", hash_text(engine.model_hash())},
                {"device_open_seconds", device_seconds},
                {"model_load_seconds", model_seconds}};
    report.update(measure(engine, clip));
    json_ ? print_json(report) : print(report_text(report));
  }

 private:
  static MemoryClip load_clip(Device& device, VideoReader& reader) {
    read_into_host_memory_of(device, reader);
    MemoryClip clip{reader.format()};
    while (auto frame = reader.read()) clip.frames.push_back(std::move(*frame));
    throw_if_interrupted();
    clip.last_duration = reader.last_duration();
    return clip;
  }

  // Returns the checked trip. On a GPU that is the warm-up; a CPU cannot afford a pass of its own for it,
  // and hardly notices holding the pictures in its first timed one.
  RoundTrip time_trips(const Engine& engine, const MemoryClip& clip, int repeats, Timing& encode,
                       Timing& decode) const {
    const bool gpu = engine.device().is_gpu();
    RoundTrip checked = round_trip(engine, gpu ? clip : clip.first(kCpuWarmUpFrames), options_, true);
    for (int run = 0; run < repeats; ++run) {
      notice(fmt::format("timing run {} of {}", run + 1, repeats));
      const bool check = !gpu && run == 0;
      const RoundTrip trip = round_trip(engine, clip, options_, check);
      if (check) checked = trip;
      if (trip.stream != checked.stream)
        throw Error(ErrorKind::kFailed, "two encodes gave different streams; please report this");
      encode.seconds.push_back(trip.encode_seconds);
      decode.seconds.push_back(trip.decode_seconds);
    }
    return checked;
  }

  [[nodiscard]] Json measure(const Engine& engine, const MemoryClip& clip) const {
    const Effort effort = engine.device().is_gpu() ? kGpuEffort : kCpuEffort;
    const int repeats = repeats_ > 0 ? repeats_ : effort.repeats;
    Timing encode;
    Timing decode;
    const RoundTrip trip = time_trips(engine, clip, repeats, encode, decode);

    const MemoryClip sample = clip.first(effort.profiled_frames);
    EncoderOptions profiled = options_;
    profiled.profile = &encode.stages;
    decode_in_memory(engine, encode_in_memory(engine, sample, profiled), [](const Frame& /*frame*/) {},
                     {.profile = &decode.stages});

    const double peak = engine.device().measure_int8_peak();
    const std::size_t frames = clip.frames.size();
    Json report{{"bytes", trip.stream.size()},
                {"kilobits_per_second", kilobits_per_second(std::ssize(trip.stream), clip.seconds())},
                {"stream_hash", hash_text(hash_bytes(trip.stream))},
                {"picture_hash", hash_text(trip.picture_hash)},
                {"int8_peak_multiply_adds_per_second", peak},
                {"repeats", repeats},
                {"profiled_frames", sample.frames.size()},
                {"encode", describe(encode, frames, sample.frames.size(),
                                    multiply_adds(engine.model(), Direction::kEncode, trip.stream), peak)},
                {"decode", describe(decode, frames, sample.frames.size(),
                                    multiply_adds(engine.model(), Direction::kDecode, trip.stream), peak)}};
    if (options_.low_delay && frames > 1)
      add_delays(engine, engine.device().is_gpu() ? clip : sample, options_, report);
    if (engine.device().is_gpu()) report["peak_gpu_memory_bytes"] = trip.peak_memory_bytes;
    return report;
  }

  std::string input_;
  int repeats_ = 0;
  bool json_ = false;
  ReaderOptions reader_options_;
  EncoderOptions options_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<Bench>(); }

}  // namespace nvc::cli
