#include "codec/encoder/exact/mode_choice.h"

#include <bitset>
#include <optional>
#include <span>

#include "codec/encoder/exact/hash_search.h"
#include "codec/encoder/exact/scroll_search.h"
#include "kernels/picture/view.h"

namespace nvc {
namespace {

// A bit for each sample of a block's first plane.
using SampleMask = std::bitset<std::size_t{kExactBlock} * kExactBlock>;
using BlockRow = std::array<int, kExactBlock + 1>;

constexpr std::array<ExactVector, 3> kUnmovedVectors{
    {{ExactSource::kL0}, {ExactSource::kL1}, {ExactSource::kLongTerm}}};

// What tells drawn blocks from a camera's.
struct BlockTexture {
  SampleMask busy;  // unlike its left or its upper neighbour
  int repeats = 0;  // like one of them
  int range = 0;    // in 8-bit values
  int samples = 0;

  BlockTexture(const HostPlane& plane, const BlockArea& area) : samples(area.width * area.height) {
    BlockRow above;
    BlockRow row;
    plane.read(area.x - 1, area.y - 1, area.width + 1, above.data());
    int low = plane.max_value();
    int high = 0;
    for (int y = 0; y < area.height; ++y, above = row) {
      plane.read(area.x - 1, area.y + y, area.width + 1, row.data());
      for (int x = 0; x < area.width; ++x) {
        const int value = row[x + 1];
        busy[y * kExactBlock + x] = value != row[x] || value != above[x + 1];
        repeats += value == row[x] || value == above[x + 1] ? 1 : 0;
        low = minimum(low, value);
        high = maximum(high, value);
      }
    }
    range = (high - low) >> (plane.bit_depth - 8);
  }

  // The shares are tuned on held-out screens and clips.
  [[nodiscard]] bool is_drawn(bool on_screen) const {
    const int calm = samples - static_cast<int>(busy.count());
    if (repeats * 100 >= samples * (on_screen ? 90 : 100)) return true;
    return range >= 24 && calm * 100 >= samples * (on_screen ? 12 : 60);
  }
};

class ModeChoice {
 public:
  ModeChoice(const ExactSources& sources, ExactMode otherwise, bool searches)
      : sources_(sources),
        first_(sources.own()[0]),
        otherwise_(otherwise),
        searches_(searches),
        map_(first_.width, first_.height) {}

  ExactMap run() && {
    std::vector<int> changed;
    for (int block = 0; block < std::ssize(map_.blocks); ++block) {
      if (std::ranges::none_of(kUnmovedVectors,
                               [&](const ExactVector& vector) { return is_equal(block, vector); }))
        changed.push_back(block);
    }
    // A slice costs the palette model all that it would learn in the others, and the linear model little.
    const int slice_blocks = otherwise_ == ExactMode::kLinear && !searches_ ? 1 << 10 : 1 << 13;
    map_.slices =
        clamped(static_cast<int>(changed.size()) / slice_blocks, 1, minimum(kMaxExactSlices, map_.rows));
    found_ = find_vectors(first_planes(), map_, searches_ ? changed : std::vector<int>());
    if (otherwise_ == ExactMode::kNetwork && 8 * changed.size() > map_.blocks.size()) add_scrolls();
    for (int slice = 0; slice < map_.slices; ++slice) {
      slice_top_ = map_.slice_top(slice) * kExactBlock;
      for (int block = map_.slice_top(slice) * map_.columns; block < map_.slice_top(slice + 1) * map_.columns;
           ++block)
        map_.blocks[block] = choose(block);
    }
    return std::move(map_);
  }

 private:
  [[nodiscard]] const HostPlanes& original(const ExactVector& vector) const {
    return sources_.originals.at(static_cast<int>(vector.source));
  }

  [[nodiscard]] std::array<HostPlane, kExactSources> first_planes() const {
    std::array<HostPlane, kExactSources> planes;
    for (int source = 0; source < kExactSources; ++source) {
      if (!sources_.originals.at(source).empty()) planes.at(source) = sources_.originals.at(source)[0];
    }
    if (planes[1].bytes == planes[0].bytes) planes[1] = {};
    return planes;
  }

  void add_scrolls() {
    const auto planes = first_planes();
    for (const ExactSource source : {ExactSource::kL0, ExactSource::kL1}) {
      const HostPlane& reference = planes.at(static_cast<int>(source));
      if (reference.bytes == nullptr) continue;
      const ExactVector scroll{source, 0, static_cast<std::int16_t>(find_scroll(first_, reference))};
      if (scroll.moves() && std::ranges::count(found_.popular, scroll) == 0) found_.popular.push_back(scroll);
    }
  }

  [[nodiscard]] bool is_usable(int block, const ExactVector& vector) const {
    if (vector.source != ExactSource::kOwn) return !original(vector).empty();
    return vector.y <= -kCellSize && block / map_.columns * kExactBlock + vector.y >= slice_top_;
  }

