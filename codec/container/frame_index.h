// Finds a frame by its number or its time, from the index of keyframes and the packets' headers.
#pragma once

#include <map>

#include "codec/container/container.h"

namespace nvc {

// The next intact packet; nothing at the end.
[[nodiscard]] std::optional<StreamPacket> read_past_damage(ContainerReader& reader);

struct FramePosition {
  std::int64_t number = 0;  // hidden frames do not count
  std::int64_t timestamp = 0;
  std::int64_t duration = 0;
  std::int64_t keyframe = 0;  // how many packets stand before its keyframe
  std::int64_t keyframe_time = 0;
  std::int64_t place = 0;  // hidden frames count too
};

// It reads only the GOPs that it is asked about, and remembers them. A frame whose packet is lost is not
// found: the one before it is, and lasts longer.
class FrameIndex {
 public:
  // The reader has random access, and each look-up moves it.
  explicit FrameIndex(ContainerReader& reader);

  // The last frame that is not after this, or else the first. Nothing if the stream shows none.
  [[nodiscard]] std::optional<FramePosition> at_number(std::int64_t number);
  [[nodiscard]] std::optional<FramePosition> at_time(std::int64_t timestamp);
  // The first frame that is not before this.
  [[nodiscard]] std::optional<FramePosition> from_number(std::int64_t number);

 private:
  using Span = std::vector<FramePosition>;  // from one entry of the index to the next

  [[nodiscard]] std::size_t entry_of(std::int64_t number) const;
  void go_to(std::size_t entry);
  [[nodiscard]] std::int64_t time_of(std::size_t entry);
  [[nodiscard]] const Span& span_of(std::size_t entry);
  [[nodiscard]] std::optional<FramePosition> find(std::size_t entry, std::int64_t FramePosition::*key,
                                                  std::int64_t value);
  [[nodiscard]] FramePosition with_duration(std::size_t entry, std::size_t offset);

  ContainerReader& reader_;
  std::vector<KeyframeEntry> entries_;
  std::map<std::size_t, Span> spans_;
};

}  // namespace nvc
