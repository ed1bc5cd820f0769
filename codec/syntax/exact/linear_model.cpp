#include "codec/syntax/exact/linear_model.h"

namespace nvc {
namespace {

// Collects a sample's inputs, as differences in eighths.
class LinearInputs {
 public:
  LeastSquares::Example values;
  int count = 0;

  // `at` points at the sample in hand.
  void add_neighbours(const int* at, int stride, bool all) {
    const int* const above = at - stride;
    const int* const higher = above - stride;
    add(kFine * (above[0] - at[-1]), kFine * (2 * above[-1] - above[0] - at[-1]),
        kFine * (above[1] - above[0]), kFine * (at[-2] - at[-1]), kFine * (higher[0] - above[0]),
        kFine * (higher[1] - above[1]));
    if (!all) return;
    add(kFine * (above[-2] - above[-1]), kFine * (higher[-1] - above[-1]), kFine * (above[2] - above[1]),
        kFine * (at[-3] - at[-2]), kFine * (higher[-stride] - higher[0]), kFine * (higher[2] - higher[1]),
        kFine * (higher[-2] - higher[-1]));
  }

  // The guides' mean as a picture of its own, what it missed at the neighbours, and how the two differ.
  void add_guides(const int* at, int stride, const int* l0, const int* l1) {
    constexpr int kDown = Guide::kStride;
    const auto mean = [&](int offset) { return (l0[offset] + l1[offset]) >> 1; };
    const auto gap = [&](int offset) { return l0[offset] - l1[offset]; };
    const int left = kFine * at[-1] - mean(-1);
    const int above = kFine * at[-stride] - mean(-kDown);
    const int centre = mean(0);
    add(left + above, above - left, 2 * (kFine * at[-stride - 1] - mean(-kDown - 1)) - left - above,
        kFine * at[1 - stride] - mean(1 - kDown) - above);
    add(2 * centre - mean(-1) - mean(-kDown), mean(1) - centre, mean(kDown) - centre,
        mean(kDown - 1) - mean(-1) - mean(kDown) + centre, mean(kDown + 1) - mean(1) - mean(kDown) + centre);
    add(gap(0), gap(-1) - gap(0), gap(-kDown) - gap(0), gap(1) - gap(0), gap(kDown) - gap(0));
  }

  // Returns the size of that plane's errors at this place.
  int add_earlier_plane(const PlaneStrip& earlier, const HostPlane& own, int x, int y) {
    const int across = own.shift_x - earlier.plane.shift_x;
    const int down = own.shift_y - earlier.plane.shift_y;
    const int stride = earlier.values.stride();
    const auto mean = [&](const int* at) {
      return at[0] + at[across] + at[down * stride] + at[down * stride + across];
    };
    const int* const value = earlier.values.row(y << down) + (x << across);
    const int* const error = earlier.errors.row(y << down) + (x << across);
    const int left = 1 << across;
    const int up = stride << down;
    add(mean(error) >> 2, (mean(error - left) + mean(error - up)) >> 2,
        2 * mean(value) - mean(value - left) - mean(value - up), 2 * (mean(value + left) - mean(value)));
    return (std::abs(error[0]) + std::abs(error[down * stride + across])) / 2;
  }

