// The CPU's matrix product: B is packed once into panels, and each thread multiplies blocks of rows by them.
#pragma once

#include "kernels/cpu/tensor/rows.h"

namespace nvc::ops::NVC_ISA {

constexpr int kPanelVectors = 4;
constexpr int kPanelColumns = kPanelVectors * kFloatLanes;
constexpr int kBlockRows = 96;

using PanelRow = Floats[kPanelVectors];
// Int32, or the bits of floats.
using SumRow = Ints[kPanelVectors];
using PanelSums = SumRow[kBlockRows];

// Some rows of A, as an inner kernel reads them.
struct RowBlock {
  int batch = 0;
  int top = 0;
  int rows = 0;
  const std::uint8_t* values = nullptr;
  std::ptrdiff_t pitch = 0;
};

// Memory that will be wanted soon. The inner kernels ask for a little of it between their steps.
struct Upcoming {
  const std::uint8_t* a = nullptr;  // the next block's rows
  std::ptrdiff_t a_pitch = 0;
  int a_bytes = 0;
  const std::uint8_t* out = nullptr;  // this panel's results
  std::ptrdiff_t out_pitch = 0;

  NVC_INLINE void prefetch(int first_row, int rows) const {
    for (int row = first_row; row < first_row + rows; ++row) {
      __builtin_prefetch(out + row * out_pitch, 1);
      for (int at = 0; at < a_bytes; at += 64) __builtin_prefetch(a + row * a_pitch + at, 0, 2);
    }
  }
};

void finish_panel(const GemmArgs& args, const RowBlock& block, int left, const SumRow* sums);

// Finishes each panel while the next is multiplied. AMX runs beside the vector units, so its kernel asks for
// a few rows after each step.
class Backlog {
 public:
  explicit Backlog(const GemmArgs& args) : args_(args) {}

  // Where the next panel's sums go.
  [[nodiscard]] PanelSums& sums() { return sums_[filling_]; }

  void finish_rows(int most) {
    const int rows = minimum(most, block_.rows - finished_);
    if (rows > 0)
      finish_panel(args_, {block_.batch, block_.top + finished_, rows}, left_,
                   sums_[1 - filling_] + finished_);
    finished_ += rows;
  }

  void add(const RowBlock& block, int left) {
    finish_rows(kBlockRows);
    block_ = block;
    left_ = left;
    finished_ = 0;
    filling_ = 1 - filling_;
  }

 private:
  PanelSums sums_[2];
  const GemmArgs& args_;
  RowBlock block_;
  int left_ = 0;
  int finished_ = 0;
  int filling_ = 0;
};

// How one kind of operand is packed and multiplied.
struct PanelProduct {
  int step_rows;   // that the inner kernel takes at once
  int block_rows;  // a multiple of those, up to kBlockRows
  std::ptrdiff_t (*panel_bytes)(int depth);
  void (*pack_panel)(const GemmArgs& args, int batch, int left, std::uint8_t* panel);
  void (*prepare_rows)(const GemmArgs& args, RowBlock& block);
  // Of the panel's first `columns`. May fill further rows and columns of the sums with rubbish.
  void (*multiply)(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel, int columns,
                   const Upcoming& upcoming, Backlog& backlog);
  void (*begin_task)() = [] {};
  void (*end_task)() = [] {};
};

PanelProduct int8_panel_product();
PanelProduct amx_panel_product();
PanelProduct float_panel_product();

}  // namespace nvc::ops::NVC_ISA
