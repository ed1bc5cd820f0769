#include "codec/syntax/exact/palette_model.h"

namespace nvc {
namespace {

constexpr int kNoValue = -1;
constexpr int kSurprising = 256;  // a chance of having been wrong, in 65536ths
constexpr int kLongestStreak = 1 << 20;

constexpr std::uint64_t stirred(std::uint64_t hash, std::uint64_t value) {
  hash = (hash + value) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 29;
}

template <class... Values>
constexpr std::uint64_t hash_of(std::uint64_t hash, Values... values) {
  ((hash = stirred(hash, static_cast<std::uint64_t>(values))), ...);
  return hash;
}

constexpr int bit_if(bool holds, int bit) { return holds ? 1 << bit : 0; }

int whole(int fine) { return (fine + kFine / 2) >> kFineBits; }

// Signed half octaves.
int distance_step(int difference) {
  return difference < 0 ? -1 - quarter_octaves(-1 - difference) / 2 : quarter_octaves(difference) / 2;
}

}  // namespace

// The surroundings of the sample in hand.
class PaletteModel::Site {
 public:
  Site(const SampleRun& run, int index, std::uint64_t before)
      : plane(static_cast<int>(run.planes.size()) - 1),
        later(plane > 0 ? 1 : 0),
        bit_depth(run.planes.back().plane.bit_depth),
        columns(&run.planes.back().columns[StripRows::kMargin + run.x + index]),
        lefts(before) {
    const StripRows& values = run.planes.back().values;
    const int* const above = values.row(run.y - 1) + run.x + index;
    w = above[values.stride() - 1];
    n = above[0];
    nw = above[-1];
    ne = above[1];
    gradient = w + n - nw;
    under = around = stirred(0, plane + 1);
    for (const PlaneStrip& earlier : run.planes.first(plane))
      look_under(earlier, run.planes.back().plane, run.x + index, run.y);
    gradient = clamped(gradient, 0, (1 << bit_depth) - 1);
    for (int k = 0; k < kGuides; ++k) {
      if (!run.guides[k].exists()) continue;
      const int* const at = run.guides[k].row(run.y) + index;
      constexpr int kUp = -Guide::kStride;
      guides[k] = whole(at[0]);
      matches[k] = bit_if(whole(at[-1]) == w, 0) | bit_if(whole(at[kUp]) == n, 1) |
                   bit_if(whole(at[kUp - 1]) == nw, 2) | bit_if(whole(at[kUp + 1]) == ne, 3) |
                   bit_if((missed_under_ >> k & 1) == 0, 4);
      if (k == 0) guide_shape = hash_of(at[0], at[-1], at[1], at[kUp], at[-kUp]);
      if (k == 1) guided = whole(at[0] + (kFine * (w + n) - at[-1] - at[kUp]) / 2);
    }
  }

  // Whether nothing near it differs from the left neighbour.
  [[nodiscard]] bool is_flat() const {
    if (w != n || w != nw || w != ne) return false;
    if (plane > 0) return flat_under_;
    const std::uint64_t same = folded(w) * 0x0101010101010101;
    std::uint64_t differences = (lefts ^ same) & 0xFFFFFFFF;
    for (int x = -4; x <= 4; ++x) differences |= columns[x] ^ same;
    return differences == 0;
  }

  // The `rows` samples above in each column within `reach`, and as many to the left.
  [[nodiscard]] std::uint64_t window(int reach, int rows) const {
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * rows);
    std::uint64_t hash = hash_of(reach > 1 ? around : under, lefts & ~std::uint64_t{0} >> (64 - 8 * reach));
    for (int x = -reach; x <= reach; ++x) hash = stirred(hash, columns[x] & mask);
    return hash;
  }

