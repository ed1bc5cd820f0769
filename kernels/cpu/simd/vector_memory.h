// Vectors of any width: unaligned loads and stores, halves and folds.
#pragma once

#include <utility>

#include "kernels/gemm/arithmetic.h"

namespace nvc::NVC_ISA {

template <class T, int kLanes>
struct VectorOf {
  using Type [[gnu::vector_size(kLanes * sizeof(T))]] = T;
};
template <class T, int kLanes>
using Vector = typename VectorOf<T, kLanes>::Type;

template <class V>
constexpr int kLanesOf = sizeof(V) / sizeof(V{}[0]);

template <class V>
NVC_INLINE V load_vector(const void* from) {
  V vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
NVC_INLINE void store_vector(void* to, V vector) {
  memcpy(to, &vector, sizeof vector);
}

// A vector of kLanes, whose lane i is lane kSource(i) of `low` followed by `high`.
template <int kLanes, auto kSource, class V, int... kLane>
NVC_INLINE auto shuffle(V low, V high, std::integer_sequence<int, kLane...> /*lanes*/ = {}) {
  if constexpr (sizeof...(kLane) == 0) {
    return shuffle<kLanes, kSource>(low, high, std::make_integer_sequence<int, kLanes>());
  } else {
    return __builtin_shufflevector(low, high, kSource(kLane)...);
  }
}

template <int kFirst>
constexpr int lanes_from(int lane) {
  return kFirst + lane;
}

template <int kHalf, class V>
NVC_INLINE auto half_of(V vector) {
  return shuffle<kLanesOf<V> / 2, lanes_from<kHalf * kLanesOf<V> / 2>>(vector, vector);
}

// Combines all lanes, in no promised order.
template <class V, class Combine>
NVC_INLINE auto fold_lanes(V vector, const Combine& combine) {
  if constexpr (kLanesOf<V> == 2) {
    return combine(vector[0], vector[1]);
  } else {
    return fold_lanes(combine(half_of<0>(vector), half_of<1>(vector)), combine);
  }
}

}  // namespace nvc::NVC_ISA
