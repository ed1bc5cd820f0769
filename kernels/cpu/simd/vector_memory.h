// Unaligned loads and stores of any vector.
#pragma once

#include "kernels/gemm/arithmetic.h"

namespace nvc::NVC_ISA {

template <class Vector>
NVC_INLINE Vector load_vector(const void* from) {
  Vector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
NVC_INLINE void store_vector(void* to, Vector vector) {
  memcpy(to, &vector, sizeof vector);
}

}  // namespace nvc::NVC_ISA