 private:
  template <class... Values>
  void add(Values... inputs) {
    ((values[count++] = inputs), ...);
  }
};

// In 64ths of a value.
int expected_error(const int* error, int stride) {
  const auto size = [&](int x, int y) { return std::abs(error[x - y * stride]); };
  return (5 * (size(-1, 0) + size(0, 1)) + 3 * (size(-1, 1) + size(1, 1) + size(-2, 0) + size(0, 2)) +
          2 * (size(2, 1) + size(1, 2)) + size(-2, 1) + size(-1, 2) + size(-3, 0) + size(0, 3) + size(3, 1) +
          size(2, 2)) /
         4;
}

// In half octaves, about the middle of 16 steps.
int ratio_step(int value, int spread_step) {
  return clamped((quarter_octaves(value) - spread_step) / 2 + 8, 0, 15);
}

int rice_bits(int spread_step) { return maximum((spread_step - 18) / 4, 0); }

// How many of the left, upper and upper right neighbours a guide has exactly.
int guide_hits(const int* at, int stride, const int* guide) {
  const auto hit = [](int value, int fine) { return value == (fine + kFine / 2) >> kFineBits ? 1 : 0; };
  return hit(at[-1], guide[-1]) + hit(at[-stride], guide[-Guide::kStride]) +
         hit(at[1 - stride], guide[1 - Guide::kStride]);
}

}  // namespace

int LeastSquares::predict(const Example& example, int count) const {
  std::int64_t sum = 1 << 15;
  for (int i = 0; i < count; ++i) sum += std::int64_t{weights_[i]} * example[i];
  return static_cast<int>(sum >> 16);
}

void LeastSquares::learn(const Example& example, int count, int spread) {
  // Examples are scaled so that a spread is 64 units, or less where their largest value would pass 12 bits.
  int largest = std::abs(example[kInputs]);
  for (int i = 0; i < count; ++i) largest |= std::abs(example[i]);
  const int gain = (1 << 30) / maximum(64 * spread, largest + 1);
  for (int i = 0; i < count; ++i)
    batch_[i][held_] = static_cast<std::int16_t>((example[i] * gain + (1 << 17)) >> 18);
  batch_[kInputs][held_] = static_cast<std::int16_t>((example[kInputs] * gain + (1 << 17)) >> 18);
  if (++held_ == kBatch) solve(count);
}

void LeastSquares::solve(int count) {
  // The Gram matrix fades over 16 batches.
  constexpr int kMemoryBits = 4;
  constexpr int kRidge = 256;
  constexpr int kSweeps = 2;
  held_ = 0;
  const auto accumulate = [&](int i, int j) {
    int sum = 0;
    for (int at = 0; at < kBatch; ++at) sum += batch_[i][at] * batch_[j][at];
    gram_[j][i] = gram_[i][j] += (sum >> kMemoryBits) - (gram_[i][j] >> kMemoryBits);
  };
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j <= i; ++j) accumulate(i, j);
    accumulate(i, kInputs);
  }
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (int i = 0; i < count; ++i) {
      std::int64_t rest = std::int64_t{gram_[i][kInputs]} * 65536 - std::int64_t{kRidge} * weights_[i];
      for (int j = 0; j < count; ++j) rest -= std::int64_t{gram_[i][j]} * weights_[j];
      const std::int64_t weight = weights_[i] + rest / (maximum(gram_[i][i], 0) + kRidge);
      weights_[i] = static_cast<std::int32_t>(clamped<std::int64_t>(weight, -(4 << 16), 4 << 16));
    }
  }
}

// The unary decisions start from a geometric distribution.
LinearModel::LinearModel(int planes) : planes_(planes) {
  for (int step = 0; step < kSpreads; ++step) {
    const int spread = step < 8 ? step : (4 + step % 4) << (step / 4 - 1);
    const int mean = (spread * 2 >> rice_bits(step)) + 4;  // in 64ths
    const Counter first(65536 * mean / (mean + 48), 24);
    for (Plane& plane : planes_) {
      for (auto& counters : plane.by_spread[step]) {
        for (int decision = 0; decision < kDecisions; ++decision)
          counters[decision] = decision < kUnary ? first : Counter(28000, 30);
      }
    }
  }
}

// Values are ranked by their distance from the prediction.
int LinearModel::code_value(BitCoder& coder, Plane& model, Forecast forecast, int wanted, int max_value) {
  const int nearest = (forecast.fine + kFine / 2) >> kFineBits;
  const int side = forecast.fine < nearest * kFine ? -1 : 1;
  const auto rank_of = [&](int value) {
    const int error = (value - nearest) * side;
    return error > 0 ? 2 * error - 1 : -2 * error;
  };
  for (int& rival : forecast.rivals) rival = rank_of(rival);
  forecast.fine = std::abs(forecast.fine - nearest * kFine);
  const int rank = code_rank(coder, model, forecast, rank_of(wanted));
  return clamped(nearest + side * (rank % 2 != 0 ? (rank + 1) / 2 : -rank / 2), 0, max_value);
}

// An adaptive Rice code. The forecast has the prediction's fraction, and the rivals' ranks.
int LinearModel::code_rank(BitCoder& coder, Plane& model, const Forecast& forecast, int rank) {
  const int step = minimum(quarter_octaves(forecast.spread), kSpreads - 1);
  const int low_bits = rice_bits(step);
  auto& counters = model.by_spread[step][low_bits > 0 ? 0 : minimum(forecast.fine, 3)];
  const auto decide = [&](bool bit, int decision) {
    const auto hinted = [&](int hint) {
      return &model.by_hint[hint][step / 4][forecast.hints[hint]][decision];
    };
    const auto rivalled = [&](int pair) {
      const auto is_chosen = [&](int rival) {
        return forecast.rivals[2 * pair + rival] >> low_bits == decision ? 1 : 0;
      };
      return &model.by_rival[pair][step / 4][forecast.agreement[pair]][is_chosen(0) + 2 * is_chosen(1)]
                            [minimum(decision, 1)];
    };
    const std::array offsets = {hinted(0), hinted(1), hinted(2), rivalled(0), rivalled(1)};
    int sum = 0;
    for (const std::int32_t* offset : offsets) sum += *offset;
    const int chance = squash(counters[decision].logit() + (sum >> 8));
    bit = coder.code(bit, chance);
    counters[decision].update(bit, Counter::kLongest);
    const int change = ((bit ? 65536 : 0) - chance) / 64;
    for (std::int32_t* offset : offsets) *offset = clamped(*offset + change, -(1 << 19), 1 << 19);
    return bit;
  };
  int coded = 0;
  while (coded < kUnary && decide(rank >> low_bits > coded, coded)) ++coded;
  if (coded == kUnary) {
    // An Elias gamma code.
    const int rest = (rank >> low_bits) - kUnary + 1;
    int length = 0;
    while (length < 17 - low_bits && coder.code_raw(rest >> (length + 1) != 0 ? 1 : 0, 1) != 0) ++length;
    coded += (1 << length | coder.code_raw(rest, length)) - 1;
  }
  if (low_bits > 0) {
    coded = 2 * coded + (decide((rank >> (low_bits - 1) & 1) != 0, kUnary + minimum(coded, 2)) ? 1 : 0);
    coded = coded << (low_bits - 1) | coder.code_raw(rank, low_bits - 1);
  }
  return coded;
}

