#include "codec/motion_coding.h"

#include "codec/motion_syntax.h"
#include "entropy/binary_coder.h"

namespace nvc {
namespace {

template <class BinaryCoder>
class ModelledCoder {
 public:
  static constexpr bool kWrites = BinaryCoder::kWrites;

  explicit ModelledCoder(BinaryCoder& coder) : coder_(coder) {}

  bool flag(int context, bool bit) {
    bit = coder_.code(bit, models_[context].chance());
    models_[context].update(bit);
    return bit;
  }
  bool raw(bool bit) { return coder_.code(bit, kEvenChance); }

 private:
  BinaryCoder& coder_;
  std::array<AdaptiveBit, kMotionContexts> models_;
};

template <class BinaryCoder, class Cell>
void code_field(BinaryCoder& binary_coder, std::span<Cell> field, int columns, int rows,
                bool two_references) {
  if (columns < 0 || rows < 0 || std::ssize(field) != row_offset(rows, columns)) {
    throw Error(ErrorKind::kUsage, "a motion field does not have the size that it is said to have");
  }
  ModelledCoder coder(binary_coder);
  MotionSyntax(coder, field, columns, rows, two_references).code();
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
