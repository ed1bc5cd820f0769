// Decodes a frame's symbols pass by pass. Any bytes are safe.
#pragma once

#include "entropy/symbol_store.h"

namespace nvc {

class SymbolDecoder {
 public:
  SymbolDecoder(Device& device, const DeviceTables& tables, std::span<const std::uint32_t> pass_sizes);

  // The lanes must number 1 to kMaxLanes and fill the payload. Neither this nor decode() waits.
  void begin(Queue& queue, const CodedSymbols& coded);
  // Call it for each pass in order.
  [[nodiscard]] LatentPass decode(Queue& queue, const TensorView& parameters);
  // Waits for the queue. Throws ErrorKind::kDamaged unless the symbols used up the lanes exactly.
  void finish(Queue& queue);

 private:
  [[nodiscard]] std::size_t lane_state_bytes() const { return lane_count_ * sizeof(RansLane); }

  Device& device_;
  const DeviceTables& tables_;
  SymbolStore store_;
  int next_pass_ = 0;
  int lane_count_ = 0;
  unsigned unskipped_passes_ = 0;
  // Both hold the lanes' states, then the payload.
  Buffer on_host_;
  Buffer on_device_;
};

}  // namespace nvc
