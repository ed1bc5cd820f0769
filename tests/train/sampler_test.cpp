#include "apps/train/data/sampler.h"

#include "apps/train/model/tables.h"
#include "tests/support/expect_error.h"
#include "tests/train/fixtures.h"

namespace nvc::train {
namespace {

constexpr int kPictures = 12;
constexpr int kSteps = 3000;

// What a run of batches held.
struct Census {
  std::set<int> qps;
  std::set<Pattern> patterns;
  std::array<int, 3> kinds{};
  std::map<int, int> depths{{kUnusedSlot, 0}};  // by slot: how many pictures led to its own
  int deepest = 0;
  int idle = 0;

  void count(const Batch& batch, int slot_count) {
    std::map<int, int> outputs;
    for (const FrameSetting& setting : batch.settings) {
      ASSERT_TRUE(depths.contains(setting.l0) && depths.contains(setting.l1));
      ASSERT_EQ(setting.references == 2, setting.l0 != setting.l1);
      ASSERT_LT(setting.output, slot_count);
      ASSERT_TRUE(outputs.emplace(setting.output, depths[setting.l0] + 1).second);
      qps.insert(static_cast<int>(std::lround(4 + 6 * std::log2(setting.search.step))));
      ++kinds.at(setting.references);
      idle += setting.loss_weight == 0 ? 1 : 0;
    }
    for (const FrameSetting& setting : batch.settings)
      ASSERT_FALSE(outputs.contains(setting.l0) || outputs.contains(setting.l1));
    for (const auto& [slot, depth] : outputs) deepest = std::max(deepest, depths[slot] = depth);
    for (const Shot& shot : batch.shots) {
      if (shot.panel_count > 0) patterns.insert(shot.panels[0].pattern);
    }
  }
};

TEST(Sampler, CoversEveryQpAndKindAndRefersToWhatItCoded) {
  std::uint8_t frames[33 * 6] = {};
  for (const Model& model : {tiny_model(), new_model(tiny_classes(), 1)}) {
    Sampler sampler(model, {{{frames, 2, 2}, 33}, {{frames, 2, 2}, 1}}, 64, kPictures, 1);
    ASSERT_EQ(sampler.parts().size(), model.graphs.size());
    EXPECT_EQ(sampler.keyframe_count(), model.graphs.size() == 1 ? 0 : 2);
    Census census;
    for (int step = 0; step < kSteps; ++step) {
      const Batch batch = sampler.next();
      ASSERT_NO_FATAL_FAILURE(census.count(batch, sampler.slot_count()));
      for (int i = 0; i < sampler.keyframe_count(); ++i) ASSERT_EQ(batch.settings[i].references, 0);
      for (const Shot& shot : batch.shots) {
        for (const View& view : {shot.background, shot.foregrounds[0].view, shot.foregrounds[1].view}) {
          const auto* frame = static_cast<const std::uint8_t*>(view.frame.samples);
          ASSERT_TRUE(frame == nullptr || (frame >= frames && frame + 6 <= std::end(frames)));
        }
      }
    }
    EXPECT_EQ(census.qps.size(), kHighestQp - kLowestQp + 1);
    EXPECT_EQ(census.patterns.size(), 6);
    EXPECT_GT(census.deepest, 32);
    EXPECT_LT(census.idle, 10 * kPictures);
    for (const int count : census.kinds) EXPECT_GT(count, kSteps * kPictures / 10);
  }
}

TEST(Sampler, EachGraphNeedsAPicture) {
  std::uint8_t frame[6] = {};
  const Model model = new_model(tiny_classes(), 1);
  EXPECT_EQ(Sampler(model, {{{frame, 2, 2}}}, 32, 4, 1).parts().size(), 4);
  EXPECT_TRUE(test::fails_with(ErrorKind::kUsage, "at least 4", [&] {
    Sampler(model, {{{frame, 2, 2}}}, 32, 3, 1);
  }));
}

}  // namespace
}  // namespace nvc::train
