#include "kernels/search/tpl.h"

#include <gmock/gmock.h>

#include "tests/support/harness.h"
#include "tests/support/motion.h"

namespace nvc::test {
namespace {

struct Credit {
  std::vector<float> inherited[2];
  std::vector<MotionCell> way_back;
  std::vector<std::uint8_t> gains;
};

Credit propagate(Trial& trial, const CellGrid& cells, const std::vector<MotionCell>& field,
                 const std::vector<std::uint16_t>& kept, const std::vector<float>& inherited) {
  const std::size_t count = cells.size();
  std::vector<CellStatistics> statistics(count);
  for (std::size_t at = 0; at < count; ++at) statistics[at].inherited = kept[at];
  auto* const receipts = trial.input_and_output(std::vector<TplReceipt>(2 * count));
  trial.kernels().analysis.scatter(trial.queue(), {cells, trial.input(field), trial.input(statistics),
                                                   trial.input(inherited), 2, receipts});
  const std::vector<float> none(count);
  const TplGatherArgs args{cells,
                           receipts,
                           {trial.input_and_output(none), trial.input_and_output(none)},
                           trial.output<MotionCell>(count),
                           trial.output<std::uint8_t>(2 * count)};
  trial.kernels().analysis.gather(trial.queue(), args);
  return {{trial.read(args.inherited[0], count), trial.read(args.inherited[1], count)},
          trial.read(args.way_back, count),
          trial.read(args.gains, 2 * count)};
}

TEST(Tpl, IsTheSameOnEveryBackEnd) {
  for (int seed = 0; seed < 12; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      const CellGrid cells{random.pick({2, 18, 74}), random.pick({2, 10})};
      const auto field =
          random_field(random, cells.width, cells.height, true, random.pick({3, 90, kMaxVector}));
      const auto kept = random.integers<std::uint16_t>(cells.size(), 0, 65535);
      std::vector<float> inherited(cells.size());
      for (float& each : inherited) each = random.real(0, 60);
      propagate(trial, cells, field, kept, inherited);
    });
  }
}

TEST(Tpl, SharesAWeightOutByTheAreaThatIsReferredTo) {
  check_all_backends(0, [](Trial& trial, Random& /*random*/) {
    // Only the first cell refers to anything: three quarters to its own place in L0, and to the last in L1.
    std::vector field(4, make_cell(MotionMode::kL0, 999, 0, 0, 0));
    field[0] = make_cell(MotionMode::kBoth, kCellSpan / 4, 0, kCellSpan, kCellSpan);
    const Credit credit = propagate(trial, {2, 2}, field, {65535, 0, 0, 0}, {3, 0, 0, 0});
    EXPECT_THAT(credit.inherited[0], testing::ElementsAre(3, 1, 0, 0));
    EXPECT_THAT(credit.inherited[1], testing::ElementsAre(0, 0, 0, 4));
    EXPECT_THAT(credit.gains, testing::ElementsAre(205 * 3 / 4, 205 / 2, 0, 0, 0, 0, 0, 205 * 4 / 5));
    EXPECT_EQ(credit.way_back[1], make_cell(MotionMode::kBoth, -kCellSpan / 4, 0, 0, 0));
    EXPECT_EQ(credit.way_back[3], make_cell(MotionMode::kBoth, 0, 0, -kCellSpan, -kCellSpan));
  });
}

}  // namespace
}  // namespace nvc::test