// With the count of inputs known, the loops over them are unrolled.
template <int kPlane, bool kIsGuided>
[[gnu::flatten]] void LinearModel::code_run(BitCoder& coder, const SampleRun& run) {
  PlaneStrip& strip = run.planes.back();
  Plane& model = planes_[kPlane];
  const int stride = strip.values.stride();
  for (int i = 0; i < run.count; ++i) {
    int* const at = strip.values.row(run.y) + run.x + i;
    int* const error = strip.errors.row(run.y) + run.x + i;
    const int spread = expected_error(error, stride);
    const int step = quarter_octaves(spread);
    const int slope = std::abs(at[-1] - at[-stride - 1]) + std::abs(at[-stride] - at[-stride - 1]) +
                      std::abs(at[1 - stride] - at[-stride]);
    Forecast forecast{.spread = spread, .hints = {ratio_step(16 * slope, step)}};
    forecast.rivals = {at[-1], at[-stride]};
    forecast.agreement[0] = (at[-1] == at[-stride - 1] ? 1 : 0) + (at[-stride] == at[-stride - 1] ? 2 : 0) +
                            (at[-1] == at[-2] ? 4 : 0) + (at[-stride] == at[1 - stride] ? 8 : 0);
    LinearInputs inputs;
    int earlier_error = 2 * (std::abs(error[-1]) + std::abs(error[-stride])) / 4;
    for (int earlier = 0; earlier < kPlane; ++earlier)
      earlier_error = inputs.add_earlier_plane(run.planes[earlier], strip.plane, run.x + i, run.y);
    forecast.hints[1] = ratio_step(kFine * earlier_error, step);
    inputs.add_neighbours(at, stride, !kIsGuided || kPlane == 0);
    int kind = forecast.hints[0] > 7 ? 1 : 0;
    if (kIsGuided) {
      const int* const l0 = run.guides[1].row(run.y) + i;
      const int* const l1 = run.guides[2].row(run.y) + i;
      forecast.rivals[2] = (l0[0] + kFine / 2) >> kFineBits;
      forecast.rivals[3] = (l1[0] + kFine / 2) >> kFineBits;
      forecast.agreement[1] = 4 * guide_hits(at, stride, l0) + guide_hits(at, stride, l1);
      const int first = inputs.count;
      inputs.add_guides(at, stride, l0, l1);
      const int missed = std::abs(inputs.values[first]) + std::abs(inputs.values[first + 1]) +
                         std::abs(inputs.values[first + 2]) + std::abs(inputs.values[first + 3]);
      const int gap = std::abs(l0[0] - l1[0]) + std::abs(l0[1] - l1[1]) +
                      std::abs(l0[Guide::kStride] - l1[Guide::kStride]);
      kind = 2 + (missed * 2 > 8 * slope + 16 ? 1 : 0) + (gap * 4 > 6 * spread ? 2 : 0);
      forecast.hints[2] = ratio_step(2 * gap + std::abs(inputs.values[first + 4]), step);
    }
    LeastSquares& predictor = model.predictors[kind];
    const int base = (at[-1] + at[-stride]) * (kFine / 2);
    forecast.fine =
        clamped(base + predictor.predict(inputs.values, inputs.count), 0, strip.plane.max_value() * kFine);
    *at = code_value(coder, model, forecast, run.choices[i].wanted, strip.plane.max_value());
    *error = *at * kFine - forecast.fine;
    inputs.values.back() = *at * kFine - base;
    predictor.learn(inputs.values, inputs.count, spread / kFine + 2);
  }
}

void LinearModel::code(BitCoder& coder, const SampleRun& run) {
  static constexpr std::array kCoders = {&LinearModel::code_run<0, false>, &LinearModel::code_run<0, true>,
                                         &LinearModel::code_run<1, false>, &LinearModel::code_run<1, true>,
                                         &LinearModel::code_run<2, false>, &LinearModel::code_run<2, true>};
  (this->*kCoders.at(2 * (run.planes.size() - 1) + (run.guides[1].exists() ? 1 : 0)))(coder, run);
}

}  // namespace nvc
