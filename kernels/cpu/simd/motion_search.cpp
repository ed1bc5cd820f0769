#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/motion_strip.h"
#include "kernels/reference/motion_loops.h"

namespace nvc::NVC_ISA {
namespace {

__m128i load_16(const std::uint8_t* bytes) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
}

__m128i load_8_and_8(const std::uint8_t* low, const std::uint8_t* high) {
  return _mm_unpacklo_epi64(_mm_loadu_si64(low), _mm_loadu_si64(high));
}

void interpolate_strip(const InterpolateArgs& args, const PlanePlace& place) {
  constexpr int kFirstTap = first_tap_of<LumaFilter>(0);
  const StripWindow<LumaFilter> window(luma_of(args, place.picture, place.role), place.x + kFirstTap,
                                       place.y + kFirstTap, kStripLanes);
  const int fractions = place.role == SearchRole::kSource ? 1 : 4;
  const std::ptrdiff_t stride = args.planes.stride();
  for (int fraction_x = 0; fraction_x < fractions; ++fraction_x) {
    const FilteredStrip<LumaFilter> strip(window, kStripLanes, fraction_x, fractions > 1);
    for (int fraction_y = 0; fraction_y < fractions; ++fraction_y) {
      std::uint8_t* const to = args.planes.origin(place.picture, place.role, 4 * fraction_y + fraction_x) +
                               place.y * stride + place.x;
      strip.filter_down(fraction_y, [&](int y, StripRow row) {
        const auto values = __m256i((row + (1 << (kSampleToByteBits - 1))) >> kSampleToByteBits);
        __builtin_prefetch(to + y * stride + 64, 1);
        _mm_storeu_si128(
            reinterpret_cast<__m128i*>(to + y * stride),
            _mm_packus_epi16(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1)));
      });
    }
  }
}

void interpolate(Queue& queue, const InterpolateArgs& args) {
  const int rows = args.planes.rows() / kStripLanes;
  for_each_plane_row(queue, args.batch, kSearchRoles, rows, [&](int picture, SearchRole role, int row) {
    for (int x = -kSearchBorder; x < args.planes.width + kSearchBorder; x += kStripLanes) {
      interpolate_strip(args, {picture, role, x, row * kStripLanes - kSearchBorder});
    }
  });
}

struct Matcher : SingleLane {
  static int absolute_difference(const std::uint8_t* a, const std::uint8_t* b, std::ptrdiff_t stride) {
    __m128i sums{};
    for (int y = 0; y < kProposalBlock; y += 2, a += 2 * stride, b += 2 * stride) {
      sums += _mm_sad_epu8(load_8_and_8(a, a + stride), load_8_and_8(b, b + stride));
    }
    return static_cast<int>(sums[0] + sums[1]);
  }
};

// A tile's bytes lie in one piece, or each of its cells has a place of its own.
template <bool kInPieces>
struct TileRows {
  const std::uint8_t* cells[kInPieces ? 4 : 1];
  std::ptrdiff_t stride;

  [[nodiscard]] NVC_INLINE const std::uint8_t* start(int y, int column = 0) const {
    return kInPieces ? cells[y / kCellSize * 2 + column] + y % kCellSize * stride : cells[0] + y * stride;
  }
  [[nodiscard]] NVC_INLINE __m128i load(int y) const {
    return kInPieces ? load_8_and_8(start(y), start(y, 1)) : load_16(start(y));
  }
};

// A tile is measured in four vectors of bytes. Each holds one row of every 4x4 patch.
struct Tile8x8 {
  static constexpr int kWidth = 8;
  static constexpr int kHeight = 8;
  using Words = std::int16_t __attribute__((vector_size(16)));
  using Ints = std::int32_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));

  template <class Rows>
  static NVC_INLINE Words load(const Rows& from, int y) {
    return Words(load_8_and_8(from.start(y), from.start(y + kPatch)));
  }
  static Words byte_pairs(Words bytes, Words signs) {
    return Words(_mm_maddubs_epi16(__m128i(bytes), __m128i(signs)));
  }
  static Ints word_pairs(Words words, Ints signs) {
    return Ints(_mm_madd_epi16(__m128i(words), __m128i(signs)));
  }
};

#ifdef __AVX512BW__
struct WideTile {
  static constexpr int kWidth = 16;
  static constexpr int kHeight = 16;
  using Words = std::int16_t __attribute__((vector_size(64)));
  using Ints = std::int32_t __attribute__((vector_size(64)));
  using Floats = float __attribute__((vector_size(64)));

  template <class Rows>
  static NVC_INLINE Words load(const Rows& from, int y) {
    __m512i rows = _mm512_zextsi128_si512(from.load(y));
    rows = _mm512_inserti32x4(rows, from.load(y + kPatch), 1);
    rows = _mm512_inserti32x4(rows, from.load(y + 2 * kPatch), 2);
    return Words(_mm512_inserti32x4(rows, from.load(y + 3 * kPatch), 3));
  }
  static Words byte_pairs(Words bytes, Words signs) {
    return Words(_mm512_maddubs_epi16(__m512i(bytes), __m512i(signs)));
  }
  static Ints word_pairs(Words words, Ints signs) {
    return Ints(_mm512_madd_epi16(__m512i(words), __m512i(signs)));
  }
};
#else
struct WideTile {
  static constexpr int kWidth = 16;
  static constexpr int kHeight = 8;
  using Words = StripRow;
  using Ints = StripSums;
  using Floats = float __attribute__((vector_size(32)));

