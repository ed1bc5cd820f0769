// Finds the motion of frames: the same field on every device and thread count.
#pragma once

#include <array>
#include <vector>

#include "kernels/runtime/device.h"
#include "kernels/search/kernels.h"

namespace nvc {

struct MotionPlan {
  // For blocks of 64, 32, 16 and 8 samples: the reach of each pass in quarter pels, up to 1024.
  // A reach of 0 only tries the neighbours' vectors.
  std::array<std::vector<int>, 4> reaches;
  // What the vectors' bits count for, from 0 to 4096; 256 is neutral.
  int rate_weight = 256;
  // Of a block's distortion, what steps are taken to leave: 0 to 16. More gives up on more blocks.
  int lasting_sixteenths = 0;
  // RD refinement: passes over the finished field's nodes, by the cost of overlapped predictions. Only for
  // single pictures.
  struct RdPass {
    int size;     // in cells: 1, 2, 4 or 8
    int strides;  // 0 only tries neighbours and modes
  };
  std::vector<RdPass> rd_refine;

  [[nodiscard]] static MotionPlan thorough() {
    return {{{{8, 4, 2, 1, 0}, {4, 2, 1, 0}, {4, 2, 1, 0}, {2, 0}}}};
  }
  [[nodiscard]] static MotionPlan moderate() { return {{{{4, 1, 0}, {2, 1, 0}, {2, 0}, {1, 0}}}}; }
  [[nodiscard]] static MotionPlan quick() { return {{{{4, 0}, {2}, {2}, {1}}}}; }
  // For a field that is not coded.
  [[nodiscard]] static MotionPlan rough() { return {.reaches = {{{4}, {2}, {2}}}, .lasting_sixteenths = 13}; }
};

// Owns about 37 bytes of scratch memory a pixel, or 45 on a CPU, so it serves one queue at a time. A search
// only queues kernels, and never waits or allocates.
class MotionSearch {
 public:
  // The size is the padded one. Each search covers `count` pictures that lie back to back. `spare` is memory
  // that others use only between searches; the planes go there if they fit.
  MotionSearch(Device& device, int width, int height, int count = 1, const Buffer& spare = {});

  // `step` is the quantiser's, in 8-bit values. `field` is device memory for height / 8 rows of width / 8
  // cells.
  void search(Queue& queue, const MotionPlan& plan, const PictureView& source, const PictureView& l0,
              const PictureView& l1, bool two_references, float step, MotionCell* field);
  // The same, with each picture's settings in device memory.
  void search(Queue& queue, const MotionPlan& plan, const PictureView& source, const PictureView& l0,
              const PictureView& l1, const SearchSettings* settings, MotionCell* field);

  // The two halves of a search. The second may be repeated. For a single picture, it may take the result of
  // another search as `hints`, in place of proposals, and make vectors count from derived fields.
  void load(Queue& queue, const SearchBatch& batch, const PictureView& source, const PictureView& l0,
            const PictureView& l1);
  void find(Queue& queue, const MotionPlan& plan, MotionCell* field, const MotionCell* hints = nullptr,
            const DerivedFields& derived = {});

  // The last search's blocks of every size, in device memory.
  [[nodiscard]] std::size_t result_bytes() const;
  void save_result(Queue& queue, MotionCell* result) const;
  // The smallest blocks of such a result, which are its field.
  [[nodiscard]] const MotionCell* cells_of(const MotionCell* result) const;

 private:
  struct PyramidLevel {
    SearchPlanes planes;
    Proposal* proposals;
  };

  template <class T>
  T* allocate(Device& device, std::ptrdiff_t per_picture);
  [[nodiscard]] std::size_t cells_in(const BlockField& field) const;
  void propose(Queue& queue);
  void refine(Queue& queue, RefineArgs args, const std::vector<int>& reaches) const;
  void rd_refine(Queue& queue, const MotionPlan& plan, MotionCell* field, const DerivedFields& derived) const;

  const SearchKernels& kernels_;
  int count_;
  SearchBatch batch_;
  std::vector<Buffer> memory_;
  SearchPlanes planes_;
  std::vector<PyramidLevel> pyramid_;  // from half size down
  std::vector<BlockField> fields_;     // from the largest blocks down; the last one is the caller's
  BlockState* states_ = nullptr;
  Buffer memos_;
  TreeField tree_;
  MotionKey* choices_ = nullptr;
};

}  // namespace nvc
