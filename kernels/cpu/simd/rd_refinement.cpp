#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/source_squares.h"
#include "kernels/reference/motion_loops.h"

namespace nvc::NVC_ISA {
namespace {

// Vector k of a tile holds its rows k and k + 4.
struct TileWeights {
  constexpr TileWeights() {
    for (unsigned corners = 0; corners < 16; ++corners) {
      for (int i = 0; i < kCellSize * kCellSize; ++i) {
        const int y = i / kStripLanes + i / kCellSize % 2 * kPatch;
        at[corners][i] =
            static_cast<std::int16_t>(corner_weights<LumaFilter>(corners, i % kCellSize, y) << 6);
      }
    }
  }

  alignas(StripRow) std::int16_t at[16][kCellSize * kCellSize] = {};
};

// PatchError for the four patches of an overlap tile.
class TileError {
 public:
  static constexpr int kSide = kCellSize;

  NVC_INLINE void load_source(const SearchPlanes& planes, int x, int y) {
    const std::uint8_t* const source = planes.origin(0, SearchRole::kSource) + planes.window(x, y);
    for (int k = 0; k < kPatch; ++k) rows_[k] = load(source, planes.stride(), k) << 3;
  }

  NVC_INLINE void subtract(const SearchPlanes& planes, int x, int y, const MotionCell& cell,
                           unsigned corners) {
    static constexpr TileWeights kWeights;
    const std::uint8_t* const first = PredictionWindows(planes, 0, cell, false).at(planes, x, y);
    const std::uint8_t* const second = PredictionWindows(planes, 0, cell, true).at(planes, x, y);
    for (int k = 0; k < kPatch; ++k) {
      const StripRow sum = load(first, planes.stride(), k) + load(second, planes.stride(), k);
      rows_[k] -= StripRow(
          _mm256_mulhrs_epi16(__m256i(sum << 3), reinterpret_cast<const __m256i*>(kWeights.at[corners])[k]));
    }
  }

  [[nodiscard]] NVC_INLINE int distortion(const SearchPlanes& planes, int x, int y, ColumnCost cost) const {
    StripRow rows[kPatch] = {rows_[0], rows_[1], rows_[2], rows_[3]};
    hadamard(rows[0], rows[1], rows[2], rows[3]);
    for (StripRow& row : rows) {
      const auto swapped = StripRow(_mm256_shuffle_epi32(__m256i(row), 0xB1));
      // Each patch's first two lanes get the sums of its halves, and the last two their differences.
      row = StripRow(_mm256_blend_epi32(__m256i(row + swapped), __m256i(swapped - row), 0xAA));
    }
    StripSums costs = paired_distortions(rows, cost);
    const StripSums left = StripSums{0, 0, kPatch, kPatch, 0, 0, kPatch, kPatch} + x;
    const StripSums top = StripSums{0, 0, 0, 0, kPatch, kPatch, kPatch, kPatch} + y;
    costs &= (left >= 0) & (left < planes.width) & (top >= 0) & (top < planes.height);
    int sum = 0;
    for (int lane = 0; lane < 8; ++lane) sum += costs[lane];
    return sum;
  }

 private:
  static NVC_INLINE StripRow load(const std::uint8_t* tile, std::ptrdiff_t stride, int k) {
    return StripRow(_mm256_cvtepu8_epi16(
        _mm_unpacklo_epi64(_mm_loadu_si64(tile + k * stride), _mm_loadu_si64(tile + (k + kPatch) * stride))));
  }

  StripRow rows_[kPatch];
};

}  // namespace

void install_rd_refinement(KernelTable& table) { table.search.rd_refine = rd_refine_on_cpu<TileError>; }

}  // namespace nvc::NVC_ISA
