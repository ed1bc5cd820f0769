// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/ops/op_table.h"
#include "kernels/parallel.h"

namespace nvc::ops::reference {

void install_map(OpTable& table);
void install_gemm(OpTable& table);
void install_trellis(OpTable& table);

}  // namespace nvc::ops::reference
