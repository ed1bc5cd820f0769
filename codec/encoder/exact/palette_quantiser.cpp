#include "codec/encoder/exact/palette_quantiser.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "codec/encoder/bit_price.h"
#include "codec/syntax/exact/strip.h"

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

// Of the values that the palette model will be offered, the one with the lowest rate-distortion cost. `to`
// has the block's samples so far.
int cheapest_sample(const ExactSources& sources, std::size_t index, const ExactVector& guide, int x, int y,
                    const HostPlane& to) {
  const int value = sources.own()[index].at(x, y);
  // Prices are in tolerances, and tuned on generated pointers. A new value is the dearest.
  std::pair<float, int> best{32 * sources.tolerance, value};
  const auto offer = [&](int offered, float price) {
    best = std::min(
        best,
        {static_cast<float>((offered - value) * (offered - value)) + price * sources.tolerance, offered});
  };
  offer(sources.decoded[0][index].at(x, y), 0);
  offer(sources.decoded[1][index].at(x, y), 1);
  if (const HostPlanes& from = sources.decoded.at(static_cast<int>(guide.source)); !from.empty()) {
    Guide moved;
    moved.fetch(from[index], x * kFine + (guide.x * kFine >> to.shift_x),
                y * kFine + (guide.y * kFine >> to.shift_y));
    offer((moved.row(0)[0] + kFine / 2) >> kFineBits, index > 0 ? 8 : 3);
  }
  if (x % (kExactBlock >> to.shift_x) > 0) offer(to.at(x - 1, y), 8);
  if (y % (kExactBlock >> to.shift_y) > 0) offer(to.at(x, y - 1), 8);
  return best.second;
}

// Whether all that is coded is one small thing that has moved over a photo. Its edge differs wherever it
// goes, and nobody sees if that is a little off. Text, which must stay sharp, has a plain background.
bool is_pointer_over_photo(const ExactSources& sources, const ExactMap& map) {
  constexpr int kMostBlocks = 24;
  const auto has_moved = [](const ExactBlock& block) {
    return block.mode == ExactMode::kPalette && block.vector.source != ExactSource::kOwn &&
           (block.vector.x != 0 || block.vector.y != 0);
  };
  if (map.count(ExactMode::kPalette) > kMostBlocks || sources.decoded[0].empty() ||
      sources.decoded[1].empty() || std::ranges::none_of(map.blocks, has_moved))
    return false;
  const std::vector<double> counts = ValueCounts(sources.own()[0], map).all;
  return 2 * std::ranges::max(counts) < std::accumulate(counts.begin(), counts.end(), 0.0);
}

}  // namespace

void PaletteQuantiser::adapt(const ExactSources& sources, const ExactMap& map, float step) {
  constexpr float kLeeway = 1.5F;
  // Contexts save all but this much of a sample's entropy. The edges of alpha seldom repeat.
  const double coded_share = sources.keeps_ends ? 0.5 : 0.125;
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

void PaletteQuantiser::quantise(const ExactSources& sources, const ExactMap& map,
                                const HostPlanes& to) const {
  const bool has_pointer = is_pointer_over_photo(sources, map);
  for (int block = 0; block < std::ssize(map.blocks); ++block) {
    for (std::size_t index = 0; index < to.size() && map.blocks[block].mode == ExactMode::kPalette; ++index) {
      const BlockArea area(to[index], map, block);
      for (int at = 0; at < area.width * area.height; ++at) {
        const int x = area.x + at % area.width;
        const int y = area.y + at / area.width;
        const int value = sources.own()[index].at(x, y);
        const ExactVector& guide = map.blocks[block].vector;
        std::optional<int> known = known_sample(sources, index, guide, x, y);
        if (has_pointer && (!known || index > 0))
          known = cheapest_sample(sources, index, guide, x, y, to[index]);
        to[index].set(x, y, sources.must_keep(value) ? value : known.value_or(levels_[index][value]));
      }
    }
  }
}

}  // namespace nvc
