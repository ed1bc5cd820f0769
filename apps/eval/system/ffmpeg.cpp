#include "apps/eval/system/ffmpeg.h"

#include <fmt/core.h>

#include <cstdlib>

#include "apps/eval/metrics/metrics.h"
#include "apps/eval/system/files.h"
#include "apps/eval/system/text.h"
#include "io/pixel_format.h"

namespace nvc::eval {
namespace {

constexpr std::string_view kVersionMarker = "ffmpeg version ";

// FFmpeg, x265 and SVT-AV1 all tag their lines so. The first error gives the cause, the rest its effects.
std::string first_error(const std::string& log) {
  for (const std::string_view marker : {"[error]", "[fatal]"}) {
    const std::string line = line_after(log, marker);
    const std::size_t start = line.find_first_not_of(": ");
    if (start != std::string::npos) return ": " + printable(line.substr(start));
  }
  return {};
}

}  // namespace

std::string line_after(const std::string& text, std::string_view marker) {
  const std::size_t found = text.find(marker);
  if (found == std::string::npos) return {};
  const std::size_t start = found + marker.size();
  return text.substr(start, text.find_first_of("\r\n", start) - start);
}

Ffmpeg::Ffmpeg(const std::string& program, std::filesystem::path folder, Monitor monitor)
    : program_(program.empty() ? "ffmpeg" : program),
      folder_(std::move(folder)),
      monitor_(std::move(monitor)) {
  if (program_.find('/') != std::string::npos) program_ = std::filesystem::absolute(program_).string();
  try {
    version_text_ = run({"ffmpeg", "-version"});
    if (version().empty()) throw Error(ErrorKind::kFailed, "the program is not FFmpeg");
  } catch (const Error& error) {
    monitor_.throw_if_cancelled();
    if (!program.empty())
      throw Error(ErrorKind::kFailed, fmt::format("--ffmpeg {}: {}", program, error.what()));
    problem_ = fmt::format("{}; install FFmpeg or give --ffmpeg", error.what());
  }
}

std::string Ffmpeg::version() const {
  return printable(split(line_after(version_text_, kVersionMarker), " ")[0]);
}

Words Ffmpeg::command(std::initializer_list<Words> arguments) {
  Words words{"ffmpeg",    "-hide_banner", "-nostdin",   "-nostats",
              "-loglevel", "level+info",   "-benchmark", "-y"};
  for (const Words& group : arguments) words.insert(words.end(), group.begin(), group.end());
  return words;
}

// Raw frames carry no colour tags, so FFmpeg has no reason to convert them on the way in or out.
Words Ffmpeg::raw_input(const FrameLayout& layout, Rational frame_rate, const std::string& file) {
  return {"-f",
          "rawvideo",
          "-pixel_format",
          pixel_format_name(layout),
          "-video_size",
          fmt::format("{}x{}", layout.width, layout.height),
          "-framerate",
          fmt::format("{}/{}", frame_rate.num, frame_rate.den),
          "-i",
          file};
}

double Ffmpeg::seconds_in(const std::string& log) {
  const double seconds = std::strtod(line_after(log, " rtime=").c_str(), nullptr);
  return seconds > 0 ? seconds : kMissing;
}

std::string Ffmpeg::run(Words command, const std::function<void(const Process&)>& feed,
                        int processors) const {
  if (!problem_.empty()) throw Error(ErrorKind::kFailed, problem_);
  const std::filesystem::path log_path = folder_ / "ffmpeg.log";
  command[0] = program_;
  Process process(std::move(command), folder_, log_path, processors);
  if (feed) feed(process);
  const std::string failure = process.wait(
      monitor_, [](const std::string& how) { throw Error(ErrorKind::kFailed, "FFmpeg " + how); });
  std::string log = read_file(log_path);
  if (!failure.empty())
    throw Error(ErrorKind::kFailed, fmt::format("FFmpeg {}{}", failure, first_error(log)));
  return log;
}

}  // namespace nvc::eval