  // Whether the originals are the same in every plane that a copy does not interpolate.
  [[nodiscard]] bool is_equal(int block, const ExactVector& vector) const {
    if (!is_usable(block, vector)) return false;
    for (std::size_t index = 0; index < sources_.own().size(); ++index) {
      const HostPlane& plane = sources_.own()[index];
      if (falls_between_samples(vector, plane)) continue;
      const BlockArea area(plane, map_, block);
      const int x = area.x + (vector.x >> plane.shift_x);
      const int y = area.y + (vector.y >> plane.shift_y);
      if (x < 0 || y < 0 || x + area.width > plane.width || y + area.height > plane.height) return false;
      for (int row = 0; row < area.height; ++row) {
        if (std::memcmp(plane.address(area.x, area.y + row), original(vector)[index].address(x, y + row),
                        area.width * plane.sample_bytes()) != 0)
          return false;
      }
    }
    return true;
  }

  // Whether what was decoded there is good enough.
  [[nodiscard]] bool is_faithful(int block, const ExactVector& vector) const {
    if (vector.source == ExactSource::kOwn) return true;
    const HostPlanes& decoded = sources_.decoded.at(static_cast<int>(vector.source));
    std::int64_t error = 0;
    int samples = 0;
    for (std::size_t index = 0; index < decoded.size(); ++index) {
      const HostPlane& plane = sources_.own()[index];
      const BlockArea area(plane, map_, block);
      samples += area.width * area.height;
      const bool is_between = falls_between_samples(vector, plane);
      if (!is_between && decoded[0].bytes == original(vector)[0].bytes) continue;
      // Coding only such a plane anew is cheap.
      const int weight = is_between ? 4 : 1;
      for (int y = area.y; y < area.y + area.height; ++y) {
        BlockRow wanted;
        BlockRow copied;
        plane.read(area.x, y, area.width, wanted.data());
        read_copy(decoded[index], vector, area.x, y, area.width, copied.data());
        for (int x = 0; x < area.width; ++x) {
          const std::int64_t difference = wanted[x] - copied[x];
          if (difference != 0 && sources_.must_keep(wanted[x])) return false;
          error += weight * difference * difference;
        }
      }
    }
    return static_cast<float>(error) <= sources_.tolerance * static_cast<float>(samples);
  }

  [[nodiscard]] SampleMask mismatches(int block, const ExactVector& vector) const {
    if (!is_usable(block, vector)) return ~SampleMask();
    const BlockArea area(first_, map_, block);
    SampleMask mask;
    for (int y = area.height - 1; y >= 0; --y) {
      BlockRow own;
      BlockRow other;
      first_.read(area.x, area.y + y, area.width, own.data());
      original(vector)[0].read(area.x + vector.x, area.y + y + vector.y, area.width, other.data());
      unsigned bits = 0;
      for (int x = 0; x < area.width; ++x) bits |= own[x] != other[x] ? 1U << x : 0;
      mask = mask << kExactBlock | SampleMask(bits);
    }
    return mask;
  }

  // Drawing changes samples by much, and even smooth or still video changes some by little. Nothing if the
  // block is not such video.
  [[nodiscard]] std::optional<ExactBlock> choose_for_video(int block) const {
    constexpr int kFewSamples = 24;
    const BlockArea area(first_, map_, block);
    const int little = 6 << (first_.bit_depth - 8);
    for (const ExactVector& vector : std::span(kUnmovedVectors).first(2)) {
      if (!is_usable(block, vector)) continue;
      int gentle = 0;
      int abrupt = 0;
      for (int at = 0; at < area.width * area.height; ++at) {
        const int x = area.x + at % area.width;
        const int y = area.y + at / area.width;
        const int change = std::abs(first_.at(x, y) - original(vector)[0].at(x, y));
        if (change > 0) ++(change <= little ? gentle : abrupt);
      }
      if (gentle >= kFewSamples && 2 * gentle > abrupt) return ExactBlock{ExactMode::kNetwork};
      if (abrupt == 0 && is_faithful(block, vector)) return ExactBlock{ExactMode::kCopy, vector};
    }
    return std::nullopt;
  }

