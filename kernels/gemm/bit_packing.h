// Values of 1 to 8 bits in a stream of bytes, low bit first: bit j of value i is bit i * bits + j.
#pragma once

#include "kernels/runtime/portable.h"

namespace nvc {

// Eight values fill a whole number of bytes, so groups of eight are independent.
struct BitStream {
  std::uint8_t* values = nullptr;  // one to a byte
  std::uint8_t* packed = nullptr;
  std::ptrdiff_t count = 0;
  int bits = 1;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t groups() const { return ceil_div<std::ptrdiff_t>(count, 8); }
  [[nodiscard]] NVC_INLINE std::ptrdiff_t bytes() const { return ceil_div<std::ptrdiff_t>(count * bits, 8); }
  [[nodiscard]] NVC_INLINE int values_in(std::ptrdiff_t group) const {
    return static_cast<int>(minimum<std::ptrdiff_t>(8, count - 8 * group));
  }

  // Returns whether every value fits. The last byte is padded with zeros.
  [[nodiscard]] NVC_INLINE bool pack_group(std::ptrdiff_t group) const {
    const int length = values_in(group);
    std::uint64_t word = 0;
    unsigned seen = 0;
    for (int i = 0; i < length; ++i) {
      word |= std::uint64_t{values[8 * group + i]} << (i * bits);
      seen |= values[8 * group + i];
    }
    for (int i = 0; 8 * i < length * bits; ++i)
      packed[group * bits + i] = static_cast<std::uint8_t>(word >> (8 * i));
    return seen >> bits == 0;
  }

  NVC_INLINE void unpack_group(std::ptrdiff_t group) const {
    const int length = values_in(group);
    std::uint64_t word = 0;
    for (int i = 0; 8 * i < length * bits; ++i) word |= std::uint64_t{packed[group * bits + i]} << (8 * i);
    for (int i = 0; i < length; ++i) values[8 * group + i] = (word >> (i * bits)) & ((1U << bits) - 1);
  }
};

}  // namespace nvc
