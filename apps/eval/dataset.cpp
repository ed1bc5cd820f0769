#include "apps/eval/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "apps/eval/system/files.h"
#include "apps/eval/system/text.h"
#include "io/parse.h"
#include "kernels/runtime/error.h"

namespace nvc::eval {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr std::string_view kLooseFiles = "clips";

ClipRequest make_request(const fs::path& path, std::string_view dataset, const DatasetOptions& options) {
  return {printable(path == "-" ? "stdin" : path.stem().string()), printable(dataset), path.string(),
          options_for_file(path.string(), options.reader), options.keyint};
}

void add_folder(const fs::path& folder, const DatasetOptions& options, std::vector<ClipRequest>& clips) {
  const FolderListing listing = list_folder(folder);
  for (const fs::path& file : listing.videos) {
    clips.push_back(make_request(file, fs::canonical(file.parent_path()).filename().string(), options));
  }
}

int positive(const Json& sequence, const char* key) {
  const Json& value = sequence.at(key);
  const double number = value.is_number() ? value.get<double>() : 0;
  if (number < 1 || number > std::numeric_limits<int>::max() || number != std::floor(number)) {
    throw Error(
        ErrorKind::kFailed,
        fmt::format("\"{}\" must be a positive whole number without quotes, not {}", key, value.dump()));
  }
  return static_cast<int>(number);
}

ClipRequest described_clip(fs::path path, const std::string& dataset, const Json& sequence,
                           DatasetOptions options) {
  // Earlier DCVC releases leave the extension out, and call the intra period "gop".
  if (lowercase_extension(path.string()) != ".yuv" && !fs::is_regular_file(path)) path += ".yuv";
  const char* period = sequence.contains("gop") ? "gop" : "intra_period";
  if (options.keyint == 0 && sequence.contains(period)) {
    const bool one_keyframe = sequence[period].is_number() && sequence[period] <= 0;
    options.keyint = one_keyframe ? -1 : positive(sequence, period);
  }
  options.reader.raw_size = {positive(sequence, "width"), positive(sequence, "height")};
  if (sequence.contains("frames")) {
    const std::int64_t frames = positive(sequence, "frames");
    options.reader.max_frames = std::min(frames, options.reader.max_frames.value_or(frames));
  }
  return make_request(path, dataset, options);
}

void add_description(const fs::path& file, const DatasetOptions& options, std::vector<ClipRequest>& clips) {
  const Json description = Json::parse(read_file(file));
  const fs::path root = options.root.empty() ? fs::path(description.value("root_path", ".")) : options.root;
  const std::size_t earlier = clips.size();
  for (const auto& [dataset, test_class] : description.at("test_classes").items()) {
    const Json enabled = test_class.value("test", Json(1));
    if (enabled.is_boolean() ? !enabled.get<bool>() : enabled.get<double>() == 0) continue;
    const std::string type = test_class.value("src_type", "yuv420");
    if (type != "yuv420") {
      throw Error(ErrorKind::kFailed,
                  fmt::format("{} has src_type \"{}\"; only yuv420 can be used", dataset, type));
    }
    fs::path folder = root / test_class.value("base_path", "");
    if (options.root.empty() && fs::exists(file.parent_path() / folder)) {
      folder = file.parent_path() / folder;
    }
    if (!fs::is_directory(folder)) {
      throw Error(ErrorKind::kFailed,
                  fmt::format("there is no folder {}; give --dataset-root", folder.string()));
    }
    for (const auto& [name, sequence] : test_class.at("sequences").items()) {
      clips.push_back(described_clip(folder / name, dataset, sequence, options));
    }
  }
  if (clips.size() == earlier) throw Error(ErrorKind::kFailed, "it enables no sequences");
}

void make_names_unique(std::vector<ClipRequest>& clips) {
  std::map<std::string, int> uses;
  for (const ClipRequest& clip : clips) ++uses[clip.name];
  std::set<std::string> taken;
  for (ClipRequest& clip : clips) {
    if (uses[clip.name] > 1 && clip.dataset != kLooseFiles) clip.name = clip.dataset + "/" + clip.name;
    const std::string wanted = clip.name;
    for (int copy = 2; !taken.insert(clip.name).second; ++copy)
      clip.name = fmt::format("{} ({})", wanted, copy);
  }
}

}  // namespace

std::vector<ClipRequest> list_clips(const std::vector<std::string>& inputs, const DatasetOptions& options) {
  std::vector<ClipRequest> clips;
  for (const std::string& input : inputs) {
    try {
      if (fs::is_directory(input)) {
        add_folder(input, options, clips);
      } else if (lowercase_extension(input) == ".json") {
        add_description(input, options, clips);
      } else {
        clips.push_back(make_request(input, kLooseFiles, options));
      }
    } catch (const Json::exception& error) {
      const std::string cause = error.what();
      throw Error(ErrorKind::kFailed, fmt::format("{}: not a DCVC dataset description: {}", input,
                                                  cause.substr(cause.find(' ') + 1)));
    } catch (const fs::filesystem_error& error) {
      throw Error(ErrorKind::kFailed, fmt::format("{}: {}", input, error.code().message()));
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(input)) throw;
      throw Error(error.kind(), fmt::format("{}: {}", input, error.what()));
    }
  }
  make_names_unique(clips);
  return clips;
}

}  // namespace nvc::eval
