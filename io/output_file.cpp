#include "io/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "io/file_error.h"
#include "io/pipe.h"

namespace nvc {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kWritebackBytes = std::size_t{64} << 20;
constexpr std::int64_t kReserveBytes = 64 << 10;

// Lock-free, for signal handlers.
std::array<std::atomic<const char*>, 256> open_temporaries;

void replace_registered(const char* old_path, const char* new_path) {
  for (auto& slot : open_temporaries) {
    const char* expected = old_path;
    if (slot.compare_exchange_strong(expected, new_path)) return;
  }
}

bool is_standard_output(const std::string& path) { return path == "-" || path == "/dev/stdout"; }

std::optional<struct stat> status_of(const std::string& path, int standard_descriptor) {
  struct stat status {};
  if ((path == "-" ? fstat(standard_descriptor, &status) : stat(path.c_str(), &status)) != 0)
    return std::nullopt;
  return status;
}

// Devices such as /dev/null and sockets may serve twice.
bool same_file(const std::optional<struct stat>& a, const std::optional<struct stat>& b) {
  return a && b && a->st_dev == b->st_dev && a->st_ino == b->st_ino && !S_ISCHR(a->st_mode) &&
         !S_ISSOCK(a->st_mode);
}

// Follows links, so that a link to the output stays a link.
fs::path resolved(const std::string& path) {
  std::error_code error;
  const fs::path result = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : result;
}

}  // namespace

OutputFile::OutputFile(const std::string& path, const OutputOptions& options)
    : name_(is_standard_output(path) ? "standard output" : path), overwrite_(options.overwrite) {
  struct stat status {};
  if (is_standard_output(path)) {
    descriptor_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  } else if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) throw errno_error(name_, "create");
    open_temporary(path);
  } else if (!S_ISREG(status.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  } else {
    if (!overwrite_) throw file_error(name_, "already exists; add -y to overwrite it");
    open_temporary(path);
    fchmod(descriptor_, status.st_mode & 0777);
  }
  if (descriptor_ < 0) throw errno_error(name_, "open");
  if (!options.text && isatty(descriptor_) != 0) {
    discard();
    throw file_error(name_, "is a terminal; redirect it or name a file", ErrorKind::kUsage);
  }
  widen_pipe(descriptor_);
}

OutputFile::~OutputFile() { discard(); }

void OutputFile::open_temporary(const std::string& path) {
  static std::atomic<int> serial;
  target_ = resolved(path);
  if (!fs::path(target_).has_filename()) throw errno_error(name_, "create", EISDIR);
  do {
    temporary_ = fs::path(target_).replace_filename(fmt::format(".nvc-{}-{}.part", getpid(), serial++));
    descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) throw errno_error(name_, "create");
  replace_registered(nullptr, temporary_.c_str());
}

void OutputFile::write(std::span<const std::uint8_t> bytes) {
  unsynced_bytes_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(written);
      position_ += written;
      size_ = std::max(size_, position_);
    } else if (errno == EAGAIN) {
      pollfd request{.fd = descriptor_, .events = POLLOUT};
      poll(&request, 1, -1);
    } else if (errno == EPIPE) {
      throw ClosedPipe();
    } else if (errno != EINTR) {
      throw errno_error(name_, "write");
    }
  }
  if (seekable() && unsynced_bytes_ >= kWritebackBytes) start_writeback();
}

