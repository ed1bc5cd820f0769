#include "io/part_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "io/file_error.h"

namespace nvc {

PartFile::PartFile(OutputFile& output, const std::string& key)
    : output_(output),
      path_(std::filesystem::path(output.target()).replace_filename(".nvc-" + key + ".part")) {
  is_left_over_ = lock(path_, 0);
  if (!is_left_over_ && errno == EWOULDBLOCK) throw file_error(output.name(), "another nvc is writing it");
}

PartFile::~PartFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

// Others can guess the name, so only a file of the user's own counts. The earlier lock stays open for the
// caller to close.
bool PartFile::lock(const std::string& path, int flags) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, 0666);
  if (descriptor < 0) return false;
  struct stat held {};
  struct stat named {};
  errno = 0;
  const bool is_locked = fstat(descriptor, &held) == 0 && S_ISREG(held.st_mode) && held.st_uid == geteuid() &&
                         flock(descriptor, LOCK_EX | LOCK_NB) == 0 && stat(path.c_str(), &named) == 0 &&
                         named.st_ino == held.st_ino;
  if (is_locked) {
    descriptor_ = descriptor;
  } else {
    const int cause = errno;
    close(descriptor);
    errno = cause;
  }
  return is_locked;
}

void PartFile::take_name() {
  if (std::exchange(has_tried_, true)) return;
  const int older = descriptor_;
  if (!lock(output_.temporary(), 0)) return;
  const int own = std::exchange(descriptor_, older);
  has_name_ = is_left_over_ || lock(path_, O_CREAT | O_EXCL);
  if (has_name_) output_.keep_temporary_as(path_);
  if (const int replaced = std::exchange(descriptor_, own); replaced >= 0) close(replaced);
}

void PartFile::remove() const {
  if (has_name_) unlink(path_.c_str());
}

}  // namespace nvc
