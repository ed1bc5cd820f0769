// Packed active blocks: the network sees only the blocks that are not skipped, side by side in a lower
// picture.
#pragma once

#include "codec/syntax/block_map.h"
#include "nn/executor.h"
#include "nn/frame_ports.h"

namespace nvc {

// Holds every port in the shape of the frame. Wait for the queue before the next frame.
class ActiveBlocks {
 public:
  // The size is the padded frame's.
  ActiveBlocks(Device& device, Direction direction, int width, int height);

  [[nodiscard]] const TensorView& port(Port id) const { return ports_.at(id); }

  // Moves the inputs to an executor that has the packed size.
  void gather(Queue& queue, const BlockMap& map, const Executor& executor);
  // Moves its outputs back, over the inputs. Skip blocks get zeros.
  void scatter(Queue& queue, const Executor& executor) const;

 private:
  [[nodiscard]] std::size_t block_count() const { return origins_.size() / sizeof(std::int32_t) / 2; }

  Device& device_;
  TensorId input_count_;
  Buffer memory_;
  std::vector<TensorView> ports_;
  // For each block of the packed picture, then for each of the frame: where it lies in the other, or -1.
  Buffer origins_;
  Buffer host_origins_;
};

}  // namespace nvc
