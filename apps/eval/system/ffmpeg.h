// The user's FFmpeg program. It runs in a scratch folder on files that nvc has named, so no clip's name
// ever reaches it.
#pragma once

#include "apps/eval/system/process.h"
#include "codec/common/frame.h"

namespace nvc::eval {

using Words = std::vector<std::string>;

class Ffmpeg {
 public:
  // An empty `program` means the ffmpeg in PATH, which may be absent. A named one must work.
  Ffmpeg(const std::string& program, std::filesystem::path folder, Monitor monitor);

  // Why it cannot be used; empty if it can.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] std::string version() const;
  // Differs between builds.
  [[nodiscard]] const std::string& version_text() const { return version_text_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  // The whole command for these arguments, as it is recorded: the first word is always "ffmpeg".
  [[nodiscard]] static Words command(std::initializer_list<Words> arguments);
  [[nodiscard]] static Words raw_input(const FrameLayout& layout, Rational frame_rate,
                                       const std::string& file);
  // The time it took by its own clock, which leaves out loading the program.
  [[nodiscard]] static double seconds_in(const std::string& log);

  // Returns what it printed. On failure it throws FFmpeg's first error. `feed` writes its standard input.
  // `processors` is as for a Process.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  std::string run(Words command, const std::function<void(const Process&)>& feed = {},
                  int processors = 0) const;

 private:
  std::string program_;
  std::filesystem::path folder_;
  Monitor monitor_;
  std::string version_text_;
  std::string problem_;
};

// The rest of the line after the first `marker`; empty without one.
[[nodiscard]] std::string line_after(const std::string& text, std::string_view marker);

}  // namespace nvc::eval
