// Working files and their hashes.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace nvc::eval {

// A new folder in `parent` that goes when this does. Those left by killed processes go first.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent);
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int lock_ = -1;
};

// Unlike OutputFile it never waits for the disk, which would count towards a codec's time.
class ScratchFile {
 public:
  explicit ScratchFile(const std::filesystem::path& path);
  void write(std::span<const std::uint8_t> bytes);

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

void make_folder(const std::filesystem::path& path);
[[nodiscard]] std::string read_file(const std::filesystem::path& path);
// Replaces the file whole or not at all.
void write_file(const std::filesystem::path& path, std::string_view text);

// XXH3-128 in hexadecimal, as `xxh128sum` prints it.
[[nodiscard]] std::string hash_of_text(std::string_view text);
[[nodiscard]] std::string hash_file(const std::filesystem::path& path);

}  // namespace nvc::eval
