#include "codec/syntax/motion_coding.h"

#include "codec/syntax/motion_syntax.h"
#include "entropy/binary_coder.h"
#include "entropy/bytes.h"
#include "kernels/runtime/thread_pool.h"

namespace nvc {
namespace {

void check_size(std::size_t cells, const FieldFormat& format) {
  if (format.columns < 0 || format.rows < 0 || format.bands < 1 ||
      static_cast<std::ptrdiff_t>(cells) != row_offset(format.rows, format.columns)) {
    throw Error(ErrorKind::kUsage, "a motion field does not have the size that it is said to have");
  }
}

template <class BinaryCoder, class Cell>
void code_band(BinaryCoder& coder, std::span<Cell> field, const FieldFormat& format, int band) {
  const auto top_of = [&](int index) {
    return minimum(format.rows, ceil_div(format.rows, kRootCells) * index / format.bands * kRootCells);
  };
  const int rows = top_of(band + 1) - top_of(band);
  MotionContexts contexts = initial_motion_contexts();
  MotionSyntax(coder, contexts,
               field.subspan(row_offset(top_of(band), format.columns), row_offset(rows, format.columns)),
               format.columns, rows, format.two_references)
      .code();
}

}  // namespace

std::vector<std::uint8_t> encode_motion(std::span<const MotionCell> field, const FieldFormat& format,
                                        ThreadPool& threads) {
  check_size(field.size(), format);
  std::vector<std::vector<std::uint8_t>> bands(format.bands);
  threads.for_each(format.bands, [&](int band) {
    BinaryEncoder encoder;
    code_band(encoder, field, format, band);
    bands[band] = std::move(encoder).finish();
  });
  ByteWriter out;
  for (const std::vector<std::uint8_t>& band : bands) {
    if (&band != &bands.back()) out.varint(band.size());
    out.append(band);
  }
  return out.release();
}

void decode_motion(std::span<const std::uint8_t> bytes, const FieldFormat& format,
                   std::span<MotionCell> field, ThreadPool& threads) {
  check_size(field.size(), format);
  ByteReader in(bytes);
  std::vector<std::span<const std::uint8_t>> bands(format.bands);
  for (auto& band : bands) band = in.take(&band != &bands.back() ? in.varint() : in.remaining());
  threads.for_each(format.bands, [&](int band) {
    BinaryDecoder decoder(bands[band]);
    code_band(decoder, field, format, band);
  });
}

}  // namespace nvc
