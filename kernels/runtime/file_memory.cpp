#include "kernels/runtime/file_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace nvc {

std::optional<Buffer> allocate_in_file(std::size_t bytes) {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "nvc-XXXXXX";
  const int file = error ? -1 : mkostemp(name.data(), O_CLOEXEC);
  if (file < 0) return std::nullopt;
  unlink(name.c_str());
  // Without its blocks, a write to the mapping could raise SIGBUS on a full disk.
  void* const memory = posix_fallocate(file, 0, static_cast<off_t>(bytes)) == 0
                           ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                           : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return std::nullopt;
  return Buffer(std::shared_ptr<void>(memory, [bytes](void* start) { munmap(start, bytes); }), bytes);
}

}  // namespace nvc
