#include "codec/container/temporary_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "kernels/runtime/error.h"

namespace nvc {
namespace {

template <class Result>
Result checked(Result result) {
  if (result >= 0) return result;
  throw Error(ErrorKind::kFailed, "cannot use a temporary file (TMPDIR names the folder): " +
                                      std::generic_category().message(errno));
}

}  // namespace

TemporaryFile::TemporaryFile() {
  std::string path = std::filesystem::temp_directory_path() / "nvc-XXXXXX";
  descriptor_ = checked(mkostemp(path.data(), O_CLOEXEC));
  unlink(path.c_str());
}

TemporaryFile::~TemporaryFile() { close(descriptor_); }

void TemporaryFile::append(std::span<const std::uint8_t> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = checked(write(descriptor_, bytes.data(), bytes.size()));
    bytes = bytes.subspan(count);
    size_ += count;
  }
}

std::size_t TemporaryFile::read(std::int64_t offset, std::span<std::uint8_t> bytes) const {
  return checked(pread(descriptor_, bytes.data(), bytes.size(), offset));
}

}  // namespace nvc
