// Everything that the program prints. Standard output carries only data; the rest goes to standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace nvc::cli {

// Every command has --quiet, which sets this and leaves only errors.
void set_quiet(bool quiet);
// One line each, safe from any thread. Control characters in them are shown as '?'.
void notice(const std::string& line);
void report_error(const std::string& line);
// To standard output, as it is. Throws if it cannot be written.
void print(std::string_view text);

// "1 frame", "2 frames".
[[nodiscard]] std::string count_of(std::int64_t count, std::string_view noun);
// Sixteen hexadecimal digits.
[[nodiscard]] std::string hash_text(std::uint64_t hash);
// 0 for no time.
[[nodiscard]] double kilobits_per_second(std::int64_t bytes, double seconds);

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Redrawn in place on a terminal, and an occasional plain line in a log.
class Progress {
 public:
  // Takes the share of the frames that is done, and gives the seconds left of a larger job.
  using Outlook = std::function<double(double share)>;

  // `verb` is like "encoding".
  Progress(std::string verb, std::optional<std::int64_t> total_frames, Outlook outlook = {});
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // These were done earlier, and do not count towards the speed.
  void start_at(std::int64_t frames) { first_frame_ = frames; }
  // Cheap enough to call for every frame. A rate of 0 is not shown.
  void update(std::int64_t frames, double kilobit_rate = 0);
  [[nodiscard]] double seconds() const { return clock_.seconds(); }

 private:
  std::string verb_;
  std::optional<std::int64_t> total_frames_;
  Outlook outlook_;
  std::int64_t first_frame_ = 0;
  Stopwatch clock_;
  double interval_;
  double shown_at_ = 0;
};

}  // namespace nvc::cli
