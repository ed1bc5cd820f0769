#include "apps/eval/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "apps/eval/report/crop.h"
#include "apps/eval/system/files.h"
#include "apps/eval/system/text.h"
#include "io/frame_rate.h"
#include "io/input_file.h"

namespace nvc::eval {
namespace {

constexpr double kDefaultKeyintSeconds = 10;

std::optional<Frame> read_frame(InputFile& file, const FrameLayout& layout) {
  Frame frame = Frame::allocate(layout);
  const std::size_t size = file.read({frame.data(), layout.bytes()});
  if (size == 0) return std::nullopt;
  if (size < layout.bytes()) throw Error(ErrorKind::kFailed, "the decoded frames have the wrong size");
  return frame;
}

// The anchors have no alpha, so no codec gets it.
FrameLayout opaque(FrameLayout layout) {
  layout.alpha = false;
  return layout;
}

Frame at_depth(const Frame& frame, int bit_depth) {
  if (frame.layout.bit_depth == bit_depth) return frame;
  FrameLayout layout = frame.layout;
  layout.bit_depth = bit_depth;
  Frame result = Frame::allocate(layout);
  const int from = frame.layout.bit_depth;
  for (std::size_t i = 0; i < layout.bytes() / layout.sample_bytes(); ++i) {
    const std::int64_t sample =
        from > 8 ? static_cast<const std::uint16_t*>(frame.samples.get())[i] : frame.data()[i];
    const auto value =
        std::min<std::int64_t>(((sample << bit_depth) + (1 << (from - 1))) >> from, layout.max_value());
    if (bit_depth == 8) result.data()[i] = value;
    if (bit_depth > 8) static_cast<std::uint16_t*>(result.samples.get())[i] = value;
  }
  return result;
}

struct Extent {
  std::int64_t frames = 0;
  double seconds = 0;
};

Extent copy_frames(VideoReader& reader, const std::filesystem::path& folder, const Monitor& monitor) {
  const FrameLayout layout = opaque(reader.format().layout);
  const FrameLayout even = even_layout(layout);
  ScratchFile exact(folder / kSourceFile);
  std::optional<ScratchFile> padded;
  if (even != layout) padded.emplace(folder / kPaddedFile);
  const FrameCounter count = monitor.start_stage("reading", reader.expected_frames().value_or(0));
  std::int64_t frames = 0;
  std::int64_t last_time = 0;
  while (const std::optional<Frame> frame = reader.read()) {
    exact.write({frame->data(), layout.bytes()});
    if (padded) padded->write({fit_frame(*frame, even).data(), even.bytes()});
    last_time = frame->timestamp;
    count(++frames);
  }
  monitor.throw_if_cancelled();
  return {frames,
          static_cast<double>(last_time + reader.last_duration()) * reader.format().time_base.value()};
}

}  // namespace

FrameLayout even_layout(const FrameLayout& layout) {
  return {(layout.width + 1) & ~1, (layout.height + 1) & ~1, layout.bit_depth, layout.chroma};
}

Frame fit_frame(const Frame& original, const FrameLayout& layout) {
  Frame frame = at_depth(original, layout.bit_depth);
  if (frame.layout == layout) return frame;
  Frame fitted = Frame::allocate(layout);
  const std::size_t sample = layout.sample_bytes();
  for (int plane = 0; plane < layout.planes(); ++plane) {
    const std::size_t kept = std::min(layout.row_bytes(plane), frame.layout.row_bytes(plane));
    for (int y = 0; y < layout.plane_height(plane); ++y) {
      const int from = std::min(y, frame.layout.plane_height(plane) - 1);
      std::uint8_t* row = fitted.plane(plane) + y * layout.row_bytes(plane);
      std::memcpy(row, frame.plane(plane) + from * frame.layout.row_bytes(plane), kept);
      for (std::size_t x = kept; x < layout.row_bytes(plane); ++x) row[x] = row[x - sample];
    }
  }
  return fitted;
}

FrameStream Source::open(const std::string& file, const FrameLayout& stored) const {
  const auto input = std::make_shared<InputFile>((folder / file).string());
  const auto read = [input, stored, layout = clip.layout]() -> std::optional<Frame> {
    const std::optional<Frame> frame = read_frame(*input, stored);
    return frame ? std::optional(fit_frame(*frame, layout)) : std::nullopt;
  };
  return {file == kSourceFile ? "the source" : "the decoded stream", read};
}

Frame Source::frame_at(const std::string& file, const FrameLayout& stored, std::int64_t index) const {
  InputFile input((folder / file).string());
  input.seek(index * static_cast<std::int64_t>(stored.bytes()));
  const std::optional<Frame> frame = read_frame(input, stored);
  if (!frame) throw Error(ErrorKind::kFailed, fmt::format("there is no frame {}", index));
  return *frame;
}

Source stage_source(const ClipRequest& request, const std::filesystem::path& folder, const Monitor& monitor) {
  VideoReader reader(request.path, request.reader);
  const VideoFormat format = reader.format();
  if (format.layout.alpha)
    monitor.notice(request.path + ": leaving out its alpha, which the anchors cannot code");
  const Extent extent = copy_frames(reader, folder, monitor);
  Clip clip{.name = request.name,
            .dataset = request.dataset,
            .file = printable(std::filesystem::path(request.path).filename().string()),
            .layout = opaque(format.layout),
            .frame_rate = mean_frame_rate(extent.frames, extent.seconds, format.frame_rate),
            .frames = extent.frames,
            .keyint = request.keyint,
            .hash = hash_file(folder / kSourceFile)};
  if (clip.frames < request.reader.max_frames.value_or(0)) {
    monitor.notice(fmt::format("{}: has only {} of the {} frames asked for", request.path, clip.frames,
                               request.reader.max_frames.value_or(0)));
  }
  if (clip.keyint == 0) {
    clip.keyint =
        static_cast<int>(std::clamp(std::round(kDefaultKeyintSeconds * clip.frame_rate.value()), 1.0, 1e6));
  }
  Source source{.clip = clip, .folder = folder, .color = format.color};
  // Frames at even positions are the best-coded ones of a hierarchy, and would flatter it.
  const std::int64_t shown = std::min(clip.frames / 2 | 1, clip.frames - 1);
  source.window = choose_crop(source.frame_at(kSourceFile, clip.layout, shown), shown);
  return source;
}

}  // namespace nvc::eval
