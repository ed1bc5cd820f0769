// The kernels behind the tensor operations. The other headers of this folder define their arguments, and with
// them their results: plain.h says how.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nvc {
class Queue;
}  // namespace nvc

namespace nvc::ops {

enum class DType : std::uint8_t;

template <class Args>
using Kernel = void (*)(Queue&, const Args&);

struct TensorKernels {
  Kernel<struct MapArgs> map;
  Kernel<struct SelectArgs> select;
  Kernel<struct DepthwiseArgs> depthwise;
  Kernel<struct PackBitsArgs> pack_bits;
  Kernel<struct UnpackBitsArgs> unpack_bits;
  Kernel<struct GemmArgs> gemm;
  Kernel<struct CompressArgs> compress;
  Kernel<struct ArrangeArgs> arrange;
  Kernel<struct PackTrellisArgs> pack_trellis;
  Kernel<struct UnpackTrellisArgs> unpack_trellis;
  Kernel<struct DecodeTrellisArgs> decode_trellis;
  Kernel<struct TrellisProductArgs> trellis_product;
  Kernel<struct TrellisSearchArgs> search_trellis;
  Kernel<struct HadamardArgs> hadamard;

  // What gemm can read; the caller copies other operands first.
  int gemm_alignment;  // in bytes, of the operands' addresses and outer strides
  bool multiplies_fp8;
  bool (*reads_rows_of_b)(DType);  // it always reads a B whose columns are contiguous
  std::size_t (*gemm_scratch_bytes)(const GemmArgs&);
  std::size_t (*arranged_bytes)(const struct CompressedMatrix&);
};

}  // namespace nvc::ops
