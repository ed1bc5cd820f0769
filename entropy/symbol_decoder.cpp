#include "entropy/symbol_decoder.h"

#include <algorithm>

#include "kernels/runtime/error.h"
#include "kernels/table.h"

namespace nvc {

SymbolDecoder::SymbolDecoder(Device& device, const DeviceTables& tables,
                             std::span<const std::uint32_t> pass_sizes)
    : device_(device), tables_(tables), store_(device, tables, pass_sizes) {}

void SymbolDecoder::begin(Queue& queue, const CodedSymbols& coded) {
  next_pass_ = 0;
  lane_count_ = static_cast<int>(coded.lane_bytes.size());
  unskipped_passes_ = coded.unskipped_passes;

  const std::size_t total = lane_state_bytes() + coded.payload.size();
  reserve(on_host_, total, [&](std::size_t bytes) { return device_.allocate_host(bytes); });
  reserve(on_device_, total, [&](std::size_t bytes) { return device_.allocate(bytes); });
  std::uint32_t start = 0;
  for (int lane = 0; lane < lane_count_; ++lane) {
    on_host_.data<RansLane>()[lane] = {.next = start, .end = start + coded.lane_bytes[lane]};
    start += coded.lane_bytes[lane];
  }
  std::copy(coded.payload.begin(), coded.payload.end(), on_host_.data<std::uint8_t>() + lane_state_bytes());
  queue.copy(on_device_.data(), on_host_.data(), total);
}

LatentPass SymbolDecoder::decode(Queue& queue, const TensorView& parameters) {
  const int index = next_pass_++;
  const LatentPass pass = store_.begin_pass(index, parameters, (unskipped_passes_ >> index & 1) == 0);
  device_.kernels().latent.build_indexes(queue, pass);
  store_.list_coded(queue, index);
  device_.kernels().rans.decode(
      queue, {tables_.frequencies(), store_.pass(index), on_device_.data<std::uint8_t>() + lane_state_bytes(),
              on_device_.data<RansLane>(), lane_count_});
  return pass;
}

void SymbolDecoder::finish(Queue& queue) {
  queue.copy(on_host_.data(), on_device_.data(), lane_state_bytes());
  queue.wait();
  if (unskipped_passes_ >> next_pass_ != 0)
    throw Error(ErrorKind::kDamaged, "it names a pass that the model lacks");
  const auto is_used_up = [](const RansLane& lane) { return lane.state == 0 && lane.next == lane.end; };
  if (!std::all_of(on_host_.data<RansLane>(), on_host_.data<RansLane>() + lane_count_, is_used_up))
    throw Error(ErrorKind::kDamaged, "its symbols do not fit its bytes");
}

}  // namespace nvc
