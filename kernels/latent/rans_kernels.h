// Codes a frame's symbols in independent lanes. Each lane takes an equal share of every pass.
#pragma once

#include "kernels/latent/rans.h"

namespace nvc {

constexpr int kMaxLanes = 4096;
constexpr int kMaxFramePasses = 8;

// One scale index's entries: entry e covers bounds[e] to bounds[e + 1].
struct FrequencyTable {
  const std::uint32_t* bounds = nullptr;
  std::uint32_t escape = 0;  // the last entry
};

struct FrequencyTables {
  const std::uint32_t* bounds = nullptr;  // each scale index's, from 0 to kFrequencyTotal, back to back
  const std::uint32_t* firsts = nullptr;  // where each scale index starts in `bounds`, then their end

  [[nodiscard]] NVC_INLINE FrequencyTable operator[](int index) const {
    return {bounds + firsts[index], firsts[index + 1] - firsts[index] - 2};
  }
};

struct SymbolPass {
  std::uint8_t* indexes = nullptr;
  std::int16_t* symbols = nullptr;
  std::uint32_t size = 0;                // a multiple of kChannelAlignment
  std::uint32_t* coded = nullptr;        // where the symbols that are not skipped lie, in order
  std::uint32_t* coded_count = nullptr;  // how many they are

  // Lane `lane` codes the entries of `coded` from here to the next lane's start.
  [[nodiscard]] NVC_INLINE std::uint32_t share_start(int lane, int lanes) const {
    return static_cast<std::uint32_t>(std::uint64_t{*coded_count} * lane / lanes);
  }
};

// list_coded() needs a word of scratch for each this many symbols.
constexpr std::uint32_t kListChunk = 4096;

struct RansEncodeArgs {
  FrequencyTables tables;
  SymbolPass passes[kMaxFramePasses];
  int pass_count = 0;
  int lanes = 1;
  std::uint32_t lane_capacity = 0;
  std::uint8_t* scratch = nullptr;   // lane_capacity bytes for each lane
  std::uint32_t* lengths = nullptr;  // result: each lane's bytes
  std::uint8_t* payload = nullptr;   // result: the lanes back to back

  [[nodiscard]] NVC_INLINE std::uint8_t* scratch_end(int lane) const {
    return scratch + row_offset(lane + 1, lane_capacity);
  }
};

struct RansDecodeArgs {
  FrequencyTables tables;
  SymbolPass pass;
  const std::uint8_t* payload = nullptr;
  RansLane* lanes = nullptr;  // carried from pass to pass
  int lane_count = 1;
};

struct RansKernels {
  // Fills in `coded` and `coded_count` from the scale indexes.
  void (*list_coded)(Queue&, const SymbolPass&, std::uint32_t* scratch);
  void (*encode)(Queue&, const RansEncodeArgs&);
  // Writes the coded symbols only.
  void (*decode)(Queue&, const RansDecodeArgs&);
};

}  // namespace nvc
