// The videos in a folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/video_reader.h"

namespace nvc {

struct FolderListing {
  std::vector<std::filesystem::path> videos;  // in order of name
  std::vector<std::filesystem::path> others;  // links to folders among them
};

// Goes by the files' extensions, through all folders below. Hidden names are passed over.
[[nodiscard]] FolderListing list_folder(const std::filesystem::path& folder);

// The options for one file among several: those for raw YUV are dropped for another video format.
[[nodiscard]] ReaderOptions options_for_file(const std::string& path, ReaderOptions options);

}  // namespace nvc
