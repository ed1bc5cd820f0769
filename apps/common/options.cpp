#include "apps/common/options.h"

#include <limits>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "io/file_error.h"
#include "io/output_file.h"
#include "io/parse.h"
#include "io/pixel_format.h"

namespace nvc::cli {
namespace {

constexpr int kMaxCount = std::numeric_limits<int>::max();

template <class T>
T valid(const std::optional<T>& value, const char* expected) {
  if (!value) throw Error(ErrorKind::kUsage, std::string("expected ") + expected);
  return *value;
}

std::optional<DeviceChoice> parse_device(const std::string& text) {
  if (text == "auto") return DeviceChoice::kAuto;
  if (text == "cpu") return DeviceChoice::kCpu;
  if (text == "cuda") return DeviceChoice::kCuda;
  return std::nullopt;
}

std::optional<Preset> parse_preset(const std::string& text) {
  const auto found = named_presets().find(text);
  return found == named_presets().end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> parse_keyint(const std::string& text) {
  const auto value = parse_integer(text);
  if (!value || *value < -1 || *value == 0 || *value > kMaxCount) return std::nullopt;
  return static_cast<int>(*value);
}

// A Range, or ReaderOptions.
template <class T>
void declare_range_of(Arguments& arguments, T& range) {
  arguments.value(
      "--seek", "POSITION", "Start at this frame, counted from 0, or at a time like 1:23.5 or 90s",
      [&range](const std::string& text) {
        if (parse_integer(text)) {
          range.first_frame = integer_between(text, 0, kMaxCount);
        } else {
          range.times.start = valid(parse_time(text), "a frame's number, or a time like 1:23.5 or 90s");
        }
      });
  arguments.value("--frames", "N", "Stop after this many frames", [&range](const std::string& text) {
    range.max_frames = integer_between(text, 1, kMaxCount);
  });
  arguments.value("-t,--duration", "TIME", "Stop after this long, in seconds or like 1:23.5",
                  [&range](const std::string& text) {
                    const auto seconds = parse_time(text);
                    range.times.duration =
                        valid(seconds > 0 ? seconds : std::nullopt, "a time like 1:23.5 or 90");
                  });
}

}  // namespace

void declare_quality(Arguments& arguments, EncoderOptions& options) {
  arguments.value("-q,--quality", "0..100",
                  "Higher is better and larger, the opposite of CRF; 100 is not lossless (default: " +
                      std::to_string(options.quality) + ")",
                  integer_into(options.quality, 0, kMaxQuality));
}

void declare_coding(Arguments& arguments, EncoderOptions& options) {
  arguments.value("--preset", "fast|medium|slow|slower", "Slower gives smaller files (default: medium)",
                  [&options](const std::string& text) {
                    options.preset = valid(parse_preset(text), "fast, medium, slow or slower");
                  });
  arguments.flag("--low-delay", "Code each frame as it comes, without reordering", options.low_delay);
  arguments.flag("--full-size", "Never code soft footage at half size", options.full_size);
  arguments.value("--keyint", "N",
                  "Most frames between keyframes; -1 for no limit (default: about ten seconds)",
                  [&options](const std::string& text) {
                    options.keyint = valid(parse_keyint(text), "a positive number, or -1 for no limit");
                  });
}

void declare_range(Arguments& arguments, Range& range) { declare_range_of(arguments, range); }

void declare_conversion(Arguments& arguments, ReaderOptions& options) {
  arguments.value("--filter", "GRAPH", "An FFmpeg filter graph, like scale=1280:-2 or bwdif",
                  text_into(options.filter));
  arguments.value("--convert", "PIX_FMT",
                  "Convert to this pixel format, like yuv444p10le, or with 420 to 4:2:0 of 8 or 10 bits",
                  [&options](const std::string& text) {
                    if (text != kBasicFormat && named_layout(text).bit_depth > 12)
                      throw Error(ErrorKind::kUsage, "expected at most 12 bits");
                    options.convert = text;
                  });
}

void declare_input(Arguments& arguments, ReaderOptions& options) {
  options.cancel = &interrupt_flag();
  options.on_notice = notice;
  declare_range_of(arguments, options);
  arguments.value("--size", "WxH", "Picture size of raw YUV", [&options](const std::string& text) {
    options.raw_size = valid(parse_size(text), "a size like 1920x1080");
  });
  arguments.value("--fps", "RATE", "Frame rate, like 25, 29.97 or 30000/1001; replaces the input's timing",
                  [&options](const std::string& text) {
                    options.frame_rate = valid(parse_frame_rate(text), "a rate like 25, 29.97 or 30000/1001");
                  });
  arguments.value("--pix-fmt", "NAME",
                  "Pixel format of raw YUV: yuv420p (default), yuv420p10le or another of FFmpeg's",
                  text_into(options.raw_pixel_format));
}

void declare_stream(Arguments& arguments, std::string& path) {
  arguments.value("INPUT", "", "An .nvc stream, or - for standard input", text_into(path), Count::kRequired);
}

void check_stream_name(const std::string& path) {
  for (const char* other : {".mp4", ".mkv", ".y4m", ".yuv"}) {
    if (lowercase_extension(path) == other)
      throw file_error(path, "this command writes .nvc streams; decode writes this format",
                       ErrorKind::kUsage);
  }
}

void declare_output(Arguments& arguments, const std::string& help, std::string& path) {
  arguments.value("-o,--output", "FILE", help, text_into(path), Count::kRequired);
}

void declare_overwrite(Arguments& arguments, bool& overwrite) {
  arguments.flag("-y,--overwrite", "Replace existing files", overwrite);
}

void declare_json(Arguments& arguments, bool& json) { arguments.flag("--json", "Print JSON", json); }

void declare_device(Arguments& arguments, const std::string& help, DeviceOptions& options) {
  options.on_fallback = notice_fallback;
  arguments.value("--device", "auto|cpu|cuda", help + " (default: auto)",
                  [&options](const std::string& text) {
                    options.choice = valid(parse_device(text), "auto, cpu or cuda");
                  });
  arguments.value("--threads", "N", "CPU threads (default: 0, one for each processor)",
                  integer_into(options.threads, 0, kMaxThreads));
}

void notice_fallback(const std::string& why) { notice("using the CPU: " + why); }

void EngineArguments::declare(Arguments& arguments) {
  declare_device(arguments, "Where to compute; the bytes are the same", device_);
  arguments.value("--model", "FILE", "A model in place of the built-in one", text_into(model_path_));
}

std::shared_ptr<Device> EngineArguments::open_device() const { return nvc::open_device(device_); }

std::shared_ptr<const Model> EngineArguments::load_model() const {
  return model_path_.empty() ? default_model() : nvc::load_model(model_path_);
}

void EngineArguments::protect_model(const std::string& output) const {
  if (!model_path_.empty()) refuse_same_file(model_path_, output);
}

Engine EngineArguments::open() const {
  auto model = load_model();
  return Engine(open_device(), std::move(model));
}

void read_into_host_memory_of(Device& device, VideoReader& reader) {
  reader.set_allocator([&device](const FrameLayout& layout) {
    return Frame{layout, device.allocate_host(layout.bytes()).owner()};
  });
}

}  // namespace nvc::cli
