#include "codec/encoder/exact/transform_cost.h"

#include <functional>

#include "codec/encoder/bit_price.h"

namespace nvc {
namespace {

constexpr int kSquareSide = 8;
using Square = std::array<float, std::size_t{kSquareSide} * kSquareSide>;

// Of each column, by an orthonormal DCT-II. The result is transposed.
Square transform_columns(const Square& samples) {
  static constexpr Square kBasis = [] {
    // Half the cosines of sixteenths of pi.
    constexpr std::array kCosines = {0.5F,     0.49039F, 0.46194F, 0.41573F, 0.35355F,
                                     0.27779F, 0.19134F, 0.09755F, 0.0F};
    Square basis{};
    for (int at = 0; at < kSquareSide * kSquareSide; ++at) {
      const int turn = (2 * (at / kSquareSide) + 1) * (at % kSquareSide) % 32;
      const int angle = minimum(turn, 32 - turn);
      basis[at] = at % kSquareSide == 0 ? kCosines[4] : angle > 8 ? -kCosines[16 - angle] : kCosines[angle];
    }
    return basis;
  }();
  Square result{};
  for (int x = 0; x < kSquareSide; ++x) {
    for (int y = 0; y < kSquareSide; ++y) {
      for (int k = 0; k < kSquareSide; ++k)
        result[x * kSquareSide + k] += samples[y * kSquareSide + x] * kBasis[y * kSquareSide + k];
    }
  }
  return result;
}

Square square_at(const HostPlane& plane, int left, int top) {
  Square square;
  for (int y = 0; y < kSquareSide; ++y) {
    std::array<int, kSquareSide> row;
    plane.read(left, top + y, kSquareSide, row.data());
    std::ranges::copy(row, &square[row_offset(y, kSquareSide)]);
  }
  return square;
}

// A small coefficient costs its energy, and a large one a logarithm of that.
float residual_cost(Square own, const Square& predicted, float step) {
  constexpr float kBitsPerOctave = 1.5F;
  for (int at = 0; at < kSquareSide * kSquareSide; ++at) own[at] -= predicted[at];
  constexpr float kLogOfTwo = 0.693F;
  const float gain = kLogOfTwo / (kBitsPerOctave * kErrorPerBit * step * step);
  float octaves = 0;
  for (const float value : transform_columns(transform_columns(own)))
    octaves += binary_log(1 + gain * value * value);
  return kBitsPerOctave * octaves;
}

// The networks code RGB as brightness and differences of colour.
Square decorrelated_square(const HostPlanes& planes, std::size_t index, int left, int top, bool is_rgb) {
  Square square = square_at(planes[index], left, top);
  if (is_rgb && index > 0)
    std::ranges::transform(square, square_at(planes[0], left, top), square.begin(), std::minus());
  return square;
}

// The mean of the samples just above and to the left of a square.
Square intra_prediction(const Square& moved_by_one) {
  float sum = 0;
  for (int at = 0; at < kSquareSide; ++at)
    sum += moved_by_one[at] + moved_by_one[row_offset(at, kSquareSide)];
  Square square;
  square.fill(sum / (2 * kSquareSide));
  return square;
}

}  // namespace

float transform_cost(const ExactSources& sources, const ExactMap& map, int block, float step) {
  float total = 0;
  for (std::size_t index = 0; index < sources.own().size(); ++index) {
    const HostPlane& plane = sources.own()[index];
    const BlockArea area(plane, map, block);
    // Colour at full resolution counts for less.
    const float own_step = index > 0 && plane.shift_y == 0 ? 2 * step : step;
    for (int y = area.y; y < area.y + area.height; y += kSquareSide) {
      for (int x = area.x; x < area.x + area.width; x += kSquareSide) {
        const Square own = decorrelated_square(sources.own(), index, x, y, sources.is_rgb);
        float least = residual_cost(
            own, intra_prediction(decorrelated_square(sources.own(), index, x - 1, y - 1, sources.is_rgb)),
            own_step);
        for (const ExactVector& vector :
             {ExactVector{ExactSource::kL0}, ExactVector{ExactSource::kL1}, map.blocks[block].vector}) {
          const HostPlanes& from = sources.decoded.at(static_cast<int>(vector.source));
          if (vector.source > ExactSource::kL1 || from.empty()) continue;
          const Square moved = decorrelated_square(from, index, x + (vector.x >> plane.shift_x),
                                                   y + (vector.y >> plane.shift_y), sources.is_rgb);
          least = minimum(least, residual_cost(own, moved, own_step));
        }
        total += least;
      }
    }
  }
  return total;
}

}  // namespace nvc
