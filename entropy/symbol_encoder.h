// Quantises a frame's latents pass by pass, then codes all their symbols.
#pragma once

#include "entropy/symbol_store.h"

namespace nvc {

class SymbolEncoder {
 public:
  SymbolEncoder(Device& device, const DeviceTables& tables, std::span<const std::uint32_t> pass_sizes);

  // Call it for each pass in order; a frame may have fewer than the encoder was made for. It never waits.
  [[nodiscard]] LatentPass quantise(Queue& queue, const TensorView& parameters, const TensorView& latent,
                                    const PassMask& mask);
  // Waits for the passes, and queues their coding. Without it, the frame has no symbols. `haste` multiplies
  // the usual number of lanes.
  void start_coding(Queue& queue, int haste = 1);
  // Waits for that, and makes the encoder ready for the next frame.
  [[nodiscard]] CodedSymbols finish(Queue& queue);

 private:
  // Pinned, so that downloads into it do not block.
  struct Downloads {
    PassTally tallies[kMaxFramePasses];
    std::uint32_t coded_counts[kMaxFramePasses];
    std::uint32_t lane_bytes[kMaxLanes];
  };

  void code_lanes(Queue& queue, int lanes, std::size_t symbols);

  Device& device_;
  const DeviceTables& tables_;
  SymbolStore store_;
  int next_pass_ = 0;
  std::uint8_t unskipped_passes_ = 0;
  RansEncodeArgs coding_{.lanes = 0};  // no lanes if there is nothing to code
  Buffer tallies_;
  Buffer lane_bytes_;
  Buffer downloads_;
  Buffer lane_memory_;
  Buffer host_payload_;
};

}  // namespace nvc
