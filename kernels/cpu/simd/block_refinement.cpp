// Measures the candidates of kernels/search/refinement.h, in squares of four cells.
#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/search_memo.h"
#include "kernels/reference/motion_loops.h"

namespace nvc::NVC_ISA {
namespace {

class Meter : public LoneBlock {
 public:
  NVC_INLINE Meter(const RefineArgs& pass, const BlockPlace& block)
      : LoneBlock(pass, block), memo_(reinterpret_cast<SearchMemo*>(args.memos)[largest_block()]) {
    if (args.block_size == kLargestMotionBlock && args.first_pass) memo_.clear();
    const bool comes_first =
        top % kLargestMotionBlock == 0 && left % kLargestMotionBlock < 2 * args.block_size;
    if (comes_first && args.reach > 0) memo_.prefetch();
    for (int y = top; y < bottom; y += kSquare) squares_ |= row_of_squares(square_at(left, y), right - left);
  }

  [[nodiscard]] NVC_INLINE int distortion(MotionKey key, bool /*wanted*/) {
    const SearchMemo::Square* const squares = memo_.squares(
        key, squares_, [&](unsigned missing, SearchMemo::Square* to) { measure(cell_of(key), missing, to); });
    if (args.block_size == kCellSize)
      return squares[square_at(left, top)][top / kCellSize % 2 * 2 + left / kCellSize % 2];
    SearchMemo::Square sums{};
    for (unsigned rest = squares_; rest != 0; rest &= rest - 1) sums += squares[__builtin_ctz(rest)];
    return fold_lanes(sums, [](auto a, auto b) { return a + b; });
  }

 private:
  // A band is as many squares side by side as make its rows whole vectors.
  static constexpr int kBandSquares = kVectorBytes / kSquare;

  // Squares count in raster order within a largest block.
  static NVC_INLINE int square_at(int x, int y) {
    return y % kLargestMotionBlock / kSquare * kSquaresAcross + x % kLargestMotionBlock / kSquare;
  }
  static NVC_INLINE unsigned row_of_squares(int first, int width) {
    return ((1U << ceil_div(width, kSquare)) - 1) << first;
  }

  [[nodiscard]] NVC_INLINE std::ptrdiff_t largest_block() const {
    const BlockField blocks{nullptr, ceil_div(args.planes.width, kLargestMotionBlock),
                            ceil_div(args.planes.height, kLargestMotionBlock)};
    return blocks.index(picture, left / kLargestMotionBlock, top / kLargestMotionBlock);
  }

  [[gnu::noinline]] void measure(const MotionCell& cell, unsigned missing, SearchMemo::Square* squares) {
    const SearchPlanes& planes = args.planes;
    const PredictionWindows first(planes, picture, cell, false);
    const PredictionWindows second(planes, picture, cell, true);
    while (missing != 0) {
      const int square = __builtin_ctz(missing);
      const int x = (left & -kLargestMotionBlock) + square % kSquaresAcross * kSquare;
      const int y = (top & -kLargestMotionBlock) + square / kSquaresAcross * kSquare;
      const auto take = [&](auto& sources, unsigned& loaded, int index, const auto& a, const auto& b) {
        if ((loaded >> index & 1U) == 0) sources[index].load({source(x, y), planes.stride()});
        loaded |= 1U << index;
        const auto cells = sources[index].distortions(a, b, cost);
        store_vector(squares + square, cells);
        missing &= ~row_of_squares(square, kLanesOf<decltype(cells)> / 4 * kSquare);
      };
      if (cell.origin != MotionOrigin::kZero) {
        SplitWindow windows[2];
        follow_derived_field(cell, x, y, windows);
        take(source_squares_, loaded_squares_, square, windows[0], windows[1]);
        continue;
      }
      const WholeWindow a{first.at(planes, x, y), planes.stride()};
      const WholeWindow b{second.at(planes, x, y), planes.stride()};
      // Far outside the picture, each square's window is moved back by itself.
      constexpr int kLast = kVectorBytes - kSquare;
      if (square % kBandSquares == 0 && (row_of_squares(square, kVectorBytes) & ~missing) == 0 &&
          first.at(planes, x + kLast, y) == a.first + kLast &&
          second.at(planes, x + kLast, y) == b.first + kLast) {
        take(source_bands_, loaded_bands_, square / kBandSquares, a, b);
      } else {
        take(source_squares_, loaded_squares_, square, a, b);
      }
    }
  }

