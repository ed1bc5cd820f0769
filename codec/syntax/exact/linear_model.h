// The exact model for camera pictures: least-squares prediction from the neighbours, the guides and the
// earlier planes, and a residual coded by its expected size. See docs/exact.md.
#pragma once

#include "codec/syntax/exact/strip.h"
#include "entropy/context_mixing.h"

namespace nvc {

// Weighted least squares, learnt as the samples come: a fading Gram matrix, and Gauss-Seidel sweeps on it.
class LeastSquares {
 public:
  static constexpr int kInputs = 28;
  // The inputs, then the value to predict.
  using Example = std::array<int, kInputs + 1>;

  // Only the first `count` inputs are used.
  [[nodiscard]] int predict(const Example& example, int count) const;
  // It counts in inverse proportion to the square of `spread`.
  void learn(const Example& example, int count, int spread);

 private:
  static constexpr int kBatch = 64;

  void solve(int count);

  std::array<std::int32_t, kInputs> weights_{};  // in 65536ths
  int held_ = 0;
  std::int16_t batch_[kInputs + 1][kBatch] = {};
  std::int32_t gram_[kInputs + 1][kInputs + 1] = {};
};

class LinearModel {
 public:
  explicit LinearModel(int planes);

  void code(BitCoder& coder, const SampleRun& run);

 private:
  static constexpr int kSpreads = 76;
  static constexpr int kUnary = 16;
  static constexpr int kDecisions = kUnary + 3;  // the last three are for the bit that follows the unary part
  static constexpr int kHints = 3;
  static constexpr int kClasses = 6;

  struct Plane {
    LeastSquares predictors[kClasses];
    Counter by_spread[kSpreads][4][kDecisions];
    std::int32_t by_hint[kHints][kSpreads / 4][16][kDecisions] = {};  // logits, in 65536ths
    // By the rivals' agreement, and those of them that the decision would choose.
    std::int32_t by_rival[2][kSpreads / 4][16][4][2] = {};
  };

  struct Forecast {
    int fine;    // the prediction, in eighths
    int spread;  // the expected size of its error, in 64ths
    std::array<int, kHints> hints;
    // Values that may repeat exactly: the left and the upper neighbour, then the guides'. For each pair, how
    // well it did at the neighbours.
    std::array<int, 4> rivals;
    std::array<int, 2> agreement;
  };

  template <int kPlane, bool kIsGuided>
  void code_run(BitCoder& coder, const SampleRun& run);
  static int code_rank(BitCoder& coder, Plane& model, const Forecast& forecast, int rank);
  static int code_value(BitCoder& coder, Plane& model, Forecast forecast, int wanted, int max_value);

  std::vector<Plane> planes_;
};

}  // namespace nvc
