#include "codec/api/shared_file.h"

#include <cstdio>
#include <utility>

namespace nvc::api {

SharedFile::SharedFile(const nvc_io& io)
    : io_(io),
      start_(io.seek != nullptr ? io.seek(io.user, 0, SEEK_CUR) : -1),
      end_(start_ >= 0 ? io.seek(io.user, 0, SEEK_END) : -1),
      position_(end_ < 0 ? 0 : -1) {}

ContainerReader SharedFile::open() {
  const auto position = std::make_shared<std::int64_t>(0);
  const auto source = [this, position](std::span<std::uint8_t> bytes) {
    const std::size_t count = read(*position, bytes);
    *position += static_cast<std::int64_t>(count);
    return count;
  };
  if (end_ < 0) return ContainerReader(source);
  return ContainerReader(
      source, {std::max<std::int64_t>(end_ - start_, 0), [position](std::int64_t to) { *position = to; }});
}

std::size_t SharedFile::read(std::int64_t position, std::span<std::uint8_t> bytes) {
  if (std::exchange(position_, -1) != position &&
      (end_ < 0 || io_.seek(io_.user, start_ + position, SEEK_SET) < 0))
    throw Error(ErrorKind::kFailed, "cannot seek in the stream");
  std::size_t filled = 0;
  for (std::int64_t count = 1; count > 0 && filled < bytes.size(); filled += count) {
    count = io_.read(io_.user, bytes.data() + filled, bytes.size() - filled);
    if (count < 0 || std::cmp_greater(count, bytes.size() - filled))
      throw Error(ErrorKind::kFailed, "cannot read the stream");
  }
  position_ = position + static_cast<std::int64_t>(filled);
  return filled;
}

}  // namespace nvc::api
