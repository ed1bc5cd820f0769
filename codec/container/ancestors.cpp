#include "codec/container/ancestors.h"

#include <map>

#include "codec/common/damage.h"
#include "codec/decoder/decoder.h"
#include "codec/syntax/packet_syntax.h"

namespace nvc {

std::vector<bool> needed_packets(const VideoFormat& format, std::span<const StreamPacket> packets,
                                 const std::function<bool(std::int64_t number)>& is_wanted, bool is_open) {
  std::vector<bool> all(packets.size(), true);
  if (packets.size() < 2 || !packets.front().keyframe) return all;
  std::vector<FrameInfo> frames;
  const auto damage = damage_in([&] {
    if (parse_packet(packets.front()).header.version == 1) return;
    const auto inspect = make_packet_inspector(format);
    for (const StreamPacket& packet : packets) frames.push_back(inspect(packet));
  });
  std::map<std::int64_t, std::size_t> positions;  // by index in output order
  for (const FrameInfo& frame : frames) positions.emplace(frame.index, positions.size());
  if (damage || positions.size() != packets.size()) return all;

  std::vector<bool> needed(packets.size());
  std::int64_t origin = packets.front().number - packets.front().hidden_before;
  bool has_begun = false;
  for (const auto& [index, position] : positions) {
    const bool hidden = packets[position].hidden;
    origin -= hidden ? 1 : 0;
    needed[position] = (is_open && has_begun) || (!hidden && is_wanted(origin + index));
    has_begun = has_begun || needed[position];
  }
  // References come earlier in coding order, so one sweep finds the closure.
  for (std::size_t position = frames.size() - 1; position > 0; --position) {
    if (!needed[position]) continue;
    for (const std::int64_t index : {frames[position].l0, frames[position].l1, frames[position].long_term}) {
      if (const auto found = positions.find(index); found != positions.end()) needed[found->second] = true;
    }
  }
  return needed;
}

}  // namespace nvc
