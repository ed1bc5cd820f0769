#include "codec/encoder/exact/scroll_search.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

namespace nvc {
namespace {

constexpr int kBand = 64;
constexpr int kLongestScroll = 1024;

// For each row of a band of columns, how much its sum exceeds that of the row above, in 8-bit values.
std::vector<std::int16_t> row_steps(const HostPlane& plane, int left) {
  std::vector<std::int16_t> steps(plane.height);
  std::array<std::uint16_t, kBand> row{};
  for (int y = 0, above = 0; y < plane.height; ++y) {
    plane.read(left, y, kBand, row.data());
    const int sum = std::accumulate(row.begin(), row.end(), 0) >> (plane.bit_depth - 8);
    steps[y] = static_cast<std::int16_t>(y > 0 ? sum - above : 0);
    above = sum;
  }
  return steps;
}

}  // namespace

int find_scroll(const HostPlane& picture, const HostPlane& reference) {
  // Steps of this size stand out from a codec's noise, and match if they differ by less than a sixteenth.
  constexpr int kLeastStep = 4 * kBand;
  std::vector<int> votes(2 * kLongestScroll + 1);
  for (int left = 0; left + kBand <= picture.width; left += kBand) {
    const std::vector<std::int16_t> own = row_steps(picture, left);
    const std::vector<std::int16_t> other = row_steps(reference, left);
    for (int y = 0; y < picture.height; ++y) {
      const int size = std::abs(own[y]);
      const auto matches = [step = own[y], size](int found) { return std::abs(found - step) < size / 16; };
      if (size < kLeastStep || matches(other[y])) continue;
      const int end = minimum(picture.height, y + kLongestScroll + 1);
      for (int at = maximum(0, y - kLongestScroll); at < end; ++at)
        votes[kLongestScroll + at - y] += matches(other[at]) ? 1 : 0;
    }
  }
  const auto best = std::ranges::max_element(votes);
  return *best > 0 ? static_cast<int>(best - votes.begin()) - kLongestScroll : 0;
}

}  // namespace nvc