  int plane;
  int later;
  int bit_depth;
  const std::uint64_t* columns;
  std::uint64_t lefts;  // like a column, for the samples to the left
  int w, n, nw, ne;
  int gradient;    // a numeric prediction
  int guided = 0;  // another, from L0
  // Hashes of the earlier planes: at this place, and around it too.
  std::uint64_t under;
  std::uint64_t around;
  std::array<int, kGuides> guides{kNoValue, kNoValue, kNoValue};
  std::array<int, kGuides>
      matches{};  // a bit for each neighbour that the guide has right, and for the earlier planes
  std::uint64_t guide_shape = 0;
  int likeness_under = 0;  // whether the earlier planes equal their left, and their upper neighbours

 private:
  void look_under(const PlaneStrip& earlier, const HostPlane& own, int x, int y) {
    const int across = own.shift_x - earlier.plane.shift_x;
    const int down = own.shift_y - earlier.plane.shift_y;
    const int stride = earlier.values.stride();
    const int last = down * stride + across;
    const int* const at = earlier.values.row(y << down) + (x << across);
    const int* const misses = earlier.misses.row(y << down) + (x << across);
    const std::array ring = {
        at[-1], at[-stride], at[last + 1], at[last - across - 1], at[across - stride], at[across + 1]};
    under = hash_of(under, at[0] | std::int64_t{at[across]} << 16 | std::int64_t{at[last - across]} << 32 |
                               static_cast<std::uint64_t>(at[last]) << 48);
    around =
        hash_of(around, under, ring[0] + 509 * ring[1], ring[2] + 509 * ring[3], ring[4] + 509 * ring[5]);
    const bool even = at[0] == at[across] && at[0] == at[last] && at[0] == at[last - across];
    flat_under_ = flat_under_ && even && at[0] == ring[0] && at[0] == ring[1];
    likeness_under |= bit_if(at[0] != at[-1 - across] || at[last] != at[last - 1 - across], 0) |
                      bit_if(at[0] != at[-(stride << down)] || at[last] != at[last - (stride << down)], 1);
    missed_under_ |= misses[0] | misses[across] | misses[last] | misses[last - across];
    if (last == 0)
      gradient = std::abs(at[0] - at[-1]) < std::abs(at[0] - at[-stride]) ? w + at[0] - at[-1]
                                                                          : n + at[0] - at[-stride];
  }

  bool flat_under_ = true;
  int missed_under_ = 0;
};

struct PaletteModel::Votes {
  std::array<std::uint64_t, kPatterns> hashes;
  std::array<Entry*, kPatterns> entries;
  std::array<int, kVoters> values;  // kNoValue for one that has none
  std::array<int, kVoters> states;
  unsigned refused = 0;  // a bit for each voter whose value has been ruled out

  void refuse(int value) {
    for (int i = 0; i < kVoters; ++i) refused |= values[i] == value ? 1U << i : 0;
  }
};

PaletteModel::PaletteModel(std::int64_t pixels)
    : table_bits_(clamped(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(pixels))) + 1, 12, 20)),
      patterns_(std::size_t{1} << table_bits_),
      hashed_(patterns_.size() / 2) {}

Counter& PaletteModel::hashed(std::uint64_t context, int salt) {
  return hashed_[(context + salt * 0x2545F4914F6CDD1DULL) * 0x9E3779B97F4A7C15 >> (65 - table_bits_)];
}

