#include "apps/train/data/footage.h"

#include <fmt/core.h>

#include <filesystem>

#include "kernels/runtime/error.h"

namespace nvc::train {
namespace {

namespace fs = std::filesystem;

// Two whole mini-GOPs.
constexpr std::size_t kClipFrames = 65;

std::size_t stored_bytes(const FrameLayout& layout) {
  return FrameLayout{layout.width, layout.height}.bytes();
}

// Appends the file's clips, and returns their size.
std::size_t load_file(const Compute& compute, const std::string& path, std::size_t share,
                      const ReaderOptions& options, std::vector<Clip>& clips) {
  std::vector<Frame> frames;
  std::vector<std::string> sources;
  std::size_t bytes = 0;
  const auto end_clip = [&] {
    if (!frames.empty()) clips.emplace_back(make_clip(compute, frames)).sources = std::exchange(sources, {});
    frames.clear();
  };
  try {
    // Notices of conversions would come for every photo.
    VideoReader reader(path, {.cancel = options.cancel, .convert = kBasicFormat});
    sources = reader.files();
    while (std::optional<Frame> frame = reader.read()) {
      if (bytes + stored_bytes(frame->layout) > share) {
        options.on_notice(fmt::format("{}: memory has room for only {} of its frames", path,
                                      bytes / stored_bytes(frame->layout)));
        break;
      }
      bytes += stored_bytes(frame->layout);
      frames.push_back(*frame);
      if (frames.size() == kClipFrames) end_clip();
    }
  } catch (const Error& error) {
    options.on_notice(fmt::format("{} {}", bytes == 0 ? "skipping" : "using the start of", error.what()));
  }
  end_clip();
  return bytes;
}

}  // namespace

Tensor Clip::plane(int index) const {
  return frames
      .narrow(1, static_cast<std::int64_t>(layout.plane_offset(index)),
              static_cast<std::int64_t>(layout.plane_bytes(index)))
      .unflatten(1, {layout.plane_height(index), layout.plane_width(index)});
}

Clip Clip::excerpt(int side, int frame_count) const {
  Clip part{{std::min(layout.width, side), std::min(layout.height, side)}};
  part.frames = at::empty({std::min(length(), frame_count), static_cast<std::int64_t>(part.layout.bytes())},
                          frames.options());
  const auto margin = [](int whole, int kept, int index) {
    return plane_extent((whole - kept) / 2 / kChromaSubsampling * kChromaSubsampling, index);
  };
  for (int index = 0; index < kPlanes; ++index) {
    part.plane(index).copy_(
        plane(index)
            .narrow(0, 0, part.length())
            .narrow(1, margin(layout.height, part.layout.height, index), part.layout.plane_height(index))
            .narrow(2, margin(layout.width, part.layout.width, index), part.layout.plane_width(index)));
  }
  return part;
}

Clip make_clip(const Compute& compute, const std::vector<Frame>& frames) {
  const FrameLayout& layout = frames.front().layout;
  const auto samples = static_cast<std::int64_t>(stored_bytes(layout));
  // One copy for the clip: each copy waits for the device.
  const Tensor staged = at::empty({std::ssize(frames), samples}, at::kByte);
  for (int i = 0; i < std::ssize(frames); ++i) {
    if (layout.bit_depth == 8) {
      std::copy_n(frames[i].data(), samples, data_of<std::uint8_t>(staged[i]));
    } else {
      staged[i].copy_((at::from_blob(frames[i].data(), {samples}, at::kShort) / 4).round().clamp(0, 255));
    }
  }
  return {{layout.width, layout.height}, compute.empty(staged.sizes(), at::kByte).copy_(staged)};
}

std::vector<std::string> list_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code failure;
    const fs::file_status status = fs::status(path, failure);
    if (failure) throw Error(ErrorKind::kFailed, path + ": " + failure.message());
    if (!fs::is_directory(status)) {
      files.push_back(path);
      continue;
    }
    for (const auto& entry :
         fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
      const bool hidden = entry.path().filename().string().starts_with('.');
      if (entry.is_regular_file(failure) && !hidden && entry.path().extension() != ".nvm")
        files.push_back(entry.path());
    }
  }
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

std::vector<Clip> load_footage(const Compute& compute, const std::vector<std::string>& files,
                               std::size_t memory_bytes, const ReaderOptions& options) {
  // Small files go first, and leave what they do not need to the large ones.
  std::vector<std::pair<std::uintmax_t, std::string>> by_size;
  for (const std::string& file : files) {
    std::error_code ignored;
    by_size.emplace_back(fs::file_size(file, ignored), file);
  }
  std::sort(by_size.begin(), by_size.end());
  std::vector<Clip> clips;
  for (std::size_t i = 0; i < by_size.size() && (options.cancel == nullptr || !*options.cancel); ++i)
    memory_bytes -= load_file(compute, by_size[i].second, memory_bytes / (files.size() - i), options, clips);
  return clips;
}

}  // namespace nvc::train
