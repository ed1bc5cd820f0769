// Bit packing and 2:4 compression, which move whole groups with pext and pdep.
#include "kernels/ops/simd/install.h"

namespace nvc::ops::NVC_ISA {
namespace {

constexpr std::ptrdiff_t kGroupsPerTask = 1 << 14;

// Calls wide(group, mask) where eight bytes can be moved without leaving the task's own, and narrow(group)
// elsewhere.
template <class Wide, class Narrow>
NVC_INLINE void for_each_group(Queue& queue, const BitStream& stream, const Wide& wide,
                               const Narrow& narrow) {
  const std::uint64_t mask = 0x0101010101010101ULL * ((1U << stream.bits) - 1);
  parallel_for(queue, static_cast<int>(ceil_div(stream.groups(), kGroupsPerTask)), [&](int task) {
    const std::ptrdiff_t end = minimum(stream.groups(), (task + 1) * kGroupsPerTask);
    std::ptrdiff_t group = task * kGroupsPerTask;
    for (; group + 8 < end; ++group) wide(group, mask);
    for (; group < end; ++group) narrow(group);
  });
}

void raise_unless(bool holds, std::int32_t& fault) {
  if (!holds) __atomic_store_n(&fault, 1, __ATOMIC_RELAXED);
}

void pack(Queue& queue, const BitStream& stream, std::int32_t* fault) {
  for_each_group(
      queue, stream,
      [=](std::ptrdiff_t group, std::uint64_t mask) {
        const auto values = load_vector<std::uint64_t>(stream.values + 8 * group);
        raise_unless((values & ~mask) == 0, *fault);
        store_vector(stream.packed + group * stream.bits, _pext_u64(values, mask));
      },
      [&](std::ptrdiff_t group) { raise_unless(stream.pack_group(group), *fault); });
}

void unpack(Queue& queue, const BitStream& stream) {
  for_each_group(
      queue, stream,
      [=](std::ptrdiff_t group, std::uint64_t mask) {
        store_vector(stream.values + 8 * group,
                     _pdep_u64(load_vector<std::uint64_t>(stream.packed + group * stream.bits), mask));
      },
      [&](std::ptrdiff_t group) { stream.unpack_group(group); });
}

// Group holds four elements, and Pair two.
template <class Group, class Pair>
bool compress_group(const std::uint8_t* dense, bool is_float, std::uint8_t* kept, unsigned& nibble) {
  constexpr int kBits = 2 * sizeof(Group);
  constexpr std::uint64_t kElement = (1U << kBits) - 1;
  constexpr std::uint64_t kSigns = static_cast<Group>(~0ULL) / kElement << (kBits - 1);
  constexpr std::uint64_t kMagnitudes = kSigns - (kSigns >> (kBits - 1));
  const auto group = load_vector<Group>(dense);
  // Any bit of a magnitude carries into its sign's place.
  nibble = sparse_nibble(_pext_u64(((group & kMagnitudes) + kMagnitudes) | (is_float ? 0 : group), kSigns));
  const std::uint64_t places =
      kElement << (kBits * kept_position(nibble, 0)) | kElement << (kBits * kept_position(nibble, 1));
  store_vector(kept, static_cast<Pair>(_pext_u64(group, places)));
  return nibble != 0;
}

void compress(Queue& queue, const Matrices& dense, const CompressedMatrix& matrix, std::int32_t* fault) {
  const auto compress_one = bytes_of(dense.type) == 1 ? compress_group<std::uint32_t, std::uint16_t>
                                                      : compress_group<std::uint64_t, std::uint32_t>;
  parallel_for(queue, matrix.m, [&](int row) {
    const int whole = dense.column_stride == 1 ? matrix.k / 8 : 0;
    for (int byte = 0; byte < whole; ++byte) {
      unsigned nibbles[2];
      for (int half = 0; half < 2; ++half) {
        raise_unless(compress_one(dense.address(0, row, 8 * byte + 4 * half), dense.type != DType::kI8,
                                  matrix.values.address(0, row, 4 * byte + 2 * half), nibbles[half]),
                     *fault);
      }
      matrix.metadata[row_offset(row, matrix.row_bytes()) + byte] = nibbles[0] | nibbles[1] << 4;
    }
    for (int byte = whole; byte < matrix.row_bytes(); ++byte)
      raise_unless(matrix.compress_byte(dense, row, byte), *fault);
  });
}

}  // namespace

void install_bits(OpTable& table) {
  table.bits = {pack, unpack};
  table.sparse.compress = compress;
}

}  // namespace nvc::ops::NVC_ISA
