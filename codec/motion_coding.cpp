#include "codec/motion_coding.h"

#include "codec/motion_syntax.h"
#include "entropy/binary_coder.h"

namespace nvc {
namespace {

template <class BinaryCoder, class Cell>
void code_field(BinaryCoder& coder, std::span<Cell> field, int columns, int rows, bool two_references) {
  if (columns < 0 || rows < 0 || std::ssize(field) != row_offset(rows, columns)) {
    throw Error(ErrorKind::kUsage, "a motion field does not have the size that it is said to have");
  }
  MotionContexts contexts = initial_motion_contexts();
  MotionSyntax(coder, contexts, field, columns, rows, two_references).code();
}

}  // namespace

std::vector<std::uint8_t> encode_motion(std::span<const MotionCell> field, int columns, int rows,
                                        bool two_references) {
  BinaryEncoder encoder;
  code_field(encoder, field, columns, rows, two_references);
  return std::move(encoder).finish();
}

void decode_motion(std::span<const std::uint8_t> bytes, int columns, int rows, bool two_references,
                   std::span<MotionCell> field) {
  BinaryDecoder decoder(bytes);
  code_field(decoder, field, columns, rows, two_references);
}

}  // namespace nvc
