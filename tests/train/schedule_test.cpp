#include "apps/train/optimiser/schedule.h"

#include <gtest/gtest.h>

#include "apps/train/optimiser/divergence.h"
#include "tests/support/expect_error.h"

namespace nvc::train {
namespace {

TEST(Schedule, WarmsUpEndsAtNothingAndIsGentleOnShortFineTuning) {
  const Schedule schedule{.steps = 100000, .fine_tunes = true};
  const double peak = schedule.learning_rate({1000});
  EXPECT_LT(schedule.learning_rate({0}), peak / 100);
  EXPECT_LT(schedule.learning_rate({99999}), peak / 1000);
  EXPECT_LT((Schedule{.steps = 1000, .fine_tunes = true}.learning_rate({200})), peak / 5);
  EXPECT_EQ((Schedule{.seconds = 10, .steps = 100}.progress({20, 5})), 0.5);
}

TEST(Schedule, ACheckpointGoesOnWhereItStoppedAfterAWarmUp) {
  const Schedule whole{.seconds = 1000, .batch = {.pictures = 5, .side = 48}};
  Model model;
  whole.save({30000, 300}, model);
  Schedule::saved_in(model)->save({10000, 100}, model);
  const Schedule rest = Schedule::saved_in(model).value();
  EXPECT_EQ(rest.batch.pixels(), whole.batch.pixels());
  EXPECT_DOUBLE_EQ(rest.progress({}), 0.4);
  EXPECT_LT(rest.learning_rate({}), whole.learning_rate({40000, 400}) / 100);
  EXPECT_DOUBLE_EQ(rest.learning_rate({300, 3}), whole.learning_rate({40300, 403}));

  rest.save({60000, 600}, model);
  EXPECT_TRUE(model.arrays.empty());
}

TEST(Schedule, AMalformedCheckpointIsRefused) {
  Model model;
  model.arrays["training.schedule"] = std::vector<std::uint8_t>{'{', '}'};
  EXPECT_TRUE(test::fails_with(ErrorKind::kFailed, "schedule is malformed",
                               [&] { static_cast<void>(Schedule::saved_in(model)); }));
}

TEST(Divergence, IsTwiceTheLowestCostOfManyPicturesOrNoNumber) {
  DivergenceGuard guard;
  guard.check(0.1, 10);
  guard.check(1, 5000);
  guard.check(0.5, 5000);
  guard.check(0.99, 5000);
  guard.check(9, 10);
  for (const double cost : {1.0, std::nan("")})
    EXPECT_TRUE(
        test::fails_with(ErrorKind::kFailed, "from a cost of 0.500", [&] { guard.check(cost, 5000); }));
}

}  // namespace
}  // namespace nvc::train
