#include "entropy/symbol_store.h"

#include <algorithm>

#include "kernels/table.h"

namespace nvc {

SymbolStore::SymbolStore(Device& device, const DeviceTables& tables,
                         std::span<const std::uint32_t> pass_sizes)
    : device_(device), tables_(tables) {
  const auto allocate = [&]<class T>(T*& values, std::size_t count) {
    values = memory_.emplace_back(device.allocate(count * sizeof(T))).template data<T>();
  };
  std::uint32_t* coded_counts = nullptr;
  allocate(coded_counts, pass_sizes.size());
  for (const std::uint32_t size : pass_sizes) {
    SymbolPass& pass = passes_.emplace_back(SymbolPass{.size = size});
    allocate(pass.indexes, size);
    allocate(pass.symbols, size);
    allocate(pass.coded, size);
    pass.coded_count = coded_counts++;
  }
  allocate(list_scratch_, ceil_div(*std::max_element(pass_sizes.begin(), pass_sizes.end()), kListChunk));
}

LatentPass SymbolStore::begin_pass(int index, const TensorView& parameters, bool skipping) {
  const LatentPass begun{parameters, tables_.scale_table(), skipping ? tables_.skip_below() : 0,
                         pass(index).indexes, pass(index).symbols};
  passes_[index].size = static_cast<std::uint32_t>(begun.size());
  return begun;
}

void SymbolStore::list_coded(Queue& queue, int index) const {
  device_.kernels().rans.list_coded(queue, pass(index), list_scratch_);
}

}  // namespace nvc
