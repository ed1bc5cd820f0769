#include "io/input_file.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "io/file_error.h"
#include "io/pipe.h"

namespace nvc {
namespace {

constexpr std::size_t kBufferBytes = 4096;
constexpr int kCancelPollMilliseconds = 50;

int open_input(const std::string& path) {
  if (path != "-") return open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (isatty(STDIN_FILENO) != 0) throw file_error("standard input", "is a terminal; pipe a video into it");
  return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
}

bool becomes_readable(int descriptor, int milliseconds) {
  pollfd request{.fd = descriptor, .events = POLLIN};
  return poll(&request, 1, milliseconds) > 0;
}

}  // namespace

InputFile::InputFile(const std::string& path, const std::atomic<bool>* cancel, std::stop_token stop)
    : name_(input_name(path)), cancel_(cancel), stop_(std::move(stop)), descriptor_(open_input(path)) {
  if (descriptor_ < 0) throw errno_error(name_, "open");
  struct stat status {};
  if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) && lseek(descriptor_, 0, SEEK_CUR) == 0)
    size_ = status.st_size;
  widen_pipe(descriptor_);
}

InputFile::~InputFile() { close(descriptor_); }

std::size_t InputFile::read(std::span<std::uint8_t> bytes) {
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const std::size_t count = read_available(bytes.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

std::size_t InputFile::read_available(std::span<std::uint8_t> bytes) {
  std::size_t count = 0;
  if (consumed_ == buffer_.size() && bytes.size() >= kBufferBytes) {
    count = read_descriptor(bytes.data(), bytes.size());
  } else if (!bytes.empty() && !peek(1).empty()) {
    count = std::min(bytes.size(), buffer_.size() - consumed_);
    std::memcpy(bytes.data(), buffer_.data() + consumed_, count);
    consumed_ += count;
  }
  position_ += static_cast<std::int64_t>(count);
  return count;
}

std::string_view InputFile::peek(std::size_t count) {
  while (buffer_.size() - consumed_ < count) {
    buffer_.erase(0, consumed_);
    consumed_ = 0;
    char fresh[kBufferBytes];
    const std::size_t added = read_descriptor(fresh, sizeof fresh);
    if (added == 0) break;
    buffer_.append(fresh, added);
  }
  return std::string_view(buffer_).substr(consumed_, count);
}

bool InputFile::would_wait() const {
  return !size_ && consumed_ == buffer_.size() && !becomes_readable(descriptor_, 0);
}

bool InputFile::read_at(std::int64_t position, std::span<std::uint8_t> bytes) const {
  return pread(descriptor_, bytes.data(), bytes.size(), position) == std::ssize(bytes);
}

void InputFile::seek(std::int64_t position) {
  if (lseek(descriptor_, position, SEEK_SET) < 0) throw errno_error(name_, "seek");
  buffer_.clear();
  consumed_ = 0;
  position_ = position;
}

std::size_t InputFile::read_descriptor(void* bytes, std::size_t count) {
  for (;;) {
    if (!size_) {
      // Any thread may get the signal that cancels, so a blocked read cannot count on EINTR.
      if ((cancel_ != nullptr && *cancel_) || stop_.stop_requested()) return 0;
      if (!becomes_readable(descriptor_, kCancelPollMilliseconds)) continue;
    }
    const ssize_t result = ::read(descriptor_, bytes, count);
    if (result >= 0) return result;
    if (errno != EINTR && errno != EAGAIN) throw errno_error(name_, "read");
  }
}

}  // namespace nvc
