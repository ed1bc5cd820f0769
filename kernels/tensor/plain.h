// The plain form of every tensor kernel, for the host and the GPU. A kernel's arguments are also its
// definition: items() counts independent pieces of work, and operator() does one. A back end supplies the
// loop over them, and then replaces the entries that it has tuned.
#pragma once

#include "kernels/gemm/bit_packing.h"
#include "kernels/table.h"
#include "kernels/tensor/map.h"
#include "kernels/tensor/sparse.h"
#include "kernels/tensor/trellis.h"

namespace nvc::ops {

struct PackBitsArgs {
  BitStream stream;
  Fault fault;  // a value does not fit

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return stream.groups(); }
  NVC_INLINE void operator()(std::ptrdiff_t group) const { fault.raise_unless(stream.pack_group(group)); }
};

struct UnpackBitsArgs {
  BitStream stream;

  [[nodiscard]] NVC_INLINE std::ptrdiff_t items() const { return stream.groups(); }
  NVC_INLINE void operator()(std::ptrdiff_t group) const { stream.unpack_group(group); }
};

// Loop::run(queue, args) calls args(0) to args(args.items() - 1), in any order.
template <class Loop>
TensorKernels plain_kernels() {
  return {.map = Loop::run,
          .select = Loop::run,
          .depthwise = Loop::run,
          .pack_bits = Loop::run,
          .unpack_bits = Loop::run,
          .gemm = Loop::run,
          .compress = Loop::run,
          .arrange = Loop::run,
          .pack_trellis = Loop::run,
          .unpack_trellis = Loop::run,
          .decode_trellis = Loop::run,
          .trellis_product = Loop::run,
          .search_trellis = Loop::run,
          .hadamard = Loop::run,
          .gemm_alignment = 1,
          .multiplies_fp8 = true,
          .reads_rows_of_b = [](DType type) { return type != DType::kI8; },
          .gemm_scratch_bytes = [](const GemmArgs&) { return std::size_t{0}; },
          .arranged_bytes = ArrangeArgs::dense_bytes};
}

// What each back end's tensor/ folder gives a context. The SIMD ones replace entries of the reference's.
namespace reference {
void install(KernelTable& table);
}  // namespace reference
namespace avx2 {
void install(KernelTable& table);
}  // namespace avx2
namespace avx512bw {
void install(KernelTable& table);
}  // namespace avx512bw
namespace avx512vnni {
void install(KernelTable& table);
void install_amx_gemm(KernelTable& table);
}  // namespace avx512vnni
namespace cuda {
void install_core(KernelTable& table);
void install_tuned(KernelTable& table, bool hopper);
}  // namespace cuda

}  // namespace nvc::ops
