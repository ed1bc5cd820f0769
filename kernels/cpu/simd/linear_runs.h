// How the int8 and the float linear layers walk their grids.
#pragma once

#include "kernels/cpu/simd/prefetcher.h"
#include "kernels/cpu/simd/tile.h"

namespace nvc::NVC_ISA {

// Positions of one row that share their weights: a tile.
struct Run {
  int x;
  int y;
  int stride;
  int count;
  bool same_parents;  // as the run before

  [[nodiscard]] NVC_INLINE bool repeats(const LinearInput& input) const {
    return same_parents && input.sampling == Sampling::kParent;
  }
};

// What each total starts from.
class RunStart {
 public:
  // `offsets` is working memory.
  NVC_INLINE RunStart(const LinearArgs& args, const Run& run, float (&offsets)[kMaxChannels])
      : offsets_(args.bias + args.first_row(run.x, run.y)), addend_(args.addend, run.x, run.y, run.stride) {
    if (args.condition == nullptr) return;
    for (int n = 0; n < args.output.channels; n += kFloatLanes)
      store_vector(offsets + n, load_floats(offsets_ + n) + load_floats(args.condition + n));
    offsets_ = offsets;
  }

  template <int kVectors>
  NVC_INLINE void load(int row, int channel, Floats (&vectors)[kVectors]) const {
    load_each(offsets_ + channel, vectors);
    if (!addend_.exists()) return;
    Floats addends[kVectors];
    addend_.load(row, channel, addends);
    for (int v = 0; v < kVectors; ++v) vectors[v] += addends[v];
  }

 private:
  const float* offsets_;
  TensorRows addend_;
};

// The first channel that each of a run's positions reads, or zeros.
template <class Value>
NVC_INLINE void find_input_rows(const LinearInput& input, const Run& run, const Value* (&rows)[kTileRows]) {
  alignas(64) static constexpr Value kZeros[kMaxChannels] = {};
  for (int row = 0; row < run.count; ++row) {
    const std::ptrdiff_t at = input.index_for(run.x + row * run.stride, run.y);
    rows[row] = at < 0 ? kZeros : static_cast<const Value*>(input.tensor.data) + at;
  }
}

// A task takes one row of the output, or both rows under a row of parents.
class LinearTasks {
 public:
  NVC_INLINE explicit LinearTasks(const LinearArgs& args) : args_(args), stride_(args.phases == 1 ? 1 : 2) {
    for (int i = 0; i < args.input_count; ++i) {
      if (args.inputs[i].sampling == Sampling::kParent) rows_ = stride_;
    }
  }

  [[nodiscard]] NVC_INLINE int count() const { return ceil_div(args_.output.height, rows_); }

  // Calls body(run, prefetcher).
  template <class Body>
  NVC_INLINE void for_each_run(int task, const Body& body) const {
    const int width = args_.output.width;
    const int top = task * rows_;
    for (int left = 0; left < width; left += kTileRows * stride_) {
      for (int y = top; y < minimum(top + rows_, args_.output.height); ++y) {
        for (int x = left; x < minimum(left + stride_, width); ++x) {
          // Each run fetches its share of the next span of columns, or of the next row.
          const int next = left + kTileRows * (stride_ + x - left);
          Prefetcher prefetcher;
          prefetch(prefetcher, next, y, kTileRows);
          body(Run{x, y, stride_, minimum(kTileRows, ceil_div(width - x, stride_)), x > left || y > top},
               prefetcher);
        }
      }
    }
  }

 private:
  static_assert(Prefetcher::kMaxRanges >= kMaxLinearInputs + 2);

  NVC_INLINE void prefetch(Prefetcher& prefetcher, int x, int y, int count) const {
    prefetcher.add(args_.output, x, y, count);
    prefetcher.add(args_.addend, x, y, count);
    for (int i = 0; i < args_.input_count; ++i) {
      const LinearInput& input = args_.inputs[i];
      if (input.sampling == Sampling::kSame) {
        prefetcher.add(input.tensor, x, y, count);
      } else if (input.sampling == Sampling::kParent) {
        if (y % rows_ == 0) prefetcher.add(input.tensor, x / 2, y / 2, count / 2);
      } else {
        // Children come in pairs, and each fetches half of the row that they share.
        const int child = static_cast<int>(input.sampling);
        prefetcher.add(input.tensor, 2 * x + child % 2 * count, 2 * y + child / 2, count);
      }
    }
  }

  const LinearArgs& args_;
  int stride_;
  int rows_ = 1;
};

}  // namespace nvc::NVC_ISA
