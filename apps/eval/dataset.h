// Turns files, folders and DCVC's dataset descriptions into a list of clips.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/video_files.h"

namespace nvc::eval {

struct ClipRequest {
  std::string name;     // printable, and unique in its list
  std::string dataset;  // printable; the folder or test class
  std::string path;
  ReaderOptions reader;
  int keyint = 0;  // as in EncoderOptions
};

struct DatasetOptions {
  // What these set wins over what a file's name or a description says.
  ReaderOptions reader;
  int keyint = 0;
  // Replaces a description's root_path.
  std::filesystem::path root;
};

[[nodiscard]] std::vector<ClipRequest> list_clips(const std::vector<std::string>& inputs,
                                                  const DatasetOptions& options);

}  // namespace nvc::eval