  template <class Rows>
  static NVC_INLINE Words load(const Rows& from, int y) {
    return Words(_mm256_set_m128i(from.load(y + kPatch), from.load(y)));
  }
  static Words byte_pairs(Words bytes, Words signs) {
    return Words(_mm256_maddubs_epi16(__m256i(bytes), __m256i(signs)));
  }
  static Ints word_pairs(Words words, Ints signs) { return pair_products(words, Words(signs)); }
};
#endif

// The transform across is split in two: pairs of bytes before the transform down, pairs of words after.
template <class Tile>
class Meter {
 public:
  Meter(const SearchPlanes& planes, const BlockArea& area) : planes_(planes), area_(area) {
    const std::uint8_t* const source = planes.origin(area.picture, SearchRole::kSource);
    for_each_tile([&](int tile, int x, int y) {
      const TileRows<false> samples{{source + planes.window(x, y)}, planes.stride()};
      source_[tile] = pair_up(samples, samples);
    });
  }

  template <class Predictions>
  [[nodiscard]] int distortion(const Predictions& predictions) const {
    Ints sums{};
    for_each_tile([&](int tile, int x, int y) {
      constexpr bool kInPieces = Predictions::kVaries && Tile::kWidth > kCellSize;
      TileRows<kInPieces> first{{}, planes_.stride()};
      TileRows<kInPieces> second = first;
      for (int k = 0; k < (kInPieces ? 2 * Tile::kHeight / kCellSize : 1); ++k) {
        const PredictionPair pair = predictions.at(x + k % 2 * kCellSize, y + k / 2 * kCellSize);
        first.cells[k] = pair.first;
        second.cells[k] = pair.second;
      }
      if (x == area_.left) prefetch_later_blocks(first, second);
      const Pairs prediction = pair_up(first, second);
      sums += half_distortion(prediction.sums, source_[tile].sums) +
              half_distortion(prediction.differences, source_[tile].differences);
    });
    int sum = 0;
    for (std::size_t lane = 0; lane < sizeof(Ints) / sizeof(int); ++lane) sum += sums[lane];
    return sum;
  }

 private:
  using Words = typename Tile::Words;
  using Ints = typename Tile::Ints;
  using Floats = typename Tile::Floats;
  static constexpr int kCacheLine = 64;

  // Of samples next to each other.
  struct Pairs {
    Words sums[kPatch];
    Words differences[kPatch];
  };

  template <class Body>
  NVC_INLINE void for_each_tile(const Body& body) const {
    int tile = 0;
    for (int y = area_.top; y < area_.bottom; y += Tile::kHeight) {
      for (int x = area_.left; x < area_.right; x += Tile::kWidth) body(tile++, x, y);
    }
  }

  // The planes outgrow the caches, and the next blocks of this colour mostly try the same vectors.
  template <class Rows>
  NVC_INLINE void prefetch_later_blocks(const Rows& first, const Rows& second) const {
    const int side = area_.right - area_.left;
    const int ahead = maximum(2 * side, kCacheLine) + side / 2;
    for (int y = 0; y < Tile::kHeight; ++y) {
      for (const Rows* rows : {&first, &second}) __builtin_prefetch(rows->start(y) + ahead, 0, 2);
    }
  }

  // Of the sum of two tiles.
  template <class Rows>
  static NVC_INLINE Pairs pair_up(const Rows& first, const Rows& second) {
    const Words plus_plus = Words{} + 0x0101;
    const Words plus_minus = Words{} + (1 - 0x0100);
    Pairs pairs;
    for (int y = 0; y < kPatch; ++y) {
      const Words a = Tile::load(first, y);
      const Words b = Tile::load(second, y);
      pairs.sums[y] = Tile::byte_pairs(a, plus_plus) + Tile::byte_pairs(b, plus_plus);
      pairs.differences[y] = Tile::byte_pairs(a, plus_minus) + Tile::byte_pairs(b, plus_minus);
    }
    return pairs;
  }

  [[nodiscard]] NVC_INLINE Ints half_distortion(const Words* prediction, const Words* source) const {
    Words rows[kPatch];
    for (int y = 0; y < kPatch; ++y) rows[y] = prediction[y] - source[y];
    hadamard(rows[0], rows[1], rows[2], rows[3]);
    return column_distortion(rows, Ints{} + 0x10001) + column_distortion(rows, Ints{} + (1 - 0x10000));
  }

  [[nodiscard]] NVC_INLINE Ints column_distortion(const Words* rows, Ints signs) const {
    Floats column[kPatch];
    for (int y = 0; y < kPatch; ++y)
      column[y] = __builtin_convertvector(Tile::word_pairs(rows[y], signs), Floats);
    return energy_distortion(Ints(column_energy(column[0], column[1], column[2], column[3], area_.gain)));
  }

  Pairs source_[kLargestMotionBlock / Tile::kWidth * (kLargestMotionBlock / Tile::kHeight)];
  SearchPlanes planes_;
  BlockArea area_;
};

void refine(Queue& queue, const RefineArgs& args) {
  if (args.block_size == Tile8x8::kWidth) {
    refine_on_cpu<Meter<Tile8x8>>(queue, args);
  } else {
    refine_on_cpu<Meter<WideTile>>(queue, args);
  }
}

}  // namespace

void install_motion_search(KernelTable& table) {
  table.search.interpolate = interpolate;
  table.search.propose = propose_on_cpu<Matcher>;
  table.search.refine = refine;
}

}  // namespace nvc::NVC_ISA
