#include "apps/common/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "io/output_file.h"
#include "io/printable.h"

namespace nvc::cli {
namespace {

constexpr double kRedrawSeconds = 0.2;
constexpr double kLogSeconds = 10;

enum class Line { kError, kNotice, kRedrawn };

std::mutex console_mutex;
bool silenced = false;
bool line_is_open = false;

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

void show(std::string text, Line kind) {
  text = printable(text);
  const std::lock_guard lock(console_mutex);
  if (silenced && kind != Line::kError) return;
  if (line_is_open) text.insert(0, "\r\x1B[K");
  line_is_open = kind == Line::kRedrawn;
  if (!line_is_open) text += '\n';
  std::fputs(text.c_str(), stderr);
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void set_quiet(bool quiet) {
  const std::lock_guard lock(console_mutex);
  silenced = quiet;
}

void notice(const std::string& line) { show("nvc: " + line, Line::kNotice); }

void report_error(const std::string& line) { show("nvc: error: " + line, Line::kError); }

void print(std::string_view text) {
  OutputFile output("-", {.text = true});
  output.write(text);
  output.commit();
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string hash_text(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

double kilobits_per_second(std::int64_t bytes, double seconds) {
  return seconds > 0 ? static_cast<double>(bytes) * 8 / 1000 / seconds : 0;
}

Progress::Progress(std::string verb, std::optional<std::int64_t> total_frames, Outlook outlook)
    : verb_(std::move(verb)),
      total_frames_(total_frames),
      outlook_(std::move(outlook)),
      interval_(on_terminal() ? kRedrawSeconds : kLogSeconds) {}

Progress::~Progress() {
  if (shown_at_ > 0 && on_terminal()) show("", Line::kRedrawn);
}

void Progress::update(std::int64_t frames, double kilobit_rate) {
  const double now = seconds();
  if (frames <= first_frame_ || now - shown_at_ < interval_) return;
  shown_at_ = now;
  const double fps = static_cast<double>(frames - first_frame_) / now;
  const bool bounded = total_frames_ && frames <= *total_frames_;
  std::string line = fmt::format("{}: frame {}", verb_, frames);
  if (bounded) line += fmt::format(" of {}", *total_frames_);
  line += fmt::format(", {:.1f} fps", fps);
  if (kilobit_rate > 0) line += fmt::format(", {:.1f} kb/s", kilobit_rate);
  if (bounded)
    line += fmt::format(", {} left", clock_text(static_cast<double>(*total_frames_ - frames) / fps));
  if (bounded && outlook_) {
    const double share = static_cast<double>(frames) / static_cast<double>(*total_frames_);
    line += fmt::format(", {} for all files", clock_text(outlook_(share)));
  }
  show(line, on_terminal() ? Line::kRedrawn : Line::kNotice);
}

}  // namespace nvc::cli
