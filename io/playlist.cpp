// Finds a playlist's files in its text: libav opens each only when it gets there, and tells nobody of an
// ffconcat list's.
#include <filesystem>
#include <fstream>
#include <string_view>

#include "io/frame_source.h"

namespace nvc {
namespace {

namespace fs = std::filesystem;

// The word after "file", in which quotes and backslashes work as in a shell.
std::string ffconcat_file(std::string_view line) {
  constexpr const char* kBlanks = " \t\r";
  const std::size_t keyword = line.find_first_not_of(kBlanks);
  if (keyword == std::string::npos || !line.substr(keyword).starts_with("file")) return {};
  std::string name;
  bool quoted = false;
  for (std::size_t at = line.find_first_not_of(kBlanks, keyword + 4); at < line.size(); ++at) {
    if (!quoted && line.find_first_of(kBlanks, at) == at) break;
    if (line[at] == '\'') {
      quoted = !quoted;
    } else {
      name += line[!quoted && line[at] == '\\' && at + 1 < line.size() ? ++at : at];
    }
  }
  return name;
}

// The line itself, or a tag's URI.
std::string hls_file(const std::string& line) {
  if (!line.starts_with('#')) return line.substr(0, line.find_last_not_of(" \t\r") + 1);
  const std::size_t key = line.find("URI=\"");
  return key == std::string::npos ? "" : line.substr(key + 5, line.find('"', key + 5) - key - 5);
}

}  // namespace

void add_listed_files(const std::string& path, std::set<std::string>& files) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return;
  std::ifstream list(path);
  std::string line(8, '\0');
  list.read(line.data(), std::ssize(line));
  const bool is_hls = line.starts_with("#EXTM3U");
  if (!is_hls && line != "ffconcat") return;
  while (std::getline(list, line)) {
    const fs::path named = fs::path(path).parent_path() / (is_hls ? hls_file(line) : ffconcat_file(line));
    // One name for each folder ends the walk through lists that name each other.
    const std::string file = fs::weakly_canonical(named.parent_path() / ".", ignored) / named.filename();
    if (named.has_filename() && files.insert(file).second) add_listed_files(file, files);
  }
}

}  // namespace nvc
