// The kernels behind the tensor operations. They are apart from the codec's KernelTable only so that
// building the codec does not compile them.
#pragma once

#include "kernels/gemm/bit_packing.h"
#include "kernels/ops/gemm_kernels.h"
#include "kernels/ops/map_kernels.h"
#include "kernels/ops/sparse_kernels.h"
#include "kernels/ops/trellis_kernels.h"

namespace nvc::ops {

struct BitKernels {
  // Sets *fault if a value does not fit.
  void (*pack)(Queue&, const BitStream&, std::int32_t* fault);
  void (*unpack)(Queue&, const BitStream&);
};

struct OpTable {
  MapKernels map;
  GemmKernels gemm;
  SparseKernels sparse;
  BitKernels bits;
  TrellisKernels trellis;
};

// The others replace entries of the reference's table.
namespace reference {
void install_ops(OpTable& table);
}  // namespace reference
namespace avx2 {
void install_ops(OpTable& table);
}  // namespace avx2
namespace avx512bw {
void install_ops(OpTable& table);
}  // namespace avx512bw
namespace avx512vnni {
void install_ops(OpTable& table);
void install_amx_gemm(OpTable& table);
}  // namespace avx512vnni
namespace cuda {
void install_ops(OpTable& table, bool hopper);
}  // namespace cuda

}  // namespace nvc::ops
