// Arranging 2:4 matrices in the order that mma.sp and wgmma.sp read.
#include "kernels/cuda/tensor/gemm_tile.cuh"

namespace nvc::ops::cuda {
namespace {

// The word that `lane` gives the instruction for the 16 rows from `top` and the groups from `first`.
__device__ unsigned metadata_word(const CompressedMatrix& matrix, int top, int first, int lane, Fault fault) {
  const int row = top + lane / 4;
  const int t = lane % 4;
  unsigned word = 0;
  for (int i = 0; i < 8; ++i) {
    const unsigned nibble = bytes_of(matrix.values.type) == 1
                                ? matrix.nibble(row + t % 2 * 8, first + t / 2 * 8 + i)
                                : matrix.nibble(row + i / 4 * 8, first + t % 2 * 4 + i % 4);
    fault.raise_unless(is_sparse_nibble(nibble));
    word |= nibble << (4 * i);
  }
  return word;
}

// A thread takes one piece of the values and one word of the metadata.
constexpr int kArrangeThreads = SparseBlock::kValueBytes / 16;

__global__ void arrange_kernel(const CompressedMatrix matrix, int stages, std::uint8_t* arranged,
                               Fault fault) {
  std::uint8_t* block = arranged + row_offset(blockIdx.x, SparseBlock::kBytes);
  const int top = blockIdx.x / stages * kTileRows;
  const int stage = blockIdx.x % stages;
  const int element = bytes_of(matrix.values.type);

  const int row = threadIdx.x / 4;
  const int first = stage * SparseBlock::kRowBytes + threadIdx.x % 4 * 16;
  const int length = top + row < matrix.m ? matrix.k / 2 * element - first : 0;
  const std::uint8_t* from = matrix.values.address(0, top + row, 0) + first;
  unsigned words[4] = {};
  if (length >= 16 && reinterpret_cast<std::uintptr_t>(from) % 16 == 0) {
    load_words<4>(words, from);
  } else {
#pragma unroll
    for (int i = 0; i < 16; ++i) words[i / 4] |= (i < length ? from[i] : 0U) << (i % 4 * 8);
  }
  store_words<4>(block + swizzled<SparseBlock::kRowBytes>(row, threadIdx.x % 4), words);

  const int groups_per_step = 16 / element;
  reinterpret_cast<unsigned*>(block + SparseBlock::kValueBytes)[threadIdx.x] =
      metadata_word(matrix, top + threadIdx.x / (2 * kWarp) * 16,
                    (2 * stage + threadIdx.x % 2) * groups_per_step, threadIdx.x / 2 % kWarp, fault);
}

int block_count(const CompressedMatrix& matrix) {
  return ceil_div(matrix.m, kTileRows) * stage_count(matrix.k, matrix.values.type);
}

std::size_t arranged_bytes(const CompressedMatrix& matrix) {
  return row_offset(block_count(matrix), SparseBlock::kBytes);
}

void arrange(Queue& queue, const ArrangeArgs& args) {
  launch(queue, arrange_kernel, {dim3(block_count(args.matrix)), kArrangeThreads}, args.matrix,
         stage_count(args.matrix.k, args.matrix.values.type), args.arranged, args.fault);
}

}  // namespace

void install_sparse(KernelTable& table) {
  table.tensor.arranged_bytes = arranged_bytes;
  table.tensor.arrange = arrange;
}

}  // namespace nvc::ops::cuda
