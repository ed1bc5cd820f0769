// How each block of an exact layer is made, and the coding of that. See docs/exact.md.
#pragma once

#include <vector>

#include "entropy/context_mixing.h"
#include "kernels/runtime/portable.h"

namespace nvc {

// In luma samples.
constexpr int kExactBlock = 16;
constexpr int kMaxExactSlices = 64;

enum class ExactMode : std::uint8_t {
  kCopy,     // the samples at its vector
  kPalette,  // each sample by the palette model, with those at its vector as a guide
  kLinear,   // each sample by the linear model
  kNetwork,  // what the networks gave
  kOverlay,  // by a mask, those at its vector or the unmoved references'
};
constexpr int kExactModes = 5;

enum class ExactSource : std::uint8_t { kL0, kL1, kLongTerm, kOwn };
constexpr int kExactSources = 4;

// In whole luma samples.
struct ExactVector {
  ExactSource source = ExactSource::kL0;
  std::int16_t x = 0;
  std::int16_t y = 0;

  [[nodiscard]] bool moves() const { return x != 0 || y != 0; }
  bool operator==(const ExactVector&) const = default;
};

struct ExactBlock {
  ExactMode mode = ExactMode::kCopy;
  ExactVector vector;  // coding makes it the default one, unless the mode has a vector

  [[nodiscard]] bool has_vector() const { return mode <= ExactMode::kPalette || mode == ExactMode::kOverlay; }
  [[nodiscard]] bool is_coded() const { return mode == ExactMode::kPalette || mode == ExactMode::kLinear; }
  bool operator==(const ExactBlock&) const = default;
};

struct ExactMap {
  // Every block is a copy of L0's.
  explicit ExactMap(int width = 0, int height = 0)
      : columns(ceil_div(width, kExactBlock)),
        rows(ceil_div(height, kExactBlock)),
        blocks(row_offset(rows, columns)) {}

  int columns;
  int rows;
  std::vector<ExactBlock> blocks;
  int slices = 1;  // of whole rows

  // In rows of blocks. That of slice `slices` is the end.
  [[nodiscard]] int slice_top(int slice) const { return rows * slice / slices; }
  [[nodiscard]] int count(ExactMode mode) const {
    return static_cast<int>(std::ranges::count(blocks, mode, &ExactBlock::mode));
  }
  bool operator==(const ExactMap&) const = default;
};

struct ExactMapContexts {
  Counter plain_row[2];                   // whether the row above is plain
  Counter candidate[3][16][kExactModes];  // rank, the neighbours' likeness, its mode
  Counter mode[kExactModes][4];           // the left block's, the node of a binary tree
  Counter recent[2][8];                   // whether the mode is a copy, rank
  Counter source[kExactSources];
  Counter longer[2][16];
};

// A decoder gives a map of the right size, and any bytes fill it.
void code_exact_map(BitCoder& coder, ExactMapContexts& contexts, ExactMap& map);

}  // namespace nvc
