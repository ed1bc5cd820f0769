#include "codec/encoder/exact/palette_quantiser.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "codec/encoder/bit_price.h"

namespace nvc {
namespace {

// By value.
struct ValueCounts {
  std::vector<double> all;
  std::vector<double>
      fresh;  // those unlike both their left and upper neighbours, which take most of the bits

  ValueCounts(const HostPlane& plane, const ExactMap& map) : all(plane.max_value() + 1), fresh(all.size()) {
    for (int block = 0; block < std::ssize(map.blocks); ++block) {
      if (map.blocks[block].mode != ExactMode::kPalette) continue;
      const BlockArea area(plane, map, block);
      for (int y = area.y; y < area.y + area.height; ++y) {
        for (int x = area.x; x < area.x + area.width; ++x) {
          const int value = plane.at(x, y);
          ++all[value];
          if (value != plane.nearest(x - 1, y) && value != plane.nearest(x, y - 1)) ++fresh[value];
        }
      }
    }
  }
};

// An entropy-constrained scalar quantiser, by dynamic programming over where its intervals end. `price` is
// the squared error that one bit of entropy is worth.
std::vector<std::uint16_t> design_levels(const ValueCounts& counts, double price) {
  struct Sums {
    double count = 0;
    double values = 0;
    double squares = 0;
    double fresh = 0;
  };
  const int size = static_cast<int>(counts.all.size());
  // Values that have not occurred yet need levels too.
  const double prior = (std::accumulate(counts.fresh.begin(), counts.fresh.end(), 0.0) / 8 + 1) / size;
  std::vector<Sums> sums(1);
  for (int value = 0; value < size; ++value) {
    const double count = counts.all[value] + prior;
    const Sums last = sums.back();
    sums.push_back({last.count + count, last.values + count * value, last.squares + count * value * value,
                    last.fresh + counts.fresh[value] + prior});
  }
  struct Interval {
    double cost = 0;  // of all values up to its end
    int first = 0;
    int level = 0;
  };
  const int widest = 2 + static_cast<int>(8 * std::sqrt(price));
  std::vector<Interval> best(size + 1);
  for (int end = 1; end <= size; ++end) {
    for (int first = end - 1; first >= maximum(end - widest, 0); --first) {
      const double count = sums[end].count - sums[first].count;
      const double values = sums[end].values - sums[first].values;
      const double fresh = sums[end].fresh - sums[first].fresh;
      const int level = clamped(static_cast<int>(std::lround(values / count)), first, end - 1);
      const double error = sums[end].squares - sums[first].squares + level * (level * count - 2 * values);
      const double cost = best[first].cost + error +
                          price * fresh * binary_log(static_cast<float>(sums.back().fresh / fresh));
      if (first == end - 1 || cost < best[end].cost) best[end] = {cost, first, level};
    }
  }
  std::vector<std::uint16_t> levels(size);
  for (int end = size; end > 0; end = best[end].first)
    std::fill(levels.begin() + best[end].first, levels.begin() + end, best[end].level);
  return levels;
}

// A plain colour gets a level of its own once its error outweighs the bits of learning one.
void pin_plain_values(const ValueCounts& counts, double price, std::vector<std::uint16_t>& levels) {
  constexpr double kBitsOfALevel = 400;
  for (int value = 0; value < std::ssize(levels); ++value) {
    const int error = levels[value] - value;
    if (counts.all[value] * error * error > price * (kBitsOfALevel + 4 * counts.fresh[value]))
      levels[value] = static_cast<std::uint16_t>(value);
  }
}

// What a reference decoded for the same original, if that is close enough.
std::optional<int> known_sample(const ExactSources& sources, std::size_t index, const ExactVector& guide,
                                int x, int y) {
  const HostPlane& plane = sources.own()[index];
  const int value = plane.at(x, y);
  for (const ExactVector& vector : {ExactVector{ExactSource::kL0}, ExactVector{ExactSource::kL1}, guide}) {
    const auto source = static_cast<int>(vector.source);
    if (sources.decoded.at(source).empty() || falls_between_samples(vector, plane)) continue;
    const int from_x = x + (vector.x >> plane.shift_x);
    const int from_y = y + (vector.y >> plane.shift_y);
    const int decoded = sources.decoded.at(source)[index].nearest(from_x, from_y);
    const auto error = static_cast<float>((decoded - value) * (decoded - value));
    if (error <= 4 * sources.tolerance &&
        sources.originals.at(source)[index].nearest(from_x, from_y) == value)
      return decoded;
  }
  return std::nullopt;
}

}  // namespace

void PaletteQuantiser::adapt(const ExactSources& sources, const ExactMap& map, float step) {
  constexpr float kLeeway = 1.5F;
  // Contexts save all but this much of a sample's entropy. The edges of alpha seldom repeat.
  const double coded_share = sources.keeps_ends ? 0.5 : 0.2;
  const bool restarts = step > kLeeway * step_ || step_ > kLeeway * step;
  if (restarts) step_ = step;
  levels_.resize(sources.own().size());
  for (std::size_t index = 0; index < levels_.size(); ++index) {
    const HostPlane& plane = sources.own()[index];
    const ValueCounts counts(plane, map);
    const double own_step = double{step_} * (1 << (plane.bit_depth - 8));
    const double price = coded_share * kErrorPerBit * own_step * own_step;
    if (restarts) levels_[index] = design_levels(counts, price);
    pin_plain_values(counts, price, levels_[index]);
  }
}

ExactTarget PaletteQuantiser::target(const ExactSources& sources, const ExactMap& map,
                                     float overlay_step) const {
  const auto price_at = [&](float step) {
    return static_cast<std::int64_t>(16 * kErrorPerBit * step * step *
                                     static_cast<float>(1 << 2 * (sources.own()[0].bit_depth - 8)));
  };
  // A stray sample spoils the contexts of later ones, so there a bit has only part of its usual price.
  // At coarser steps, letters would fall apart and no longer repeat.
  constexpr float kCoarsestStep = 16;
  const std::int64_t price = sources.keeps_ends ? 0 : price_at(minimum(step_, kCoarsestStep)) / 8;
  const std::int64_t overlay_price = price_at(overlay_step);
  return {[this, &sources, &map, price, overlay_price](std::size_t index, int x, int y,
                                                       std::span<SampleChoice> choices) {
    const HostPlane& plane = sources.own()[index];
    const ExactBlock& block =
        map.blocks[(y << plane.shift_y) / kExactBlock * map.columns + (x << plane.shift_x) / kExactBlock];
    for (SampleChoice& choice : choices) {
      const int value = plane.at(x, y);
      choice = {value, value, overlay_price};
      if (block.mode == ExactMode::kPalette) {
        if (!sources.must_keep(value))
          choice.wanted = known_sample(sources, index, block.vector, x, y).value_or(levels_[index][value]);
        // An error in a plain area would run on.
        const int likes =
            (value == plane.nearest(x + 1, y) ? 1 : 0) + (value == plane.nearest(x, y + 1) ? 1 : 0);
        choice.price = price >> (likes == 2 ? 3 : likes);
      }
      ++x;
    }
  }};
}

}  // namespace nvc
