// Groups of options that several commands share.
#pragma once

#include <optional>
#include <string>

#include "apps/common/arguments.h"
#include "codec/encoder/encoder.h"
#include "io/video_reader.h"

namespace nvc::cli {

// -q
void declare_quality(Arguments& arguments, EncoderOptions& options);
// --preset, --low-delay, --full-size and --keyint. An encoder option added here reaches eval too, and keys
// its cache.
void declare_coding(Arguments& arguments, EncoderOptions& options);

// As in ReaderOptions.
struct Range {
  std::int64_t first_frame = 0;
  std::optional<std::int64_t> max_frames;
  TimeRange times;

  [[nodiscard]] bool has_times() const { return times.start > 0 || times.duration; }
};

// --seek, --frames and --duration
void declare_range(Arguments& arguments, Range& range);
// Those, --size, --fps and --pix-fmt. The reader also reports to the console and stops at Ctrl-C.
void declare_input(Arguments& arguments, ReaderOptions& options);
// --filter and --convert
void declare_conversion(Arguments& arguments, ReaderOptions& options);
// The stream that a command reads.
void declare_stream(Arguments& arguments, std::string& path);
// Refuses the extensions of other formats for a stream that a command writes.
void check_stream_name(const std::string& path);
// -o
void declare_output(Arguments& arguments, const std::string& help, std::string& path);
// -y
void declare_overwrite(Arguments& arguments, bool& overwrite);
// --json
void declare_json(Arguments& arguments, bool& json);
// --device and --threads
void declare_device(Arguments& arguments, const std::string& help, DeviceOptions& options);
void notice_fallback(const std::string& why);

// --device, --threads and --model
class EngineArguments {
 public:
  void declare(Arguments& arguments);
  [[nodiscard]] std::shared_ptr<Device> open_device() const;
  [[nodiscard]] std::shared_ptr<const Model> load_model() const;
  [[nodiscard]] Engine open() const;
  // Empty for the built-in model.
  [[nodiscard]] const std::string& model_path() const { return model_path_; }
  // Throws if the output would replace the model.
  void protect_model(const std::string& output) const;
  // 0 unless --threads was given.
  [[nodiscard]] int threads() const { return device_.threads; }

 private:
  DeviceOptions device_;
  std::string model_path_;
};

// Has the reader fill memory that the device copies at full speed. The device must outlive the reader's use.
void read_into_host_memory_of(Device& device, VideoReader& reader);

}  // namespace nvc::cli
