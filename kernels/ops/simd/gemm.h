// The CPU's matrix product: B is packed once into panels, and each thread multiplies blocks of rows by them.
#pragma once

#include "kernels/ops/simd/rows.h"

namespace nvc::ops::NVC_ISA {

constexpr int kPanelVectors = 4;
constexpr int kPanelColumns = kPanelVectors * kFloatLanes;
// A multiple of the rows that every inner kernel takes at once.
constexpr int kBlockRows = 96;

// Floats, or the bits of int32.
using PanelSums = Floats[kBlockRows][kPanelVectors];

// Some rows of A, as an inner kernel reads them.
struct RowBlock {
  int batch = 0;
  int top = 0;
  int rows = 0;
  const std::uint8_t* values = nullptr;
  std::ptrdiff_t pitch = 0;
  bool holds_lowest = false;  // an int8 of -128, which `values` has as -127
};

// How one kind of operand is packed and multiplied.
struct PanelProduct {
  std::ptrdiff_t (*panel_bytes)(int depth);
  void (*pack_panel)(const GemmArgs& args, int batch, int left, std::uint8_t* panel);
  void (*prepare_rows)(const GemmArgs& args, RowBlock& block);
  // May fill further rows of the sums with rubbish.
  void (*multiply)(const GemmArgs& args, const RowBlock& block, const std::uint8_t* panel, PanelSums& sums);
  void (*release_rows)() = nullptr;
};

PanelProduct int8_panel_product();
PanelProduct float_panel_product();

}  // namespace nvc::ops::NVC_ISA
