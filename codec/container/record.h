// Finds the framing of records among bytes that may be damaged.
#pragma once

#include "codec/container/container_layout.h"

namespace nvc::container {

// Positions count from the stream's start.
struct Record {
  std::int64_t start = 0;
  std::optional<std::uint8_t> type;  // none for a plain packet
  std::int64_t frame = 0;            // of a keyframe, as is the next
  std::int64_t hidden_before = 0;
  bool hidden = false;
  std::size_t size = 0;         // of the payload
  std::int64_t end = -1;        // as its size field has it; -1 if that cannot be read
  const char* fault = nullptr;  // none if it is intact

  [[nodiscard]] bool is_keyframe() const { return type == kKeyframeRecord || type == kCutKeyframeRecord; }
  [[nodiscard]] bool holds_frame() const { return !type || is_keyframe() || type == kHiddenRecord; }
  [[nodiscard]] std::span<const std::uint8_t> payload(ByteWindow& window) const {
    return window.view(end - 2 - static_cast<std::int64_t>(size), size);
  }
};

// A record that would reach past `horizon` is at fault, and is not read.
[[nodiscard]] Record record_at(ByteWindow& window, std::int64_t start, const FrameLayout& layout,
                               std::int64_t horizon = INT64_MAX);

struct FoundHeader {
  StreamHeader header;
  int version = 0;
  Record record;  // where the header stands, or stood before damage
};

// From the stream's start or, if the record there is at fault, from its copy or by repair.
[[nodiscard]] FoundHeader find_header(ByteWindow& window);

}  // namespace nvc::container
