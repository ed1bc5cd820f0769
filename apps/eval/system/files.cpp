#include "apps/eval/system/files.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include <cerrno>
#include <vector>

#include "io/input_file.h"
#include "io/output_file.h"
#include "kernels/runtime/error.h"

namespace nvc::eval {
namespace {

namespace fs = std::filesystem;

// Hidden, so that a search for clips passes over it.
constexpr std::string_view kScratchPrefix = ".nvc-scratch-";
// Made only once its folder is locked, so that a folder being set up is never taken for abandoned.
constexpr std::string_view kInUseMarker = "in-use";

[[noreturn]] void fail(const fs::path& path, std::string_view action, int code = errno) {
  throw Error(ErrorKind::kFailed,
              fmt::format("{}: cannot {}: {}", path.string(), action, std::generic_category().message(code)));
}

int open_folder(const fs::path& path) {
  return ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void remove_abandoned_folders(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(parent, ignored)) {
    if (!folder.filename().string().starts_with(kScratchPrefix)) continue;
    if (!fs::exists(folder / kInUseMarker, ignored)) continue;
    const int lock = open_folder(folder);
    if (lock < 0) continue;
    if (::flock(lock, LOCK_EX | LOCK_NB) == 0) fs::remove_all(folder, ignored);
    ::close(lock);
  }
}

template <class Sink>
void read_in_blocks(const fs::path& path, const Sink& sink) {
  InputFile file(path.string());
  std::vector<std::uint8_t> block(1 << 18);
  while (const std::size_t size = file.read(block)) sink(std::span(block).first(size));
}

std::string hexadecimal(XXH128_hash_t hash) { return fmt::format("{:016x}{:016x}", hash.high64, hash.low64); }

}  // namespace

ScratchFolder::ScratchFolder(const fs::path& parent) {
  remove_abandoned_folders(parent);
  std::string name = (fs::absolute(parent) / kScratchPrefix).string() + "XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) fail(parent, "make a folder in it");
  path_ = name;
  lock_ = open_folder(path_);
  if (::flock(lock_, LOCK_EX) == 0) const ScratchFile marker(path_ / kInUseMarker);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  ::close(lock_);
}

ScratchFile::ScratchFile(const fs::path& path)
    : path_(path), file_(std::fopen(path.c_str(), "wbe"), std::fclose) {
  if (!file_) fail(path_, "create it");
}

void ScratchFile::write(std::span<const std::uint8_t> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() ||
      std::fflush(file_.get()) != 0) {
    fail(path_, "write");
  }
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail(path, "make this folder", error.value());
}

std::string read_file(const fs::path& path) {
  std::string text;
  read_in_blocks(path, [&](std::span<const std::uint8_t> block) { text.append(block.begin(), block.end()); });
  return text;
}

void write_file(const fs::path& path, std::string_view text) {
  OutputFile file(path.string(), {.overwrite = true, .text = true});
  file.write(text);
  file.commit();
}

std::string hash_of_text(std::string_view text) {
  return hexadecimal(XXH3_128bits(text.data(), text.size()));
}

std::string hash_file(const fs::path& path) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  read_in_blocks(path, [&](std::span<const std::uint8_t> block) {
    XXH3_128bits_update(&state, block.data(), block.size());
  });
  return hexadecimal(XXH3_128bits_digest(&state));
}

}  // namespace nvc::eval
