// Y4M and raw YUV: uncompressed frames of one size, with or without a line of text before each.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "io/file_error.h"
#include "io/libav.h"
#include "io/parse.h"
#include "io/pixel_format.h"
#include "io/y4m_header.h"
#include "kernels/runtime/limits.h"
#include "kernels/runtime/thread_pool.h"

namespace nvc {
namespace {

static_assert(std::endian::native == std::endian::little, "deep samples are read and written in place");

constexpr std::size_t kMaxLineBytes = 4096;
// One thread copies about a thousand 1080p frames a second out of the page cache, and a GPU takes more.
constexpr int kMostReadThreads = 6;
constexpr std::size_t kReadPieceBytes = 256 << 10;

// Nothing if the input ends or the line is too long.
std::optional<std::string> read_line(InputFile& file) {
  std::string line;
  for (std::uint8_t byte = 0; line.size() < kMaxLineBytes && file.read({&byte, 1}) == 1;) {
    if (byte == '\n') return line;
    line += static_cast<char>(byte);
  }
  return std::nullopt;
}

// Returns whether any sample was out of range.
bool clamp_to_depth(const Frame& frame) {
  if (frame.layout.bit_depth % 8 == 0) return false;
  const auto peak = static_cast<std::uint16_t>(frame.layout.max_value());
  const std::span samples(static_cast<std::uint16_t*>(frame.samples.get()), frame.layout.bytes() / 2);
  std::uint16_t all_bits = 0;
  for (const std::uint16_t sample : samples) all_bits |= sample;
  if (all_bits <= peak) return false;
  for (std::uint16_t& sample : samples) sample = std::min(sample, peak);
  return true;
}

enum class Framing { kNone, kY4m };

class RawSource final : public FrameSource {
 public:
  RawSource(std::unique_ptr<InputFile> file, Framing framing, const VideoFormat& format,
            const std::string& pixel_format, const ReaderOptions& options)
      : file_(std::move(file)),
        framing_(framing),
        format_(format),
        on_notice_(options.on_notice),
        is_lossless_(options.lossless) {
    format_.time_base = {format.frame_rate.den, format.frame_rate.num};
    const std::optional<FrameLayout> stored = planar_layout(pixel_format, format.layout);
    if (stored && wanted_layout(*stored, options) == *stored) {
      format_.layout = *stored;
      format_ = converted_format(format_, *stored);
    } else {
      converter_ = make_raw_converter(file_->name(), pixel_format, format_, options);
    }
    const std::size_t stride = stored_bytes() + (framing == Framing::kY4m ? kY4mFrameMark.size() + 1 : 0);
    if (const auto size = file_->size()) expected_frames_ = (*size - file_->position()) / stride;
    if (file_->size() && stored_bytes() >= 4 * kReadPieceBytes)
      readers_.emplace(
          std::min(options.threads > 0 ? options.threads : usable_processors(), kMostReadThreads));
  }

  [[nodiscard]] const VideoFormat& format() const override { return format_; }
  [[nodiscard]] std::optional<std::int64_t> expected_frames() const override { return expected_frames_; }
  [[nodiscard]] std::int64_t last_duration() const override { return 1; }

  bool read(Frame& frame) override {
    if (damage() || (framing_ == Framing::kY4m && !read_frame_mark())) return false;
    if (!read_samples(converter_.convert ? converter_.input : std::span(frame.data(), frame.layout.bytes())))
      return false;
    if (converter_.convert) converter_.convert(frame);
    if (clamp_to_depth(frame) && !std::exchange(clamped_, true)) report_excess();
    frame.timestamp = frames_++;
    return true;
  }

  std::optional<std::int64_t> skip() override {
    if (damage() || (framing_ == Framing::kY4m && !read_frame_mark())) return std::nullopt;
    const std::int64_t end = file_->position() + static_cast<std::int64_t>(stored_bytes());
    if (file_->size() >= end) {
      file_->seek(end);
    } else if (skipped_.resize(stored_bytes()); !read_samples(skipped_)) {
      return std::nullopt;
    }
    return frames_++;
  }

  std::optional<std::int64_t> next_time() override { return frames_; }

