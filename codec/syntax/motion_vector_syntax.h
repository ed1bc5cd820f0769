// The syntax of a new cell, as differences from a predictor. See docs/motion.md.
#pragma once

#include <bit>
#include <cstdlib>

#include "codec/syntax/motion_contexts.h"
#include "kernels/motion/vector_rate.h"
#include "kernels/runtime/error.h"

namespace nvc {

// The bits in a magnitude, up to a limit.
inline int bit_length(int value, int limit) {
  return std::min(static_cast<int>(std::bit_width(static_cast<unsigned>(std::abs(value)))), limit);
}

// A number starts with its count of bits, in unary. `code_bit` is given each bit, and the count so far.
// A decoder's `wanted` values are arbitrary: its coder ignores the bits that it is given.
template <class CodeBit>
int code_length(int wanted, const CodeBit& code_bit) {
  constexpr int kLongest = 16;
  int length = 0;
  while (length < kLongest && code_bit(std::abs(wanted) >> length != 0, length)) ++length;
  return length;
}

template <class Coder>
int code_number(Coder& coder, MotionContexts& contexts, int length, int wanted) {
  if (length == 0) return 0;
  int magnitude = 1;
  for (int rest = length - 2; rest >= 0; --rest) {
    const bool bit = (std::abs(wanted) >> rest & 1) != 0;
    const bool coded = magnitude == 1 ? code_adaptive(coder, bit, contexts.top_bit[std::min(rest, 3)])
                                      : coder.code(bit, kEvenChance);
    magnitude = 2 * magnitude + (coded ? 1 : 0);
  }
  return coder.code(wanted < 0, kEvenChance) ? -magnitude : magnitude;
}

template <class Coder>
class VectorSyntax {
 public:
  // The rival is another neighbour's cell. The further off it is, the larger differences tend to be.
  VectorSyntax(Coder& coder, MotionContexts& contexts, const MotionCell& predictor, const MotionCell& rival)
      : coder_(coder), contexts_(contexts), predictor_(predictor), rival_(rival) {}

  MotionCell code(const MotionCell& wanted, bool two_references) {
    if (two_references) mode_ = code_mode(wanted.mode);
    const bool l1_first = mode_ == MotionMode::kL1;
    const Offset first = code_offset(mode_ == MotionMode::kBoth ? kFirstOfTwo : kOnly,
                                     offset(wanted, l1_first), offset(rival_, l1_first), 0);
    const Offset second = mode_ == MotionMode::kBoth ? code_second(offset(wanted, true), first) : first;
    const MotionCell cell =
        make_cell(mode_, predictor_.l0_x + first.x, predictor_.l0_y + first.y, predictor_.l1_x + second.x,
                  predictor_.l1_y + second.y, predictor_.origin);
    if (!within_vector_range(cell)) throw Error(ErrorKind::kDamaged, "a motion vector is out of range");
    return cell;
  }

 private:
  struct Offset {
    int x;
    int y;
  };

  // The kinds of number that an offset's components are.
  struct Kinds {
    int x;
    int y;
    int second;
  };
  static constexpr Kinds kOnly{0, 1, 0};
  static constexpr Kinds kFirstOfTwo{0, 2, 0};
  static constexpr Kinds kSecond{3, 4, 1};
  static constexpr Kinds kSecondMirrored{5, 6, 1};

  [[nodiscard]] Offset offset(const MotionCell& cell, bool l1) const {
    if (l1) return {cell.l1_x - predictor_.l1_x, cell.l1_y - predictor_.l1_y};
    return {cell.l0_x - predictor_.l0_x, cell.l0_y - predictor_.l0_y};
  }

  [[nodiscard]] int mode_changed() const { return mode_ != predictor_.mode ? 1 : 0; }

  MotionMode code_mode(MotionMode wanted) {
    const auto predicted = static_cast<int>(predictor_.mode);
    if (!code_adaptive(coder_, wanted != MotionMode::kBoth, contexts_.one_sided[predicted]))
      return MotionMode::kBoth;
    const bool l1 = code_adaptive(coder_, wanted == MotionMode::kL1, contexts_.l1[predicted]);
    return l1 ? MotionMode::kL1 : MotionMode::kL0;
  }

  // Steady motion changes both vectors by as much, in opposite senses.
  Offset code_second(Offset wanted, Offset first) {
    const int before = std::abs(first.x) + std::abs(first.y);
    const Offset rest{wanted.x + first.x, wanted.y + first.y};
    const bool cheaper = Coder::kWrites && vector_rate(rest.x, rest.y) < vector_rate(wanted.x, wanted.y);
    const Offset rival = offset(rival_, true);
    if (before == 0 ||
        !code_adaptive(coder_, cheaper, contexts_.mirrored[mode_changed()][bit_length(before - 1, 4)])) {
      return code_offset(kSecond, wanted, rival, before);
    }
    const Offset coded = code_offset(kSecondMirrored, rest, {rival.x + first.x, rival.y + first.y}, before);
    return {coded.x - first.x, coded.y - first.y};
  }

  Offset code_offset(const Kinds& kinds, Offset wanted, Offset rival, int before) {
    const int x = code_component(wanted.x, kinds.x, kinds.second, before, rival.x);
    const int before_y = 2 * std::abs(x) + std::min(before, 1);
    return {x, code_component(wanted.y, kinds.y, kinds.second, before_y, rival.y)};
  }

  int code_component(int wanted, int kind, int second, int before, int rival) {
    auto& by_before = contexts_.longer_by_before[kind][bit_length(before, 5)];
    auto& by_spread = contexts_.longer_by_spread[second][bit_length(rival, 5)];
    auto& by_mode = contexts_.longer_by_mode[static_cast<int>(mode_)][mode_changed()];
    const int length = code_length(wanted, [&](bool longer, int so_far) {
      return code_adaptive(coder_, longer, contexts_.longer_by_kind[kind][std::min(so_far, 7)],
                           by_before[std::min(so_far, 2)], by_spread[std::min(so_far, 4)],
                           by_mode[std::min(so_far, 1)]);
    });
    return code_number(coder_, contexts_, length, wanted);
  }

  Coder& coder_;
  MotionContexts& contexts_;
  MotionCell predictor_;
  MotionCell rival_;
  MotionMode mode_ = MotionMode::kL0;
};

}  // namespace nvc
