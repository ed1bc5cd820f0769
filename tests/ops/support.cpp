#include "tests/ops/support.h"

#include <cmath>
#include <numbers>

namespace nvc::test {

Tensor Case::guarded(DType type, const Shape& shape, bool aligned) {
  const int margin = aligned || random.one_in(2) ? 0 : random.between(1, 3);
  Shape padded = shape;
  padded.back() += margin;
  const std::size_t bytes = count_elements(padded) * bytes_of(type);
  return Tensor::over(trial_.scratch(bytes), type, padded).slice(-1, margin, shape.back());
}

Tensor Case::awkward(DType type, const Shape& shape, const Values& values) {
  Tensor slice = guarded(type, shape);
  copy(context, tensor(type, shape, values), slice);
  return slice;
}

Tensor Case::uniform(DType type, const Shape& shape, float low, float high) {
  return awkward(type, shape, random.reals(count_elements(shape), low, high));
}

Values Case::gaussians(std::size_t count) {
  Values values(count);
  for (float& value : values) {
    const float radius = std::sqrt(-2 * std::log(1 - random.real(0, 1)));
    value = radius * std::cos(random.real(0, 2 * std::numbers::pi_v<float>));
  }
  return values;
}

void Case::compare(const Tensor& tensor, float tolerance) { results_.push_back({read(tensor), tolerance}); }

testing::AssertionResult are_close(const Values& actual, const Values& expected, float tolerance) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  std::size_t wrong = 0;
  std::ostringstream first;
  for (std::size_t at = 0; at < actual.size(); ++at) {
    if (actual[at] == expected[at] ||
        std::abs(actual[at] - expected[at]) <= tolerance * (1 + std::abs(expected[at])))
      continue;
    if (++wrong <= 4) first << "; [" << at << "] is " << actual[at] << ", not " << expected[at];
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " of " << actual.size() << " differ" << first.str();
}

void on_every_backend(int seeds, const std::function<void(Case&)>& body) {
  for (int seed = 0; seed < seeds; ++seed) {
    std::vector<Case::Result> expected;
    for (const auto& device : all_devices()) {
      SCOPED_TRACE(device->name() + ", seed " + std::to_string(seed));
      Trial trial(*device);
      Case run(trial, seed);
      body(run);
      trial.finish();
      if (device == all_devices().front()) expected = run.results();
      ASSERT_EQ(run.results().size(), expected.size());
      for (std::size_t i = 0; i < expected.size(); ++i)
        EXPECT_TRUE(are_close(run.results()[i].values, expected[i].values, expected[i].tolerance))
            << "result " << i;
    }
  }
}

}  // namespace nvc::test
