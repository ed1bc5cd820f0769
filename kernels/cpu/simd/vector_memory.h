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
template <int kFirst>
constexpr int every_other(int lane) {
  return kFirst + 2 * lane;
}
// From each of two vectors of kLanes.
template <int kLanes, int kFirst>
constexpr int in_turn(int lane) {
  return kFirst + lane / 2 + lane % 2 * kLanes;
}

template <int kHalf, class V>
NVC_INLINE auto half_of(V vector) {
  return shuffle<kLanesOf<V> / 2, lanes_from<kHalf * kLanesOf<V> / 2>>(vector, vector);
}

// A vector of kLanes values, from runs of kRun that lie `pitch` apart.
template <int kLanes, int kRun, class T>
NVC_INLINE Vector<T, kLanes> load_runs(const T* first, std::ptrdiff_t pitch) {
  if constexpr (kLanes <= kRun) {
    return load_vector<Vector<T, kLanes>>(first);
  } else if constexpr (kLanes * sizeof(T) == 16) {
    // GCC would join these halves with a general shuffle.
    return Vector<T, kLanes>(
        Vector<std::int64_t, 2>{load_vector<std::int64_t>(first), load_vector<std::int64_t>(first + pitch)});
  } else {
    return shuffle<kLanes, lanes_from<0>>(
        load_runs<kLanes / 2, kRun>(first, pitch),
        load_runs<kLanes / 2, kRun>(first + kLanes / 2 / kRun * pitch, pitch));
  }
}

template <int kRun, class T, class V>
NVC_INLINE void store_runs(T* first, std::ptrdiff_t pitch, V values) {
  if constexpr (kLanesOf<V> <= kRun) {
    store_vector(first, values);
  } else {
    store_runs<kRun>(first, pitch, half_of<0>(values));
    store_runs<kRun>(first + kLanesOf<V> / 2 / kRun * pitch, pitch, half_of<1>(values));
  }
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
