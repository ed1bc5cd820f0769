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

template <class BinaryCoder>
void code_global_motion(BinaryCoder& coder, bool two_references, GlobalMotion& motion) {
  MotionContexts contexts = initial_motion_contexts();
  for (int component = 0; component < (two_references ? 4 : 2); ++component) {
    int before = 0;
    for (int term = 0; term < GlobalMotion::kTerms; ++term) {
      // Steady motion gives a B frame's L1 the opposite of L0's.
      const int predicted = component < 2 ? 0 : -motion.coefficients[component - 2][term];
      int& coefficient = motion.coefficients[component][term];
      const int wanted = coefficient - predicted;
      const int length = code_length(wanted, [&](bool longer, int so_far) {
        return code_adaptive(coder, longer,
                             contexts.global_by_term[component / 2][term < 3 ? minimum(term, 1) : 2],
                             contexts.global_by_before[term > 0 ? 1 : 0][clamped(so_far - before + 4, 0, 9)]);
      });
      before = length;
      coefficient = predicted + code_number(coder, contexts, length, wanted);
      if (std::abs(coefficient) > GlobalMotion::kLargest)
        throw Error(ErrorKind::kDamaged, "its global motion is out of range");
    }
  }
}

// It starts the first slice.
template <class BinaryCoder>
void code_derivation(BinaryCoder& coder, const FieldFormat& format, Derivation& derivation) {
  if (!format.may_derive) return;
  derivation.temporal = coder.code(derivation.temporal, kCertain * 3 / 4);
  derivation.matches = derivation.temporal && coder.code(derivation.matches, kCertain * 3 / 4);
  if (!coder.code(derivation.global.has_value(), kCertain / 4)) return;
  GlobalMotion motion = derivation.global.value_or(GlobalMotion());
  code_global_motion(coder, format.two_references, motion);
  derivation.global = motion;
}

template <class BinaryCoder, class Cell>
void code_slice(BinaryCoder& coder, std::span<Cell> field, const FieldFormat& format,
                const Derivation& derivation, int slice) {
  const auto top_of = [&](int index) {
    return minimum(format.rows, ceil_div(format.rows, kRootCells) * index / format.slices * kRootCells);
  };
  const int rows = top_of(slice + 1) - top_of(slice);
  MotionContexts contexts = initial_motion_contexts();
  MotionSyntax(coder, contexts,
               field.subspan(row_offset(top_of(slice), format.columns), row_offset(rows, format.columns)),
               format.columns, rows, format.two_references, derivation)
      .code();
}

}  // namespace

std::vector<std::uint8_t> encode_motion(std::span<const MotionCell> field, const FieldFormat& format,
                                        ThreadPool& threads, Derivation derivation) {
  check_size(field.size(), format);
  const auto is_used = [&](MotionOrigin origin) {
    return format.may_derive && derivation.offers(origin) &&
           std::ranges::find(field, origin, &MotionCell::origin) != field.end();
  };
  derivation.temporal = is_used(MotionOrigin::kTemporal);
  if (!is_used(MotionOrigin::kGlobal)) derivation.global.reset();
  BinaryEncoder first;
  code_derivation(first, format, derivation);
  std::vector<std::vector<std::uint8_t>> slices(format.slices);
  threads.for_each(format.slices, [&](int slice) {
    BinaryEncoder encoder = slice == 0 ? first : BinaryEncoder();
    code_slice(encoder, field, format, derivation, slice);
    slices[slice] = std::move(encoder).finish();
  });
  ByteWriter out;
  for (const std::vector<std::uint8_t>& slice : slices) {
    if (&slice != &slices.back()) out.varint(slice.size());
    out.append(slice);
  }
  return out.release();
}

Derivation decode_motion(std::span<const std::uint8_t> bytes, const FieldFormat& format,
                         std::span<MotionCell> field, ThreadPool& threads) {
  check_size(field.size(), format);
  ByteReader in(bytes);
  std::vector<std::span<const std::uint8_t>> slices(format.slices);
  for (auto& slice : slices) slice = in.take(&slice != &slices.back() ? in.varint() : in.remaining());
  Derivation derivation;
  BinaryDecoder first(slices[0]);
  code_derivation(first, format, derivation);
  threads.for_each(format.slices, [&](int slice) {
    BinaryDecoder decoder = slice == 0 ? first : BinaryDecoder(slices[slice]);
    code_slice(decoder, field, format, derivation, slice);
  });
  return derivation;
}

}  // namespace nvc
