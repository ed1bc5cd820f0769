#include "codec/syntax/motion_coding.h"

#include "codec/syntax/motion_syntax.h"
#include "entropy/binary_coder.h"
#include "entropy/bytes.h"
#include "kernels/runtime/thread_pool.h"

namespace nvc {
namespace {

void check_size(std::size_t cells, const FieldFormat& format) {
  if (format.columns < 0 || format.rows < 0 || format.slices < 1 ||
      static_cast<std::ptrdiff_t>(cells) != row_offset(format.rows, format.columns)) {
    throw Error(ErrorKind::kUsage, "a motion field does not have the size that it is said to have");
  }
}

template <class BinaryCoder, class Cell>
void code_slice(BinaryCoder& coder, std::span<Cell> field, const FieldFormat& format, int slice) {
  const auto top_of = [&](int index) {
    return minimum(format.rows, ceil_div(format.rows, kRootCells) * index / format.slices * kRootCells);
  };
  const int rows = top_of(slice + 1) - top_of(slice);
  MotionContexts contexts = initial_motion_contexts();
  MotionSyntax(coder, contexts,
               field.subspan(row_offset(top_of(slice), format.columns), row_offset(rows, format.columns)),
               format.columns, rows, format.two_references)
      .code();
}

}  // namespace

std::vector<std::uint8_t> encode_motion(std::span<const MotionCell> field, const FieldFormat& format,
                                        ThreadPool& threads) {
  check_size(field.size(), format);
  std::vector<std::vector<std::uint8_t>> slices(format.slices);
  threads.for_each(format.slices, [&](int slice) {
    BinaryEncoder encoder;
    code_slice(encoder, field, format, slice);
    slices[slice] = std::move(encoder).finish();
  });
  ByteWriter out;
  for (const std::vector<std::uint8_t>& slice : slices) {
    if (&slice != &slices.back()) out.varint(slice.size());
    out.append(slice);
  }
  return out.release();
}

void decode_motion(std::span<const std::uint8_t> bytes, const FieldFormat& format,
                   std::span<MotionCell> field, ThreadPool& threads) {
  check_size(field.size(), format);
  ByteReader in(bytes);
  std::vector<std::span<const std::uint8_t>> slices(format.slices);
  for (auto& slice : slices) slice = in.take(&slice != &slices.back() ? in.varint() : in.remaining());
  threads.for_each(format.slices, [&](int slice) {
    BinaryDecoder decoder(slices[slice]);
    code_slice(decoder, field, format, slice);
  });
}

}  // namespace nvc
