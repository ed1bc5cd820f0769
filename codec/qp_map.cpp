#include "codec/qp_map.h"

#include <cstdlib>

#include "entropy/adaptive_bit.h"

namespace nvc {
namespace {

constexpr LogOdds kOne = 1 << kLogOddsBits;

// Written once for both directions; a decoder's `wanted` values are arbitrary.
template <class Coder>
class QpMapSyntax {
 public:
  explicit QpMapSyntax(Coder& coder) : coder_(coder) {}

  void code(QpMap& map) {
    std::vector<int>& offsets = map.offsets;
    for (int at = 0; at < std::ssize(offsets); ++at) {
      const bool has_above = at >= map.columns;
      const int first = has_above ? offsets[at - map.columns] : 0;
      const int left = at % map.columns > 0 ? offsets[at - 1] : first;
      const int above = has_above ? first : left;
      const int corner = has_above && at % map.columns > 0 ? offsets[at - map.columns - 1] : above;
      // Follows an edge in either direction.
      const int usual = clamped(left + above - corner, minimum(left, above), maximum(left, above));
      offsets[at] = clamped(usual + code_change(offsets[at] - usual, left + above - 2 * usual), -kMaxQpOffset,
                            kMaxQpOffset);
    }
  }

 private:
  // `pull` is how far the other neighbour lies from the usual value.
  int code_change(int wanted, int pull) {
    const int context = minimum(std::abs(pull), 2);
    if (!code_adaptive(coder_, wanted != 0, changes_[context])) return 0;
    const int toward = pull < 0 ? -1 : 1;
    const int sign = code_adaptive(coder_, wanted * toward > 0, follows_pull_[context]) ? toward : -toward;
    int size = 1;
    while (size < 2 * kMaxQpOffset && code_adaptive(coder_, std::abs(wanted) > size, larger_[context]))
      ++size;
    return sign * size;
  }

  Coder& coder_;
  LogOdds changes_[3] = {-2 * kOne, -kOne / 2, kOne / 2};
  LogOdds follows_pull_[3] = {0, 2 * kOne, kOne};
  LogOdds larger_[3] = {-2 * kOne, -2 * kOne, -kOne / 2};
};

}  // namespace

std::vector<std::uint8_t> encode_qp_map(QpMap map) {
  BinaryEncoder encoder;
  QpMapSyntax(encoder).code(map);
  return std::move(encoder).finish();
}

QpMap decode_qp_map(std::span<const std::uint8_t> bytes, int width, int height) {
  BinaryDecoder decoder(bytes);
  QpMap map(width, height);
  QpMapSyntax(decoder).code(map);
  return map;
}

}  // namespace nvc
