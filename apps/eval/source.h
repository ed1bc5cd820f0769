// A clip decoded once into a raw file, from which every codec gets the same frames.
#pragma once

#include "apps/eval/dataset.h"
#include "apps/eval/results.h"

namespace nvc::eval {

constexpr const char* kSourceFile = "source.yuv";
// The same frames padded to an even size. It exists only if the clip's size is odd.
constexpr const char* kPaddedFile = "padded.yuv";
constexpr const char* kDecodedFile = "decoded.yuv";

struct Source {
  Clip clip;
  std::filesystem::path folder;
  CropWindow window;
  ColorDescription color;

  // Reads a raw file in the folder whose frames have the `stored` layout, and fits them to the clip's.
  [[nodiscard]] FrameStream open(const std::string& file, const FrameLayout& stored) const;
  [[nodiscard]] FrameStream open() const { return open(kSourceFile, clip.layout); }
  [[nodiscard]] Frame frame_at(const std::string& file, const FrameLayout& stored, std::int64_t index) const;
};

// Replaces the folder's previous clip.
[[nodiscard]] Source stage_source(const ClipRequest& request, const std::filesystem::path& folder,
                                  const Monitor& monitor);

[[nodiscard]] FrameLayout even_layout(const FrameLayout& layout);
// Cuts at the right and bottom, or repeats the last column and row. Rounds to the layout's depth, and leaves
// out planes that it lacks.
[[nodiscard]] Frame fit_frame(const Frame& original, const FrameLayout& layout);

}  // namespace nvc::eval
