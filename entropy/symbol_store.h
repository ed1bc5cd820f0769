// The scale indexes and symbols of one frame's passes, on a device.
#pragma once

#include <bit>
#include <vector>

#include "entropy/tables.h"

namespace nvc {

// A frame's symbols as they stand in its packet.
struct CodedSymbols {
  std::uint8_t unskipped_passes = 0;  // a bit for each pass in which every symbol is coded
  std::vector<std::uint32_t> lane_bytes{0};
  std::vector<std::uint8_t> payload;  // the lanes back to back
  bool operator==(const CodedSymbols&) const = default;
};

class SymbolStore {
 public:
  // `pass_sizes` has the most symbols of each pass. The device and the tables must outlive the store.
  SymbolStore(Device& device, const DeviceTables& tables, std::span<const std::uint32_t> pass_sizes);

  [[nodiscard]] const SymbolPass& pass(int index) const { return passes_.at(index); }
  // Device memory: those of all passes, in order.
  [[nodiscard]] const std::uint32_t* coded_counts() const { return passes_.front().coded_count; }
  // The pass takes the size of its parameters.
  [[nodiscard]] LatentPass begin_pass(int index, const TensorView& parameters, bool skipping);
  // Finds the symbols that are not skipped, once the pass's scale indexes are set.
  void list_coded(Queue& queue, int index) const;

 private:
  Device& device_;
  const DeviceTables& tables_;
  std::vector<Buffer> memory_;
  std::vector<SymbolPass> passes_;
  std::uint32_t* list_scratch_ = nullptr;
};

// Makes `buffer` hold at least this many bytes, and may drop its contents. It only grows, and in large
// steps, because allocating stalls a GPU.
template <class Allocate>
void reserve(Buffer& buffer, std::size_t bytes, Allocate allocate) {
  constexpr std::size_t kSmallest = std::size_t{1} << 16;
  if (buffer.size() < maximum(bytes, kSmallest)) buffer = allocate(std::bit_ceil(maximum(bytes, kSmallest)));
}

}  // namespace nvc