PaletteModel::Votes PaletteModel::gather(const Site& site, int refused) {
  Votes votes;
  votes.hashes = {site.later != 0 ? site.under : hash_of(site.guide_shape, site.w, site.n),
                  hash_of(site.under, site.w + 1, site.n),
                  hash_of(site.under, site.w + 2, site.n, site.nw, site.ne),
                  site.window(2, 2),
                  site.window(1, 6),
                  site.window(3, 4),
                  site.window(3, 8),
                  site.window(7, 8)};
  for (int i = 0; i < kPatterns; ++i) {
    votes.hashes[i] = stirred(votes.hashes[i], i);
    votes.entries[i] = &patterns_[votes.hashes[i] >> (64 - table_bits_)];
    __builtin_prefetch(votes.entries[i]);
  }
  const int likeness = bit_if(site.w == site.n, 0) | bit_if(site.w == site.nw, 1) |
                       bit_if(site.n == site.nw, 2) | bit_if(site.n == site.ne, 3) |
                       site.likeness_under << 4 | bit_if((site.columns[0] >> 8 & 0xFF) == folded(site.n), 6);
  for (int k = 0; k < kGuides; ++k) {
    votes.values[kPatterns + k] = site.guides[k];
    votes.states[kPatterns + k] = site.matches[k] | octaves(streaks_[k], 9) / 3 << 5;
  }
  const std::array near = {site.w, site.n, site.gradient};
  std::ranges::copy(near, votes.values.end() - near.size());
  std::fill(votes.states.end() - near.size(), votes.states.end(), likeness);
  int found = 0;
  for (int i = kPatterns - 1; i >= 0; --i) {
    const Entry& entry = *votes.entries[i];
    const bool holds = entry.state != 0 && entry.check == (votes.hashes[i] & 0xFFF);
    votes.values[i] = holds ? entry.value : kNoValue;
    votes.states[i] =
        (holds ? entry.state : 0) | minimum(found, 3) << 4 | bit_if(holds && entry.value == site.w, 6);
    found += holds ? 1 : 0;
  }
  votes.refuse(kNoValue);
  votes.refuse(refused);
  return votes;
}

// Whether the sample has the leader's value.
bool PaletteModel::code_choice(BitCoder& coder, const Site& site, const Votes& votes, int round, int leader,
                               const SampleChoice& choice) {
  const int value = votes.values[leader];
  const int again = minimum(round, 1);
  std::array<Counter*, kVoters + kHashedInputs> inputs;
  unsigned backers = 0;
  for (int i = 0; i < kVoters; ++i) {
    const int side = votes.values[i] == value ? 0 : 1 + static_cast<int>(votes.refused >> i & 1);
    inputs[i] = &votes_[site.later][again][i][votes.states[i]][side];
    backers |= side == 0 ? 1U << i : 0;
  }
  const int salt = 8 * (2 * value + again);
  inputs[kVoters] = &hashed(site.under, salt);
  inputs[kVoters + 1] = &hashed(votes.hashes[1], salt + 1);
  inputs[kVoters + 2] = &hashed(votes.hashes[3], salt + 2);
  inputs[kVoters + 3] = &hashed(votes.hashes[6], salt + 3);
  inputs[kVoters + 4] = &hashed(hash_of(backers, votes.refused, site.later), 4);
  inputs[kVoters + 5] =
      &hashed(hash_of(site.guide_shape, backers >> kPatterns, site.plane, again, site.matches[0]), 5);
  return choices_[site.later][again][leader].choose(
      coder, [&](int logit) { return choice.takes(value, logit, votes.values, votes.refused); }, inputs);
}

// A value that no voter has, bit by bit from the highest.
int PaletteModel::code_escape(BitCoder& coder, const Site& site, const Votes& votes, int wanted) {
  const int activity =
      octaves(std::abs(site.w - site.nw) + std::abs(site.n - site.nw) + std::abs(site.n - site.ne), 18);
  const int median = clamped(site.w + site.n - site.nw, minimum(site.w, site.n), maximum(site.w, site.n));
  const int guided = site.guides[1] == kNoValue ? site.n + site.w - site.nw : site.guided;
  int value = 0;
  for (int bit = site.bit_depth - 1; bit >= 0; --bit) {
    const int middle = value | 1 << bit;  // tells the node of the tree too
    const auto numeric = [&](int kind, int prediction, int detail) {
      return &hashed(hash_of(kind, site.plane + 4 * bit, distance_step(prediction - middle), detail), 7);
    };
    const int salt = 8 * middle + 6;
    const std::array inputs = {&hashed(site.plane, salt),
                               &hashed(site.under + 1, salt),
                               &hashed(stirred(site.under, site.w), salt),
                               &hashed(stirred(site.under + 2, site.n << 16), salt),
                               &hashed(votes.hashes[1], salt),
                               &hashed(votes.hashes[2], salt),
                               numeric(0, site.gradient, activity),
                               numeric(1, median, distance_step(site.ne - middle) / 2),
                               numeric(2, site.n, distance_step(site.w - middle)),
                               numeric(3, guided, site.matches[1])};
    if (escapes_[site.later][bit].code(coder, (wanted >> bit & 1) != 0, inputs)) value = middle;
  }
  return value;
}