 private:
  void report_excess() const {
    const std::string text =
        fmt::format("samples above {} {}; is this really {}-bit video?", format_.layout.max_value(),
                    is_lossless_ ? "cannot be kept by --lossless" : "are clamped", format_.layout.bit_depth);
    if (is_lossless_) throw file_error(file_->name(), text);
    on_notice_(file_->name() + ": " + text);
  }

  [[nodiscard]] std::size_t stored_bytes() const {
    return converter_.convert ? converter_.input.size() : format_.layout.bytes();
  }

  bool read_frame_mark() {
    if (file_->peek(1).empty()) return false;
    const auto line = read_line(*file_);
    if (line && line->starts_with(kY4mFrameMark)) return true;
    note_damage(frames_, fmt::format("frame {} does not start with a FRAME line", frames_));
    return false;
  }

  // After any failure it has consumed nothing, and a plain read finds the cause.
  bool read_in_pieces(ThreadPool& threads, std::span<std::uint8_t> samples) {
    const std::int64_t start = file_->position();
    std::atomic<bool> is_whole = true;
    threads.for_each(static_cast<int>(ceil_div(samples.size(), kReadPieceBytes)), [&](int piece) {
      const std::size_t offset = piece * kReadPieceBytes;
      if (!file_->read_at(start + static_cast<std::int64_t>(offset),
                          samples.subspan(offset, std::min(kReadPieceBytes, samples.size() - offset))))
        is_whole = false;
    });
    if (is_whole) file_->seek(start + std::ssize(samples));
    return is_whole;
  }

  bool read_samples(std::span<std::uint8_t> samples) {
    if (readers_ && read_in_pieces(*readers_, samples)) return true;
    const std::size_t count = file_->read(samples);
    if (count == samples.size()) return true;
    if (framing_ == Framing::kY4m) {
      note_damage(frames_,
                  fmt::format("cut short: frame {} has {} of its {} bytes", frames_, count, samples.size()));
    } else if (count > 0) {
      note_damage(frames_, fmt::format("{} spare bytes follow {} whole frames; check --size and --pix-fmt",
                                       count, frames_));
    }
    return false;
  }

  std::unique_ptr<InputFile> file_;
  Framing framing_;
  VideoFormat format_;
  NoticeSink on_notice_;
  bool is_lossless_;
  RawConverter converter_;
  std::optional<ThreadPool> readers_;
  std::vector<std::uint8_t> skipped_;
  std::optional<std::int64_t> expected_frames_;
  std::int64_t frames_ = 0;
  bool clamped_ = false;
};

}  // namespace

std::unique_ptr<FrameSource> open_y4m_source(std::unique_ptr<InputFile> file, const ReaderOptions& options) {
  const auto line = read_line(*file);
  if (!line) throw file_error(file->name(), "the Y4M header is cut short or too long");
  const Y4mHeader header = parse_y4m_header(file->name(), *line);
  if (!header.has_frame_rate && !options.frame_rate)
    options.on_notice(file->name() + ": has no frame rate; taking 25 fps (--fps sets it)");
  return std::make_unique<RawSource>(std::move(file), Framing::kY4m, header.format, header.pixel_format,
                                     options);
}

std::unique_ptr<FrameSource> open_raw_source(std::unique_ptr<InputFile> file, const ReaderOptions& options) {
  const ReaderOptions guess = parse_raw_name(file->name());
  const auto size = options.raw_size ? options.raw_size : guess.raw_size;
  if (!size) throw file_error(file->name(), "raw YUV needs --size WxH", ErrorKind::kUsage);
  check_picture_size(file->name(), size->width, size->height);
  VideoFormat format{.layout = {size->width, size->height}};
  format.frame_rate = options.frame_rate.value_or(guess.frame_rate.value_or(format.frame_rate));
  const std::string& pixel_format =
      options.raw_pixel_format.empty() ? guess.raw_pixel_format : options.raw_pixel_format;
  if (!options.raw_size || !options.frame_rate || options.raw_pixel_format.empty()) {
    options.on_notice(
        fmt::format("{}: reading as {}x{} {} at {:.5g} fps (--size, --pix-fmt and --fps set these)",
                    file->name(), size->width, size->height, pixel_format, format.frame_rate.value()));
  }
  return std::make_unique<RawSource>(std::move(file), Framing::kNone, format, pixel_format, options);
}

}  // namespace nvc
