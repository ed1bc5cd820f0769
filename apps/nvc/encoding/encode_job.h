// Encodes one input into one stream, in as many passes as its target takes.
#pragma once

#include <memory>
#include <optional>

#include "apps/common/task_queue.h"
#include "apps/nvc/encoding/psnr_meter.h"
#include "apps/nvc/encoding/psnr_target.h"
#include "apps/nvc/encoding/resumption.h"
#include "io/video_writer.h"

namespace nvc::cli {

struct EncodeSettings {
  ReaderOptions reader;
  EncoderOptions encoder;
  std::optional<double> target_psnr;  // in dB
  std::int64_t target_bytes = 0;
  int keyframe_every = 0;
  bool embed_model = false;
  bool overwrite = false;
  std::string recon_path;
  std::vector<std::string> given;  // the options that decide the stream's bytes, like "--quality=60"
};

struct LoadedEngine {
  explicit LoadedEngine(const EngineArguments& arguments);

  std::vector<std::uint8_t> own_model_file;  // empty for the built-in model
  Engine engine;
};

// What a job does differently as one of many. It then writes a whole stream or none.
struct BatchPlace {
  std::string label;  // like "[3/100] "
  Progress::Outlook outlook;
  std::function<void(OutputFile&, bool is_damaged)> before_commit;
};

class EncodeJob {
 public:
  // Opens the input and the outputs.
  EncodeJob(const EncodeSettings& settings, std::string input, std::string output,
            const BatchPlace* batch = nullptr);

  // Prints the summary. A damaged input throws ErrorKind::kDamaged, after its usable frames have been kept.
  void run(const LoadedEngine& loaded);

 private:
  void reopen_input();
  void start_stream(const ByteSink& sink);
  void sample();
  void run_first_pass();
  void prepare_resumption();
  void run_pass(bool is_first_pass);
  void code_frames(Encoder& encoder, std::int64_t first, TaskQueue* measuring);
  bool needs_another_try();
  [[noreturn]] void keep_coded_frames(const Error& failure);
  [[nodiscard]] bool may_be_shorter() const { return batch_ == nullptr && settings_.target_bytes == 0; }
  [[nodiscard]] std::string resuming_hint() const;
  [[nodiscard]] std::string quality_text() const;
  void report(double seconds, bool is_shorter) const;
  [[nodiscard]] Progress make_progress(const std::string& verb) const;

  const EncodeSettings& settings_;
  std::string input_;
  std::string output_;
  const BatchPlace* batch_;
  EncoderOptions options_;
  std::unique_ptr<VideoReader> reader_;
  std::optional<OutputFile> file_;
  std::unique_ptr<VideoWriter> recon_;
  const Engine* engine_ = nullptr;
  std::span<const std::uint8_t> embedded_model_;
  std::optional<PsnrTarget> psnr_target_;
  std::optional<Resumption> resumption_;
  int tries_ = 1;

  // Of the latest pass.
  std::optional<StreamWriter> writer_;
  PsnrMeter meter_;
  std::int64_t video_bytes_ = 0;  // of the packets alone
  std::int64_t coded_frames_ = 0;
  double quality_sum_ = 0;             // over those
  std::optional<std::string> damage_;  // in the input; it ends the input, not the encode
};

}  // namespace nvc::cli
