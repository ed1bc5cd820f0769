#include "codec/container/container_input.h"

#include <algorithm>

#include "entropy/bytes.h"

namespace nvc {
namespace {

constexpr std::size_t kReadStep = std::size_t{1} << 20;

}  // namespace

ByteSource memory_source(std::span<const std::uint8_t> bytes) {
  return [rest = ByteReader(bytes)](std::span<std::uint8_t> to) mutable {
    const auto taken = rest.take(std::min(to.size(), rest.remaining()));
    std::copy(taken.begin(), taken.end(), to.begin());
    return taken.size();
  };
}

std::span<const std::uint8_t> RewindableInput::take_up_to(std::size_t count) {
  while (!ended_ && window_.size() - next_ < count) {
    const std::size_t held = window_.size();
    const std::size_t step = std::min(count - (held - next_), kReadStep);
    window_.resize(held + step);
    const std::size_t added = source_(std::span(window_).last(step));
    window_.resize(held + added);
    ended_ = added < step;
  }
  const auto taken = std::span(window_).subspan(next_, std::min(count, window_.size() - next_));
  next_ += taken.size();
  return taken;
}

std::span<const std::uint8_t> RewindableInput::take(std::size_t count) {
  const auto taken = take_up_to(count);
  if (taken.size() < count) throw Error(ErrorKind::kDamaged, "the stream is cut short");
  return taken;
}

std::span<const std::uint8_t> RewindableInput::since(std::int64_t position) const {
  return std::span(window_).first(next_).subspan(position - start_);
}

void RewindableInput::mark() {
  // Waiting until half is spent keeps the cost of moving the rest linear.
  if (next_ >= window_.size() / 2) {
    window_.erase(window_.begin(), window_.begin() + static_cast<std::ptrdiff_t>(next_));
    start_ = position();
    next_ = 0;
  }
  mark_ = next_;
}

void RewindableInput::restart(std::int64_t position) {
  window_.clear();
  start_ = position;
  mark_ = next_ = 0;
  ended_ = false;
}

}  // namespace nvc
