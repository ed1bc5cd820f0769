#include "codec/decoder/active_blocks.h"

#include "kernels/table.h"

namespace nvc {

ActiveBlocks::ActiveBlocks(Device& device, Direction direction, int width, int height)
    : device_(device),
      input_count_(static_cast<TensorId>(all_ports().filled_by(direction).size())),
      ports_(kPortCount),
      origins_(device.allocate(2 * BlockMap(width, height).skips.size() * sizeof(std::int32_t))),
      host_origins_(device.allocate_host(origins_.size())) {
  std::array<std::size_t, kPortCount> offsets{};
  const auto lay_out = [&](TensorId first, TensorId end) {
    std::size_t bytes = 0;
    for (TensorId id = first; id < end; ++id) {
      ports_[id] = all_ports().tensors[id].shape(width, height);
      offsets.at(id) = bytes;
      bytes += ports_[id].size() * element_bytes(ports_[id].element);
    }
    return bytes;
  };
  memory_ = device.allocate(maximum(lay_out(0, input_count_), lay_out(kResidualPort, kPortCount)));
  for (TensorId id = 0; id < kPortCount; ++id) ports_[id].data = memory_.data() + offsets.at(id);
}

void ActiveBlocks::gather(Queue& queue, const BlockMap& map, const Executor& executor) {
  auto* const in_frame = host_origins_.data<std::int32_t>();
  std::int32_t* const in_packed = in_frame + block_count();
  std::fill_n(in_frame, 2 * block_count(), -1);
  for (int block = 0, place = 0; block < std::ssize(map.skips); ++block) {
    if (map.skips[block] != 0) continue;
    in_frame[place] = block;
    in_packed[block] = place++;
  }
  queue.copy(origins_.data(), host_origins_.data(), origins_.size());
  for (TensorId id = 0; id < input_count_; ++id) {
    if (const auto input = tensor_of(executor.graph(), static_cast<Port>(id))) {
      device_.kernels().skip.move_blocks(
          queue, {ports_[id], executor.tensor(*input), origins_.data<std::int32_t>()});
    }
  }
}

void ActiveBlocks::scatter(Queue& queue, const Executor& executor) const {
  for (const Port id : {kResidualPort, kGatesPort}) {
    if (const auto output = tensor_of(executor.graph(), id)) {
      device_.kernels().skip.move_blocks(
          queue, {executor.tensor(*output), ports_[id], origins_.data<std::int32_t>() + block_count()});
    }
  }
}

}  // namespace nvc