void OutputFile::write(std::string_view text) {
  write({reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
}

// Lets the disk work while frames are coded, instead of all at once in commit().
void OutputFile::start_writeback() {
#ifdef SYNC_FILE_RANGE_WRITE
  sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
  unsynced_bytes_ = 0;
}

void OutputFile::seek(std::int64_t position) {
  if (lseek(descriptor_, position, SEEK_SET) < 0) throw errno_error(name_, "seek");
  position_ = position;
}

void OutputFile::reserve(std::int64_t bytes) {
  if (!seekable() || bytes <= reserved_) return;
  bytes = (bytes + kReserveBytes - 1) / kReserveBytes * kReserveBytes;
  const std::int64_t from = std::max(reserved_, size_);
  const int code = bytes > from ? posix_fallocate(descriptor_, from, bytes - from) : 0;
  // Some file systems cannot reserve.
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) throw errno_error(name_, "write", code);
  reserved_ = bytes;
}

void OutputFile::read_at(std::int64_t position, std::span<std::uint8_t> bytes) const {
  if (pread(descriptor_, bytes.data(), bytes.size(), position) != std::ssize(bytes))
    throw errno_error(name_, "read");
}

void OutputFile::replace_start(std::size_t bytes, std::string_view text) {
  const auto kept_from = static_cast<std::int64_t>(bytes);
  const std::int64_t growth = std::ssize(text) - kept_from;
  reserve(size_ + growth);
  std::vector<std::uint8_t> block;
  for (std::int64_t end = size_; growth > 0 && end > kept_from;) {
    block.resize(std::min<std::int64_t>(end - kept_from, 1 << 20));
    end -= std::ssize(block);
    read_at(end, block);
    seek(end + growth);
    write(block);
  }
  seek(0);
  write(text);
  seek(size_);
}

// Only commit() cuts the file, since on a full disk another program would take the room.
void OutputFile::replace_end(std::int64_t position, std::span<const std::uint8_t> bytes) {
  seek(position);
  write(bytes);
  size_ = position_;
}

// clip.nvc gives clip.partial.nvc, then clip.partial2.nvc and so on.
void OutputFile::choose_free_name() {
  const fs::path wanted = target_;
  const bool is_link = fs::is_symlink(name_);
  for (int count = 1; access(target_.c_str(), F_OK) == 0; ++count) {
    const std::string name = fmt::format("{}.partial{}{}", wanted.stem().string(),
                                         count > 1 ? std::to_string(count) : "", wanted.extension().string());
    target_ = wanted.parent_path() / name;
    name_ = is_link ? fs::path(target_) : fs::path(name_).replace_filename(name);
  }
}

void OutputFile::keep_temporary_as(const std::string& path) {
  if (rename(temporary_.c_str(), path.c_str()) != 0) throw errno_error(path, "create");
  replace_registered(temporary_.c_str(), nullptr);
  temporary_ = path;
  keeps_temporary_ = true;
}

void OutputFile::commit(bool is_shorter) {
  if (seekable() && (ftruncate(descriptor_, size_) != 0 || (fsync(descriptor_) != 0 && errno != EINVAL)))
    throw errno_error(name_, "write");
  if (close(std::exchange(descriptor_, -1)) != 0) throw errno_error(name_, "write");
  if (temporary_.empty()) return;
  // From here on the work is complete, so a failure leaves it under its temporary name.
  replace_registered(temporary_.c_str(), nullptr);
  const std::string finished = std::exchange(temporary_, {});
  // Some network drives refuse, which is no reason to fail.
  if (std::error_code ignored; modified_) fs::last_write_time(finished, *modified_, ignored);
  if (is_shorter) choose_free_name();
  if (is_shorter && keeps_temporary_ && link(finished.c_str(), target_.c_str()) == 0) return;
  const bool appeared = !overwrite_ && access(target_.c_str(), F_OK) == 0;
  if (appeared || rename(finished.c_str(), target_.c_str()) != 0) {
    const Error error = errno_error(name_, "create", appeared ? EEXIST : errno);
    throw Error(error.kind(), fmt::format("{}; the output is in {}", error.what(), finished));
  }
}

void OutputFile::discard() noexcept {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (temporary_.empty() || keeps_temporary_) return;
  unlink(temporary_.c_str());
  replace_registered(temporary_.c_str(), nullptr);
  temporary_.clear();
}

void OutputFile::remove_temporaries() noexcept {
  for (const auto& slot : open_temporaries) {
    if (const char* path = slot) unlink(path);
  }
}

void refuse_same_file(const std::string& input, const std::string& output) {
  if (same_file(status_of(input, STDIN_FILENO), status_of(output, STDOUT_FILENO)))
    throw file_error(output, "is the input; choose another name for the output");
}

// Series of images are too long to compare each with each.
void refuse_same_files(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  std::multimap<ino_t, const std::string*> by_inode;
  for (const std::string& output : outputs) {
    if (const auto status = status_of(output, STDOUT_FILENO)) by_inode.emplace(status->st_ino, &output);
  }
  for (const std::string& input : inputs) {
    const auto status = status_of(input, STDIN_FILENO);
    if (!status) continue;
    for (auto [entry, end] = by_inode.equal_range(status->st_ino); entry != end; ++entry)
      refuse_same_file(input, *entry->second);
  }
}

void refuse_same_output(const std::string& first, const std::string& second) {
  const auto status = status_of(first, STDOUT_FILENO);
  const bool same =
      status ? same_file(status, status_of(second, STDOUT_FILENO)) : resolved(first) == resolved(second);
  if (same || (first == "-" && second == "-"))
    throw file_error(second, "is named for two outputs", ErrorKind::kUsage);
}

}  // namespace nvc
