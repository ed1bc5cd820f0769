// Runs a case of tensor operations on every back end, and compares each with the scalar reference.
#pragma once

#include <gmock/gmock.h>

#include "kernels/ops/elementwise.h"
#include "tests/support/expect_error.h"
#include "tests/support/harness.h"

namespace nvc::test {

using namespace nvc::ops;
using Values = std::vector<float>;

class Case {
 public:
  struct Result {
    Values values;
    float tolerance;
  };

  Case(Trial& trial, std::uint64_t seed)
      : context(trial.device(), trial.queue()), random(seed), trial_(trial) {}

  Tensor tensor(DType type, const Shape& shape, const Values& values) {
    return context.from_floats(type, shape, values);
  }
  // A poisoned tensor between guard bytes. Half are slices that start off alignment and skip part of each
  // row.
  Tensor guarded(DType type, const Shape& shape, bool aligned = false);
  Tensor awkward(DType type, const Shape& shape, const Values& values);
  Tensor uniform(DType type, const Shape& shape, float low, float high);
  Values gaussians(std::size_t count);

  Values read(const Tensor& tensor) { return context.to_floats(tensor); }
  // The tolerance is absolute plus relative. Without one, the values must be the reference's.
  void compare(const Tensor& tensor, float tolerance = 0);
  // A slow check of what compare() was given needs to run only here.
  [[nodiscard]] bool is_reference() const { return &context.device() == all_devices().front().get(); }
  [[nodiscard]] const std::vector<Result>& results() const { return results_; }

  Context context;
  Random random;

 private:
  Trial& trial_;
  std::vector<Result> results_;
};

// `body` gets the same random numbers on each back end, for each of `seeds` seeds.
void on_every_backend(int seeds, const std::function<void(Case&)>& body);
inline void on_every_backend(const std::function<void(Case&)>& body) { on_every_backend(1, body); }

testing::AssertionResult are_close(const Values& actual, const Values& expected, float tolerance = 0);

#define EXPECT_REFUSED(call, words) \
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, words, [&] { static_cast<void>(call); }))

}  // namespace nvc::test
