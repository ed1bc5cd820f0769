// The distortions of the latest candidates in one of the motion search's largest blocks. Over half of all
// that is tried was tried before, by an earlier pass or a larger block.
#pragma once

#include "kernels/cpu/simd/source_squares.h"

namespace nvc::NVC_ISA {

constexpr int kCacheLine = 64;
constexpr int kSquaresAcross = kLargestMotionBlock / kSquare;
constexpr int kBlockSquares = kSquaresAcross * kSquaresAcross;

// It lies in scratch memory, which clear() makes valid.
class alignas(kCacheLine) SearchMemo {
 public:
  using Square = SourceSquares<1>::Cells;

  NVC_INLINE void clear() { entered_ = 0; }

  NVC_INLINE void prefetch() const {
    const auto* const end = reinterpret_cast<const std::byte*>(squares_ + held());
    for (const auto* at = reinterpret_cast<const std::byte*>(this); at < end; at += kCacheLine)
      __builtin_prefetch(at, 0, 2);
  }

  // A candidate's squares. `wanted` has a bit for each that must be valid; measure(missing, squares) fills in
  // those that are not yet.
  template <class Measure>
  NVC_INLINE const Square* squares(MotionKey key, unsigned wanted, const Measure& measure) {
    const int entry = find_or_enter(key);
    if (const unsigned missing = wanted & ~known_[entry]; missing != 0) measure(missing, squares_[entry]);
    known_[entry] |= wanted;
    return squares_[entry];
  }

 private:
  static constexpr int kEntries = 128;

  [[nodiscard]] NVC_INLINE int held() const { return minimum(entered_, kEntries); }

  NVC_INLINE int find_or_enter(MotionKey key) {
    const auto equal_from = [&](int first) {
      return _mm256_movemask_pd(__m256d(load_vector<Vector<MotionKey, 4>>(keys_ + first) == key));
    };
    for (int first = 0; first < held(); first += 8) {
      const int entry = first + __builtin_ctz(equal_from(first) | equal_from(first + 4) << 4 | 1 << 8);
      if (entry < minimum(first + 8, held())) return entry;
    }
    const int entry = entered_++ % kEntries;
    keys_[entry] = key;
    known_[entry] = 0;
    for (int square = 0; square < kBlockSquares; square += kCacheLine / sizeof(Square))
      __builtin_prefetch(&squares_[(entry + 2) % kEntries][square], 1);
    return entry;
  }

  MotionKey keys_[kEntries];
  std::uint16_t known_[kEntries];
  int entered_;
  alignas(kCacheLine) Square squares_[kEntries][kBlockSquares];
};

}  // namespace nvc::NVC_ISA
