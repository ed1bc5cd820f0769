#include "io/video_files.h"

#include <algorithm>
#include <set>

#include "io/file_error.h"
#include "io/parse.h"

namespace nvc {
namespace {

bool has_video_extension(const std::string& path) {
  static const std::set<std::string> extensions{".3gp", ".avi", ".dv",   ".flv",  ".m2ts", ".m4v", ".mkv",
                                                ".mov", ".mp4", ".mpeg", ".mpg",  ".mts",  ".mxf", ".nut",
                                                ".ogv", ".ts",  ".vob",  ".webm", ".wmv",  ".y4m", ".yuv"};
  return extensions.contains(lowercase_extension(path));
}

}  // namespace

FolderListing list_folder(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  FolderListing listing;
  fs::path latest = folder;
  try {
    for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
      latest = entry->path();
      std::error_code broken_link;
      if (latest.filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (!entry->is_directory(broken_link) || entry->is_symlink()) {
        const bool is_video =
            has_video_extension(latest) && !entry->is_directory(broken_link) && !entry->is_other(broken_link);
        (is_video ? listing.videos : listing.others).push_back(latest);
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw errno_error(latest, "list it", error.code().value());
  }
  if (listing.videos.empty()) throw file_error(folder, "this folder holds no video files");
  std::ranges::sort(listing.videos);
  return listing;
}

ReaderOptions options_for_file(const std::string& path, ReaderOptions options) {
  if (has_video_extension(path) && lowercase_extension(path) != ".yuv") {
    options.raw_size.reset();
    options.raw_pixel_format.clear();
  }
  return options;
}

}  // namespace nvc
