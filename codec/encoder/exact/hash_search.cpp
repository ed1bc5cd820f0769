#include "codec/encoder/exact/hash_search.h"

#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "kernels/picture/view.h"

namespace nvc {
namespace {

struct Spot {
  int x;
  int y;
};

// Calls visit(hash, spot) for each square of `side` samples that starts in the area and fits the plane, in
// raster order. Hashes are polynomials, so each follows from the one before.
template <class Visit>
void hash_windows(const HostPlane& plane, Spot from, Spot to, int side, const Visit& visit) {
  constexpr std::uint32_t kAcross = 0x85EBCA6B;
  constexpr std::uint32_t kDown = 0x9E3779B1;
  const int count = minimum(to.x, plane.width - side + 1) - from.x;
  if (count <= 0) return;
  std::uint32_t leaving_across = 1;
  std::uint32_t leaving_down = 1;
  for (int i = 0; i < side; ++i) {
    leaving_across *= kAcross;
    leaving_down *= kDown;
  }
  const int width = count + side - 1;
  std::vector<int> entering(width);
  std::vector<int> leaving(width);
  std::vector<std::uint32_t> columns(width);
  for (int y = from.y; y < minimum(to.y + side - 1, plane.height); ++y) {
    plane.read(from.x, y, width, entering.data());
    if (y - side >= from.y) plane.read(from.x, y - side, width, leaving.data());
    for (int x = 0; x < width; ++x) columns[x] = columns[x] * kDown + entering[x] - leaving[x] * leaving_down;
    if (y - side + 1 < from.y) continue;
    std::uint32_t hash = 0;
    for (int x = 0; x < side - 1; ++x) hash = hash * kAcross + columns[x];
    for (int x = 0; x < count; ++x) {
      hash = hash * kAcross + (columns[x + side - 1] - (x > 0 ? columns[x - 1] * leaving_across : 0));
      visit(hash, Spot{from.x + x, y - side + 1});
    }
  }
}

class HashSearch {
 public:
  HashSearch(const std::array<HostPlane, kExactSources>& pictures, const ExactMap& map,
             const std::vector<int>& changed)
      : pictures_(pictures), map_(map), changed_(changed) {}

  VectorCandidates run() && {
    // With few changes a search of whole pictures does not pay. They may be a pointer, which is smaller than
    // a block.
    constexpr std::size_t kFewestForBlocks = 8;
    constexpr std::size_t kMostForPointers = 64;
    found_.by_block.resize(map_.blocks.size());
    if (changed_.size() >= kFewestForBlocks) match_blocks();
    if (changed_.size() <= kMostForPointers) match_patches();
    return std::move(found_);
  }

 private:
  using Sightings = std::unordered_map<std::uint32_t, std::vector<Spot>>;
  using Keys = std::vector<std::pair<std::uint32_t, Spot>>;
  static constexpr std::size_t kMostSightings = 256;
  static constexpr int kFilterShift = 12;

  [[nodiscard]] const HostPlane& own() const { return pictures_.back(); }
  [[nodiscard]] Spot corner(int block) const {
    return {block % map_.columns * kExactBlock, block / map_.columns * kExactBlock};
  }

  // Whether its rows or its columns are all alike, so that it would match all along a line.
  [[nodiscard]] bool is_plain(Spot spot, int side) const {
    bool same_rows = true;
    bool same_columns = true;
    for (int at = 0; at < side * side && (same_rows || same_columns); ++at) {
      const int value = own().at(spot.x + at % side, spot.y + at / side);
      same_rows = same_rows && value == own().at(spot.x + at % side, spot.y);
      same_columns = same_columns && value == own().at(spot.x, spot.y + at / side);
    }
    return same_rows || same_columns;
  }

  // Of the windows that start in the first `reach` rows and columns of the changed blocks.
  [[nodiscard]] Keys keys_of(int side, int reach) {
    Keys keys;
    filter_.assign(std::size_t{1} << (32 - kFilterShift), false);
    for (const int block : changed_) {
      const Spot from = corner(block);
      hash_windows(own(), from, {from.x + reach, from.y + reach}, side, [&](std::uint32_t hash, Spot spot) {
        if (is_plain(spot, side)) return;
        keys.emplace_back(hash, spot);
        filter_[hash >> kFilterShift] = true;
      });
    }
    return keys;
  }