void PaletteModel::learn(const Site& site, const Votes& votes, int value, bool surprised) {
  for (int i = 0; i < kVoters; ++i) {
    if (votes.values[i] != kNoValue)
      trust_[site.later][i][votes.states[i]].update(votes.values[i] == value, 255);
  }
  for (int i = 0; i < kPatterns; ++i) {
    Entry& entry = *votes.entries[i];
    const int confidence = entry.state % 8;
    if (votes.values[i] == value) {
      if (confidence < 7) ++entry.state;
    } else if (votes.values[i] != kNoValue) {
      if (confidence <= 2) entry.value = static_cast<std::uint16_t>(value);
      entry.state = (8 + maximum(confidence / 2, 1)) & 15;
    } else if (surprised) {
      // As in TAGE, only what was hard to predict takes room.
      entry = {static_cast<std::uint16_t>(value), static_cast<std::uint16_t>(votes.hashes[i] & 0xFFF), 1};
    }
  }
}

int PaletteModel::code_sample(BitCoder& coder, const Site& site, const SampleChoice& choice) {
  int refused = kNoValue;
  // Most of a screen is plain, and takes one bit without mixing.
  if (site.is_flat()) {
    int context = 0;
    for (int k = 0; k < kGuides; ++k) {
      const bool differs = site.guides[k] != kNoValue && site.guides[k] != site.w;
      context = 4 * context + bit_if(differs, 0) + bit_if(site.matches[k] == 31 && streaks_[k] > 64, 1);
    }
    Counter& breaks = flat_[site.later][context][octaves(calm_, 14) / 2];
    if (!coder.code(!choice.takes(site.w, -breaks.logit(), {&choice.wanted, 1}, 0), breaks)) {
      calm_ = minimum(calm_ + 1, kLongestStreak);
      return site.w;
    }
    calm_ = 0;
    refused = site.w;
  }
  Votes votes = gather(site, refused);
  const int first_round = refused == kNoValue ? 0 : 1;
  for (int round = first_round; round < kRounds; ++round) {
    int leader = -1;
    int most = 0;
    for (int i = 0; i < kVoters; ++i) {
      const int trust = (votes.refused >> i & 1) != 0 ? 0 : trust_[site.later][i][votes.states[i]].chance();
      if (trust <= most) continue;
      most = trust;
      leader = i;
    }
    if (leader < 0) break;
    const int value = votes.values[leader];
    if (code_choice(coder, site, votes, round, leader, choice)) {
      learn(site, votes, value, round > 0 || choices_[site.later][0][leader].surprise() > kSurprising);
      return value;
    }
    votes.refuse(value);
  }
  const int value = code_escape(coder, site, votes, choice.wanted);
  learn(site, votes, value, true);
  return value;
}

void PaletteModel::code(BitCoder& coder, const SampleRun& run) {
  PlaneStrip& strip = run.planes.back();
  int* const values = strip.values.row(run.y) + run.x;
  int* const misses = strip.misses.row(run.y) + run.x;
  std::uint64_t lefts = 0;
  for (int i = -StripRows::kMargin; i < 0; ++i) lefts = lefts << 8 | folded(values[i]);
  for (int i = 0; i < run.count; ++i) {
    const Site site(run, i, lefts);
    values[i] = code_sample(coder, site, run.choices[i]);
    lefts = lefts << 8 | folded(values[i]);
    for (int k = 0; k < kGuides; ++k) {
      streaks_[k] = site.guides[k] == values[i] ? minimum(streaks_[k] + 1, kLongestStreak) : 0;
      misses[i] |= bit_if(streaks_[k] == 0, k);
    }
  }
}

}  // namespace nvc
