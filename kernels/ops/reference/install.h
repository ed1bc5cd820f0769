// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/ops/op_table.h"
#include "kernels/runtime/parallel.h"

namespace nvc::ops::reference {

// Several threads may find a fault at once.
inline void raise_fault(std::int32_t& fault) { __atomic_store_n(&fault, 1, __ATOMIC_RELAXED); }

void install_map(OpTable& table);
void install_gemm(OpTable& table);
void install_trellis(OpTable& table);

}  // namespace nvc::ops::reference
