// The bytes that reach a sink pad, pulled or pushed, as a file for libnvc's reader.
#pragma once

#include <condition_variable>
#include <mutex>

#include "plugins/gstreamer/plugin.h"

namespace nvc::gst {

class Input {
 public:
  explicit Input(GstPad* pad) : pad_(pad) {}

  void start(bool pulls);
  // No more will be pushed, or be read.
  void end();
  // Waits until the reader has taken the buffer before this one.
  [[nodiscard]] GstFlowReturn push(OwnedBuffer buffer);

  [[nodiscard]] std::int64_t read(std::uint8_t* bytes, std::size_t size);
  // Fails on pushed input.
  [[nodiscard]] std::int64_t seek(std::int64_t offset, int whence);
  // Of the last pull.
  [[nodiscard]] GstFlowReturn flow() const { return flow_; }

 private:
  [[nodiscard]] bool holds_position() const;
  void load();

  GstPad* pad_;
  bool pulls_ = false;
  GstFlowReturn flow_ = GST_FLOW_OK;
  std::int64_t position_ = 0;
  std::int64_t block_start_ = 0;
  OwnedBuffer block_;

  std::mutex mutex_;
  std::condition_variable changed_;
  OwnedBuffer pushed_;
  bool has_ended_ = false;
};

}  // namespace nvc::gst
