// 2:4 sparsity: a group of four keeps two positions, first < second, named by the nibble first + 4 * second.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

// For a group whose non-zeros are the set bits. Spare places go to the lowest unused positions. A group with
// three or four non-zeros gets 0, which names no pair.
NVC_INLINE constexpr unsigned sparse_nibble(unsigned nonzero) {
  return (0x000E0DCC09884444ULL >> (4 * nonzero)) & 15;
}

// For a group of four weights.
NVC_INLINE constexpr unsigned nibble_of(const std::int8_t* group) {
  unsigned nonzero = 0;
  for (int i = 0; i < 4; ++i) nonzero |= (group[i] != 0 ? 1U : 0U) << i;
  return sparse_nibble(nonzero);
}

// Where the first (0) or second (1) kept value lies.
NVC_INLINE constexpr int kept_position(unsigned nibble, int which) {
  return static_cast<int>(nibble >> (2 * which)) & 3;
}

NVC_INLINE constexpr bool is_sparse_nibble(unsigned nibble) {
  return kept_position(nibble, 0) < kept_position(nibble, 1);
}

}  // namespace nvc
