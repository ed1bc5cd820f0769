#include "kernels/cuda/tensor/install.cuh"

namespace nvc::ops::cuda {
namespace {

int attribute(cudaDeviceAttr which) {
  // The card of the queue that this thread used last.
  int card = 0;
  check(cudaGetDevice(&card), "reading its properties");
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, card), "reading its properties");
  return value;
}

}  // namespace

int multiprocessor_count() { return attribute(cudaDevAttrMultiProcessorCount); }
int shared_memory_limit() { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

void install_tuned(KernelTable& table, bool hopper) {
  install_map(table);
  install_select(table);
  install_gemm(table);
  install_sparse(table);
  install_trellis_product(table);
  install_hadamard(table);
  if (hopper) install_hopper_gemm(table);
}

}  // namespace nvc::ops::cuda
