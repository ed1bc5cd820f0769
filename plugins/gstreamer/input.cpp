#include "plugins/gstreamer/input.h"

#include <cstdio>
#include <utility>

namespace nvc::gst {

void Input::start(bool pulls) {
  const std::lock_guard lock(mutex_);
  pulls_ = pulls;
  flow_ = GST_FLOW_OK;
  position_ = 0;
  block_ = nullptr;
  pushed_ = nullptr;
  has_ended_ = false;
}

void Input::end() {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  changed_.notify_all();
}

GstFlowReturn Input::push(OwnedBuffer buffer) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !pushed_ || has_ended_; });
  if (has_ended_) return GST_FLOW_EOS;
  if (gst_buffer_get_size(buffer.get()) > 0) pushed_ = std::move(buffer);
  changed_.notify_all();
  return GST_FLOW_OK;
}

bool Input::holds_position() const {
  return block_ && position_ >= block_start_ &&
         std::cmp_less(position_ - block_start_, gst_buffer_get_size(block_.get()));
}

void Input::load() {
  constexpr guint kBlockBytes = 1 << 16;
  block_start_ = position_;
  if (pulls_) {
    GstBuffer* pulled = nullptr;
    flow_ = gst_pad_pull_range(pad_, position_, kBlockBytes, &pulled);
    return block_.reset(pulled);
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return pushed_ || has_ended_; });
  block_ = std::move(pushed_);
  changed_.notify_all();
}

std::int64_t Input::read(std::uint8_t* bytes, std::size_t size) {
  if (!holds_position()) load();
  if (!holds_position()) return flow_ == GST_FLOW_OK || flow_ == GST_FLOW_EOS ? 0 : -1;
  const auto count =
      static_cast<std::int64_t>(gst_buffer_extract(block_.get(), position_ - block_start_, bytes, size));
  position_ += count;
  return count;
}

std::int64_t Input::seek(std::int64_t offset, int whence) {
  gint64 origin = whence == SEEK_CUR ? position_ : 0;
  if (!pulls_ || (whence == SEEK_END && !gst_pad_peer_query_duration(pad_, GST_FORMAT_BYTES, &origin)) ||
      origin < 0)
    return -1;
  return position_ = origin + offset;
}

}  // namespace nvc::gst
