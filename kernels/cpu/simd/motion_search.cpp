#include "kernels/cpu/simd/install.h"
#include "kernels/cpu/simd/motion_strip.h"
#include "kernels/reference/motion_loops.h"

namespace nvc::NVC_ISA {
namespace {

// One cache line of each row.
using PhaseLines = std::uint8_t[kQuarterPelPhases][kStripLanes][kSearchRowAlignment];

void interpolate_strip(const InterpolateArgs& args, const PlanePlace& place, int column, PhaseLines& lines) {
  constexpr int kFirstTap = first_tap_of<LumaFilter>(0);
  const StripWindow<LumaFilter, Words> window(luma_of(args, place.picture, place.role),
                                              place.x + column + kFirstTap, place.y + kFirstTap, kStripLanes);
  const int fractions = place.role == SearchRole::kSource ? 1 : 4;
  for (int fraction_x = 0; fraction_x < fractions; ++fraction_x) {
    const FilteredStrip<LumaFilter, Words> strip(window, kStripLanes, fraction_x, fractions > 1);
    for (int fraction_y = 0; fraction_y < fractions; ++fraction_y) {
      strip.filter_down(fraction_y, [&](int y, Words row) {
        const Words values =
            minimum((row + (1 << (kSampleToByteBits - 1))) >> kSampleToByteBits, Words{} + 255);
        store_vector(lines[4 * fraction_y + fraction_x][y] + column,
                     __builtin_convertvector(values, Vector<std::uint8_t, kLanesOf<Words>>));
      });
    }
  }
}

// The planes outgrow the caches, so their lines are written whole, without being read first.
void stream_lines(const SearchPlanes& planes, const PlanePlace& place, const PhaseLines& lines) {
  const int bytes = minimum(kSearchRowAlignment, planes.width + kSearchBorder - place.x);
  for (int phase = 0; phase < (place.role == SearchRole::kSource ? 1 : kQuarterPelPhases); ++phase) {
    std::uint8_t* const to = planes.origin(place.picture, place.role, phase) + place.x;
    for (int y = 0; y < kStripLanes; ++y) {
      for (int x = 0; x < bytes; x += kStripLanes) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + row_offset(place.y + y, planes.stride()) + x),
                         load_vector<__m128i>(lines[phase][y] + x));
      }
    }
  }
}

void interpolate(Queue& queue, const InterpolateArgs& args) {
  const int rows = args.planes.rows() / kStripLanes;
  for_each_plane_row(queue, args.batch, kSearchRoles, rows, [&](int picture, SearchRole role, int row) {
    for (int x = -kSearchBorder; x < args.planes.width + kSearchBorder; x += kSearchRowAlignment) {
      const PlanePlace place{picture, role, x, row * kStripLanes - kSearchBorder};
      alignas(Words) PhaseLines lines;
      for (int column = 0; column < kSearchRowAlignment; column += kLanesOf<Words>)
        interpolate_strip(args, place, column, lines);
      stream_lines(args.planes, place, lines);
    }
    _mm_sfence();
  });
}

void shrink(Queue& queue, const ShrinkArgs& args) {
  const auto shrink_row = [&](int picture, SearchRole role, int row) {
    const int y = row - kSearchBorder;
    const int stride = args.larger.stride();
    const std::uint8_t* const from =
        args.larger.origin(picture, role) + row_offset(clamped(y, 0, args.smaller.height - 1), stride) * 2;
    std::uint8_t* const to = args.smaller.origin(picture, role) + row_offset(y, args.smaller.stride());
    using Pairs = Vector<std::uint16_t, kStripLanes>;
    int x = 0;
    for (; x + kStripLanes <= args.smaller.width; x += kStripLanes) {
      const auto sums = [&](int down) {
        const auto pairs = load_vector<Pairs>(from + row_offset(down, stride) + row_offset(x, 2));
        return (pairs & 0xFF) + (pairs >> 8);
      };
      store_vector(to + x,
                   __builtin_convertvector((sums(0) + sums(1) + 2) >> 2, Vector<std::uint8_t, kStripLanes>));
    }
    shrink_run(args, {picture, role, -kSearchBorder, y}, 0);
    shrink_run(args, {picture, role, x, y}, args.smaller.width + kSearchBorder);
  };
  for_each_plane_row(queue, args.batch, kSearchRoles, args.smaller.rows(), shrink_row);
}

struct Matcher : SingleLane {
  static int absolute_difference(const std::uint8_t* a, const std::uint8_t* b, std::ptrdiff_t stride) {
    __m128i sums{};
    for (int y = 0; y < kProposalBlock; y += 2, a += 2 * stride, b += 2 * stride) {
      sums += _mm_sad_epu8(__m128i(load_runs<16, kProposalBlock>(a, stride)),
                           __m128i(load_runs<16, kProposalBlock>(b, stride)));
    }
    return static_cast<int>(sums[0] + sums[1]);
  }
};

}  // namespace

void install_motion_search(KernelTable& table) {
  table.search.interpolate = interpolate;
  table.search.shrink = shrink;
  table.search.propose = propose_on_cpu<Matcher>;
}

}  // namespace nvc::NVC_ISA
