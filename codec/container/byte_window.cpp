#include "codec/container/byte_window.h"

#include <algorithm>

#include "codec/container/crc16.h"
#include "entropy/bytes.h"

namespace nvc {
namespace {

constexpr std::size_t kReadStep = std::size_t{1} << 20;
constexpr std::ptrdiff_t kCheckpointStep = 16;

}  // namespace

ByteSource memory_source(std::span<const std::uint8_t> bytes) {
  return [rest = ByteReader(bytes)](std::span<std::uint8_t> to) mutable {
    const auto taken = rest.take(std::min(to.size(), rest.remaining()));
    std::copy(taken.begin(), taken.end(), to.begin());
    return taken.size();
  };
}

std::span<const std::uint8_t> ByteWindow::view(std::int64_t position, std::size_t count) {
  const auto offset = static_cast<std::size_t>(position - start_);
  while (!ended_ && bytes_.size() < offset + count) {
    const std::size_t held = bytes_.size();
    const std::size_t step = std::min(offset + count - held, kReadStep);
    bytes_.resize(held + step);
    const std::size_t added = source_(std::span(bytes_).last(step));
    bytes_.resize(held + added);
    ended_ = added < step;
  }
  if (offset >= bytes_.size()) return {};
  return {bytes_.data() + offset, std::min(count, bytes_.size() - offset)};
}

std::uint16_t ByteWindow::running_crc(std::int64_t position) {
  const std::ptrdiff_t offset = position - start_;
  const auto from_checkpoint = [&](std::ptrdiff_t index, std::size_t count) {
    return crc16({bytes_.data() + index * kCheckpointStep, count}, checkpoints_[index]);
  };
  while (std::ssize(checkpoints_) <= offset / kCheckpointStep)
    checkpoints_.push_back(from_checkpoint(std::ssize(checkpoints_) - 1, kCheckpointStep));
  return from_checkpoint(offset / kCheckpointStep, offset % kCheckpointStep);
}

std::uint16_t ByteWindow::crc(std::int64_t from, std::int64_t to) {
  const std::uint16_t before = running_crc(from);
  return crc16_between(before, running_crc(to), to - from);
}

void ByteWindow::release(std::int64_t position) {
  // Waiting until half is spent keeps the cost of moving the rest linear.
  const std::ptrdiff_t steps = std::min(position - start_, std::ssize(bytes_)) / kCheckpointStep;
  if (2 * steps * kCheckpointStep <= std::ssize(bytes_)) return;
  running_crc(start_ + steps * kCheckpointStep);
  checkpoints_.erase(checkpoints_.begin(), checkpoints_.begin() + steps);
  bytes_.erase(bytes_.begin(), bytes_.begin() + steps * kCheckpointStep);
  start_ += steps * kCheckpointStep;
}

void ByteWindow::restart(std::int64_t position) {
  bytes_.clear();
  checkpoints_ = {0};
  start_ = position;
  ended_ = false;
}

}  // namespace nvc