  void sight(int source, Spot from, Spot to, int side, Sightings& sightings) const {
    std::uint32_t last = 0;
    hash_windows(pictures_.at(source), from, to, side, [&](std::uint32_t hash, Spot spot) {
      if (std::exchange(last, hash) == hash || !filter_[hash >> kFilterShift]) return;
      std::vector<Spot>& spots = sightings[hash];
      if (spots.size() < kMostSightings) spots.push_back(spot);
    });
  }

  // The nearest of them, which also get a vote.
  std::vector<ExactVector> vectors_to(int source, Spot spot, const std::vector<Spot>& sightings) {
    constexpr std::size_t kKept = 3;
    std::vector<ExactVector> vectors;
    for (const Spot other : sightings) {
      const ExactVector vector{static_cast<ExactSource>(source), static_cast<std::int16_t>(other.x - spot.x),
                               static_cast<std::int16_t>(other.y - spot.y)};
      if (vector.source != ExactSource::kOwn || vector.y <= -kCellSize) vectors.push_back(vector);
    }
    const auto length = [](const ExactVector& v) {
      return std::tuple(2 * std::abs(v.x) + std::abs(v.y), v.x, v.y);
    };
    const auto kept = vectors.begin() + static_cast<std::ptrdiff_t>(minimum(kKept, vectors.size()));
    std::ranges::partial_sort(vectors, kept, {}, length);
    vectors.erase(kept, vectors.end());
    for (const ExactVector& vector : vectors) {
      if (vector.x != 0 || vector.y != 0) ++votes_[{source, vector.x, vector.y}];
    }
    return vectors;
  }

  void elect() {
    constexpr int kPopular = 6;
    for (int rank = 0; rank < kPopular && !votes_.empty(); ++rank) {
      const auto best = std::ranges::max_element(votes_, {}, [](const auto& entry) { return entry.second; });
      const auto [source, x, y] = best->first;
      found_.popular.push_back({static_cast<ExactSource>(source), x, y});
      votes_.erase(best);
    }
    votes_.clear();
  }

  void match_blocks() {
    const Keys keys = keys_of(kExactBlock, 1);
    for (int source = 0; source < kExactSources && !keys.empty(); ++source) {
      if (pictures_.at(source).bytes == nullptr) continue;
      Sightings sightings;
      sight(source, {0, 0}, {own().width, own().height}, kExactBlock, sightings);
      for (const auto& [hash, spot] : keys) {
        std::ranges::copy(
            vectors_to(source, spot, sightings[hash]),
            std::back_inserter(found_.by_block[spot.y / kExactBlock * map_.columns + spot.x / kExactBlock]));
      }
    }
    elect();
  }

  [[nodiscard]] bool differs(int source, Spot from, int side) const {
    const std::size_t bytes = minimum(side, own().width - from.x) * own().sample_bytes();
    for (int y = from.y; y < minimum(from.y + side, own().height); ++y) {
      if (std::memcmp(own().address(from.x, y), pictures_.at(source).address(from.x, y), bytes) != 0)
        return true;
    }
    return false;
  }

  // What has moved here has left its old place changed.
  void match_patches() {
    constexpr int kSide = 4;
    constexpr int kMostPlaces = 256;
    Keys keys = keys_of(kSide, kExactBlock);
    for (int source = 0; source < 2 && !keys.empty(); ++source) {
      if (pictures_.at(source).bytes == nullptr) continue;
      std::erase_if(keys, [&](const auto& key) { return !differs(source, key.second, kSide); });
      Sightings sightings;
      for (int block = 0, places = 0; block < std::ssize(map_.blocks) && places < kMostPlaces; ++block) {
        const Spot from = corner(block);
        if (!differs(source, from, kExactBlock)) continue;
        ++places;
        sight(source, from, {from.x + kExactBlock, from.y + kExactBlock}, kSide, sightings);
      }
      for (const auto& [hash, spot] : keys) vectors_to(source, spot, sightings[hash]);
    }
    elect();
  }

  const std::array<HostPlane, kExactSources>& pictures_;
  const ExactMap& map_;
  const std::vector<int>& changed_;
  std::vector<bool> filter_;  // by a hash's top bits: whether a key has them
  std::map<std::tuple<int, std::int16_t, std::int16_t>, int> votes_;
  VectorCandidates found_;
};

}  // namespace

VectorCandidates find_vectors(const std::array<HostPlane, kExactSources>& pictures, const ExactMap& map,
                              const std::vector<int>& changed) {
  return HashSearch(pictures, map, changed).run();
}

}  // namespace nvc
