#include "kernels/ops/bits.h"

#include "kernels/ops/elementwise.h"

namespace nvc::ops {
namespace {

void check_width(const Checker& check, int bits) {
  check.that(bits >= 1 && bits <= 8, "a value has 1 to 8 bits");
}

std::ptrdiff_t bits_in(const Checker& check, const Tensor& words) {
  check.type("the input", words, {kU8, kI16, kI32});
  check.rank("the input", words, 1);
  return 8 * static_cast<std::ptrdiff_t>(words.bytes());
}

Tensor pack(Context& context, const Checker& check, const Tensor& values, int bits, DType word) {
  const Tensor flat = contiguous(context, values);
  Tensor words =
      context.zeros(word, {ceil_div<std::ptrdiff_t>(values.size() * bits, row_offset(8, bytes_of(word)))});
  check.type("the word", words, {kU8, kI16, kI32});
  const BitStream stream{flat.as<std::uint8_t>(), words.as<std::uint8_t>(), values.size(), bits};
  if (!context.accepts(context.kernels().pack_bits, {stream}))
    check.refuse("a value is above " + std::to_string((1 << bits) - 1));
  return words;
}

Tensor unpack(Context& context, const Tensor& words, int bits, DType type, const Shape& shape) {
  const Tensor flat = contiguous(context, words);
  Tensor values = context.empty(type, shape);
  context.kernels().unpack_bits(context.queue(),
                                {{values.as<std::uint8_t>(), flat.as<std::uint8_t>(), values.size(), bits}});
  return values;
}

}  // namespace

Tensor to_binary(Context& context, const Tensor& values, int bits, bool legacy) {
  const Checker check("to_binary");
  check_width(check, bits);
  check.type("the input", values, {kU8});
  Shape shape = values.shape;
  shape.push_back(bits);
  const Tensor binary = unpack(context, pack(context, check, values, bits, kU8), 1, kBool, shape);
  return contiguous(context, legacy ? binary.flipped(-1) : binary);
}

Tensor from_binary(Context& context, const Tensor& binary, int bits, bool legacy) {
  const Checker check("from_binary");
  check_width(check, bits);
  check.type("the input", binary, {kBool});
  check.that(binary.rank() > 0 && binary.extent(-1) == bits, "the last axis must have an entry for each bit");
  return unpack(context, pack(context, check, legacy ? binary.flipped(-1) : binary, 1, kU8), bits, kU8,
                Shape(binary.shape.begin(), binary.shape.end() - 1));
}

PackedBools pack_bools_into_integers(Context& context, const Tensor& bools, DType word) {
  const Checker check("pack_bools_into_integers");
  check.type("the input", bools, {kBool});
  check.rank("the input", bools, 1);
  const Tensor words = pack(context, check, bools, 1, word);
  return {words, static_cast<int>(bits_in(check, words) - bools.size())};
}

Tensor unpack_integers_into_bools(Context& context, const Tensor& words, int padding) {
  const Checker check("unpack_integers_into_bools");
  const std::ptrdiff_t bits = bits_in(check, words);
  check.that(padding >= 0 && padding < 8 * bytes_of(words.type) && padding <= bits,
             "the padding must lie within the last word");
  return unpack(context, words, 1, kBool, {bits - padding});
}

Tensor pack_integer_tensors(Context& context, const Tensor& values, int bits, DType word) {
  const Checker check("pack_integer_tensors");
  check_width(check, bits);
  check.type("the input", values, {kU8});
  check.that(values.size() * bits % row_offset(8, bytes_of(word)) == 0, "the values do not fill whole words");
  return pack(context, check, values, bits, word);
}

Tensor unpack_integer_tensors(Context& context, const Tensor& words, int bits) {
  const Checker check("unpack_integer_tensors");
  check_width(check, bits);
  check.that(bits_in(check, words) % bits == 0, "the words do not hold whole values");
  return unpack(context, words, bits, kU8, {bits_in(check, words) / bits});
}

}  // namespace nvc::ops