  // DerivedFields::resolved and PredictionWindows for the four cells of a square, on both sides at once.
  NVC_INLINE void follow_derived_field(const MotionCell& cell, int x, int y,
                                       SplitWindow (&windows)[2]) const {
    const SearchPlanes& planes = args.planes;
    const MotionCell* const upper = args.derived.of(cell.origin) + cell_index(planes, x, y);
    const MotionCell* const lower = upper + planes.width / kCellSize;
    const auto of_cells = [&](std::size_t offset) {
      const auto word = [&](const MotionCell* from) {
        return load_vector<std::int32_t>(reinterpret_cast<const std::byte*>(from) + offset);
      };
      const Vector<std::int32_t, 4> four{word(upper), word(upper + 1), word(lower), word(lower + 1)};
      return shuffle<8, lanes_from<0>>(four, four);
    };
    const auto pairs = [](int across, int down) {
      return StripRow(StripSums{} +
                      static_cast<std::int32_t>((across & 0xFFFF) | static_cast<unsigned>(down) << 16));
    };
    const StripSums modes = cell.mode == MotionMode::kBoth ? of_cells(offsetof(MotionCell, mode)) & 0xFFFF
                                                           : StripSums{} + static_cast<int>(cell.mode);
    const StripSums in_l1 =
        (modes == static_cast<int>(MotionMode::kL1)) |
        ((modes == static_cast<int>(MotionMode::kBoth)) & StripSums{0, 0, 0, 0, -1, -1, -1, -1});
    const auto l0 = StripSums(StripRow(of_cells(offsetof(MotionCell, l0_x))) + pairs(cell.l0_x, cell.l0_y));
    const auto l1 = StripSums(StripRow(of_cells(offsetof(MotionCell, l1_x))) + pairs(cell.l1_x, cell.l1_y));
    const StripRow vectors =
        clamped(StripRow(in_l1 ? l1 : l0), StripRow{} - kMaxVector, StripRow{} + kMaxVector);
    constexpr StripRow kCorners = StripRow{0, 0, 8, 0, 0, 8, 8, 8, 0, 0, 8, 0, 0, 8, 8, 8};
    constexpr int kBeyond = kSearchBorder - kSearchWindow;
    const StripRow places =
        clamped((vectors >> LumaFilter::kFractionBits) + kCorners + pairs(x, y), StripRow{} - kSearchBorder,
                pairs(planes.width + kBeyond, planes.height + kBeyond));
    const StripSums phases = pair_products(vectors & 3, pairs(1, 4)) + (in_l1 & kQuarterPelPhases);
    using Offsets = Vector<std::uint32_t, 8>;
    const Offsets offsets = Offsets(phases) * static_cast<std::uint32_t>(planes.plane_bytes()) +
                            Offsets(pair_products(places, pairs(1, planes.stride()))) +
                            planes.origin_offset(SearchRole::kL0);
    NVC_UNROLL
    for (int k = 0; k < 8; ++k) windows[k / 4].cells[k % 4] = planes.first_byte(picture) + offsets[k];
    windows[0].stride = windows[1].stride = planes.stride();
  }

  SearchMemo& memo_;
  // A bit for each.
  unsigned squares_ = 0;
  unsigned loaded_squares_ = 0;
  unsigned loaded_bands_ = 0;
  SourceSquares<1> source_squares_[kBlockSquares];
  SourceSquares<kBandSquares> source_bands_[kBlockSquares / kBandSquares];
};

}  // namespace

void install_block_refinement(KernelTable& table) {
  table.search.refine = refine_on_cpu<Meter>;
  table.search.memo_bytes = sizeof(SearchMemo);
}

}  // namespace nvc::NVC_ISA