  [[nodiscard]] ExactBlock choose(int block) const {
    const ExactBlock left = block % map_.columns > 0 ? map_.blocks[block - 1] : ExactBlock();
    const ExactBlock above = block >= map_.columns ? map_.blocks[block - map_.columns] : ExactBlock();
    // From the cheapest to code on. An area that moves as one takes its blank blocks along.
    std::vector<ExactVector> vectors = {left == above ? left.vector : ExactVector(),
                                        {},
                                        left.vector,
                                        above.vector,
                                        kUnmovedVectors[1],
                                        kUnmovedVectors[2]};
    const std::size_t cheap = vectors.size();
    vectors.insert(vectors.end(), found_.popular.begin(), found_.popular.end());
    const std::size_t shared = vectors.size();
    vectors.insert(vectors.end(), found_.by_block[block].begin(), found_.by_block[block].end());
    std::optional<BlockTexture> texture;
    bool is_stale = false;
    for (std::size_t rank = 0; rank < vectors.size(); ++rank) {
      if (!is_equal(block, vectors[rank])) continue;
      if (rank >= cheap && !texture) texture.emplace(first_, BlockArea(first_, map_, block));
      // A new vector takes more bits than a few samples do.
      if (rank >= cheap && static_cast<int>(texture->busy.count()) < (rank >= shared ? 64 : 16)) continue;
      if (is_faithful(block, vectors[rank])) return {ExactMode::kCopy, vectors[rank]};
      is_stale = true;
    }
    if (!texture) texture.emplace(first_, BlockArea(first_, map_, block));
    const ExactBlock chosen = is_stale && otherwise_ != ExactMode::kLinear && !texture->is_drawn(searches_)
                                  ? ExactBlock{otherwise_}
                                  : choose_coded(block, *texture, vectors, cheap);
    if (otherwise_ != ExactMode::kNetwork || chosen.mode == ExactMode::kCopy || chosen.vector.moves())
      return chosen;
    const Likeness nearest = nearest_of(block, vectors);
    if (!nearest.vector.moves()) return chosen;
    // A changed dot must not hide in the block's mean error.
    if (static_cast<float>(nearest.worst * nearest.worst) <= 12 * sources_.tolerance &&
        is_faithful(block, nearest.vector))
      return {ExactMode::kCopy, nearest.vector};
    return {chosen.mode, nearest.vector};
  }

  struct Likeness {
    ExactVector vector;
    int sum = 0;  // of the first plane's absolute differences
    int worst = 0;
  };

  [[nodiscard]] Likeness likeness(int block, const ExactVector& vector) const {
    const BlockArea area(first_, map_, block);
    Likeness result{vector};
    for (int y = area.y; y < area.y + area.height; ++y) {
      BlockRow own;
      BlockRow other;
      first_.read(area.x, y, area.width, own.data());
      original(vector)[0].read(area.x + vector.x, y + vector.y, area.width, other.data());
      for (int x = 0; x < area.width; ++x) {
        result.sum += std::abs(own[x] - other[x]);
        result.worst = maximum(result.worst, std::abs(own[x] - other[x]));
      }
    }
    return result;
  }

  // What was compressed or scaled before repeats only roughly. A move must be far better than none.
  [[nodiscard]] Likeness nearest_of(int block, const std::vector<ExactVector>& vectors) const {
    Likeness best{.sum = 6 * kExactBlock * kExactBlock << (first_.bit_depth - 8)};
    for (auto vector = vectors.begin(); vector != vectors.end(); ++vector) {
      if (vector->source == ExactSource::kOwn || !is_usable(block, *vector) ||
          std::find(vectors.begin(), vector, *vector) != vector)
        continue;
      Likeness own = likeness(block, *vector);
      if (!vector->moves()) own.sum /= 2;
      if (own.sum < best.sum) best = own;
    }
    return best;
  }

  // The best guide leaves the fewest samples that neither the neighbours nor the unmoved references explain.
  [[nodiscard]] ExactBlock choose_coded(int block, const BlockTexture& texture,
                                        const std::vector<ExactVector>& vectors, std::size_t cheap) const {
    const SampleMask changed = mismatches(block, kUnmovedVectors[0]) & mismatches(block, kUnmovedVectors[1]);
    const SampleMask fresh = texture.busy & changed;
    ExactVector best;
    std::size_t least = fresh.count();
    std::size_t unexplained = changed.count();
    for (std::size_t rank = 0; rank < vectors.size() && least > 0; ++rank) {
      if (vectors[rank] == ExactVector() || vectors[rank] == best || !is_usable(block, vectors[rank]))
        continue;
      const SampleMask wrong = mismatches(block, vectors[rank]);
      constexpr std::size_t kSamplesForAVector = 8;
      const std::size_t cost = (fresh & wrong).count() + (rank < cheap ? 0 : kSamplesForAVector);
      if (cost >= least) continue;
      least = cost;
      best = vectors[rank];
      unexplained = (changed & wrong).count();
    }
    const bool is_mostly_known =
        static_cast<int>(unexplained) * 100 < texture.samples * (searches_ ? 50 : 10);
    const bool has_moved = is_mostly_known && best.moves();
    if (otherwise_ == ExactMode::kNetwork && !has_moved) {
      if (const auto video = choose_for_video(block)) return *video;
    }
    if (otherwise_ == ExactMode::kPalette || is_mostly_known || texture.is_drawn(searches_))
      return {ExactMode::kPalette, best};
    return {otherwise_};
  }

  const ExactSources& sources_;
  const HostPlane& first_;
  ExactMode otherwise_;
  bool searches_;
  ExactMap map_;
  VectorCandidates found_;
  int slice_top_ = 0;  // in luma samples
};

}  // namespace

ExactMap choose_exact_modes(const ExactSources& sources, ExactMode otherwise, bool searches) {
  return ModeChoice(sources, otherwise, searches).run();
}

}  // namespace nvc
