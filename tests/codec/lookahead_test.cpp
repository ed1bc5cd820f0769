#include <gmock/gmock.h>

#include "codec/encoder/lookahead.h"
#include "codec/encoder/qp_choice.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

constexpr FrameLayout kLookaheadLayout{128, 64};

struct Keyframe {
  std::int64_t index;
  QpChoice qps;
  std::vector<Sample> luma;
};

std::vector<Keyframe> keyframes_of(const Clip& clip, const EncoderOptions& options = {}) {
  const Engine& engine = fastest_engine();
  const int base = base_qp_code(options.quality);
  std::vector<Keyframe> keyframes;
  Lookahead lookahead(engine, clip.format, options, [&](const Lookahead::MiniGop& group, const auto&, bool) {
    const SourceFrame& frame = *group.front();
    if (frame.plan.kind != FrameKind::kIntra) return;
    keyframes.push_back(
        {frame.plan.index, choose_qps(base, frame),
         Trial(engine.device()).read(frame.picture.view.samples, kLookaheadLayout.plane_bytes(0))});
  });
  for (const Frame& frame : clip.frames) lookahead.send(frame, 0.04, base);
  lookahead.finish(base);
  return keyframes;
}

// Copies of one picture, each changed by `edit(x, level)` in its luma.
Clip still_clip(const Frame& picture, int frames, const std::function<int(int, int)>& edit) {
  Clip clip{{.layout = kLookaheadLayout}};
  for (int index = 0; index < frames; ++index) {
    const Frame& frame = clip.frames.emplace_back(Frame::allocate(kLookaheadLayout));
    std::copy_n(picture.data(), kLookaheadLayout.bytes(), frame.data());
    for (int at = 0; at < kLookaheadLayout.width * kLookaheadLayout.height; ++at)
      frame.data()[at] = clamped(edit(at % kLookaheadLayout.width, picture.data()[at]), 0, 255);
  }
  return clip;
}

// The cut is at frame 13.
Clip clip_with_cut(int later_frames) {
  Random random(0);
  Clip clip = make_clip(random, kLookaheadLayout, 13);
  const Frame other = make_clip(random, kLookaheadLayout, 1).frames[0];
  for (const Frame& frame : still_clip(other, later_frames, [](int, int level) { return level / 8; }).frames)
    clip.frames.push_back(frame);
  return clip;
}

TEST(Lookahead, PutsAKeyframeAtASceneCutAndCountsFromIt) {
  const Clip clip = clip_with_cut(25);
  using testing::Field;
  for (const Preset preset : {Preset::kFast, Preset::kMedium}) {
    EXPECT_THAT(keyframes_of(clip, {.keyint = 20, .preset = preset}),
                testing::ElementsAre(Field(&Keyframe::index, 0), Field(&Keyframe::index, 13),
                                     Field(&Keyframe::index, 33)));
  }
}

TEST(Lookahead, AFastLeafKeepsNoHintsFromTheSearchForACut) {
  const Clip clip = clip_with_cut(10);
  int leaves = 0;
  Lookahead lookahead(fastest_engine(), clip.format, {.preset = Preset::kFast},
                      [&](const Lookahead::MiniGop& frames, const auto&, bool) {
                        for (const SourceFrame* frame : frames) {
                          if (frame->plan.kind != FrameKind::kBidirectional) continue;
                          const bool is_leaf = frame->plan.l1 - frame->plan.l0 == 2;
                          EXPECT_EQ(frame->search_result.size() == 0, is_leaf) << frame->plan.index;
                          leaves += is_leaf ? 1 : 0;
                        }
                      });
  for (const Frame& frame : clip.frames) lookahead.send(frame, 0.04, base_qp_code(50));
  lookahead.finish(base_qp_code(50));
  EXPECT_GT(leaves, 0);
}

TEST(Lookahead, FastMotionShortensTheMiniGop) {
  const auto lengths_at = [](int speed) {
    Random random(4);
    constexpr int kPitch = 512;
    const auto tiles = random.integers<std::uint8_t>(row_offset(kPitch, kLookaheadLayout.height), 30, 220);
    // Tiles with grain, so that it does not look drawn.
    const Clip clip = draw_clip(kLookaheadLayout, 33, [&](int frame, int plane, int x, int y) {
      const int at = x + speed * frame;
      return plane > 0 ? 128 : (3 * tiles[y / 4 * kPitch + at / 4] + tiles[y * kPitch + at]) / 4;
    });
    std::vector<std::size_t> lengths;
    Lookahead lookahead(
        one_thread_engine(), clip.format, {.keyint = -1},
        [&](const Lookahead::MiniGop& frames, const auto&, bool) { lengths.push_back(frames.size()); });
    for (const Frame& frame : clip.frames) lookahead.send(frame, 0.04, base_qp_code(50));
    lookahead.finish(base_qp_code(50));
    return lengths;
  };
  EXPECT_THAT(lengths_at(0), testing::ElementsAre(1, 32));
  const std::vector<std::size_t> fast = lengths_at(6);
  EXPECT_LE(fast.at(1), 16);
  EXPECT_EQ(std::ranges::count(fast, 1), 1);
}

TEST(Lookahead, SpendsBitsWhereTheyAreReused) {
  Random random(1);
  const Frame picture = make_clip(random, kLookaheadLayout, 1).frames[0];
  const auto half_noise = [&](int x, int level) { return x < 96 ? level : level + random.between(-60, 60); };
  const QpChoice alone = keyframes_of(still_clip(picture, 3, half_noise), {.keyint = 1}).at(0).qps;
  EXPECT_EQ(alone.qp_code, base_qp_code(50));
  EXPECT_FALSE(alone.map.varies_qp());

  for (const Preset preset : {Preset::kFast, Preset::kMedium}) {
    const QpChoice reused = keyframes_of(still_clip(picture, 17, half_noise), {.preset = preset}).at(0).qps;
    EXPECT_LT(reused.qp_code, alone.qp_code - 9);
    EXPECT_LT(reused.map.offsets.front(), reused.map.offsets.back() - 1);
  }
}

TEST(Lookahead, FiltersNoiseOutOfKeyframes) {
  Random random(2);
  const Frame picture = make_clip(random, kLookaheadLayout, 1).frames[0];
  const Clip clip = still_clip(picture, 17, [&](int, int level) { return level + random.between(-4, 4); });
  const auto noise_with = [&](const EncoderOptions& options) {
    const std::vector<Sample> luma = keyframes_of(clip, options).at(0).luma;
    double sum = 0;
    for (std::size_t at = 0; at < luma.size(); ++at) sum += std::pow(luma[at] / 64.0 - picture.data()[at], 2);
    return sum;
  };
  EXPECT_LT(3 * noise_with({}), noise_with({.low_delay = true}));
  EXPECT_LT(2 * noise_with({.preset = Preset::kFast}), noise_with({.low_delay = true}));
}

TEST(Lookahead, KeepsADrawnKeyframesOriginal) {
  // Stripes on a plain ground, with a faint texture from the second frame on, which the filter would carry
  // back.
  const Clip clip = draw_clip({64, 64}, 9, [](int frame, int plane, int x, int y) {
    return plane == 0 && x % 16 < 2 ? 20 : 128 + (frame > 0 ? (x + y) % 2 * 4 - 2 : 0);
  });
  int keyframes = 0;
  Lookahead lookahead(
      one_thread_engine(), clip.format, {}, [&](const Lookahead::MiniGop& frames, const auto&, bool) {
        if (frames.front()->plan.kind != FrameKind::kIntra) return;
        ++keyframes;
        const std::uint8_t* source = clip.frames[0].data();
        EXPECT_TRUE(std::equal(source, source + clip.format.layout.bytes(), frames.front()->original.data()));
      });
  for (const Frame& frame : clip.frames) lookahead.send(frame, 0.04, base_qp_code(50));
  lookahead.finish(base_qp_code(50));
  EXPECT_EQ(keyframes, 1);
}

TEST(Lookahead, ShowsNoChangeOfColourEarly) {
  constexpr FrameLayout kSmall{32, 32};
  constexpr int kChange = 9;
  Random random(3);
  const Frame picture = make_clip(random, kSmall, 1).frames[0];
  // In 8-bit values: how far the filter moves any sample of the frames before the change.
  const auto leak = [&](const std::function<int(int, int, int)>& change) {
    const Clip clip = draw_clip(kSmall, 17, [&](int frame, int plane, int x, int y) {
      const int value = picture.plane(plane)[y * kSmall.plane_width(plane) + x];
      return frame < kChange ? value : clamped(change(frame, plane, value), 0, 255);
    });
    double most = 0;
    Lookahead lookahead(
        one_thread_engine(), clip.format, {}, [&](const Lookahead::MiniGop& frames, const auto&, bool) {
          for (const SourceFrame* frame : frames) {
            for (std::size_t at = 0; frame->plan.index < kChange && at < kSmall.bytes(); ++at)
              most = std::max(most, std::abs(frame->picture.view.samples[at] / 64.0 - picture.data()[at]));
          }
        });
    for (const Frame& frame : clip.frames) lookahead.send(frame, 0.04, base_qp_code(50));
    lookahead.finish(base_qp_code(50));
    return most;
  };
  for (const int shift : {4, 12, 50})
    EXPECT_LT(leak([&](int, int plane, int value) { return plane == 1 ? value + shift : value; }), 0.5)
        << shift;
  EXPECT_LT(leak([](int, int plane, int value) { return plane > 0 ? 255 - value : value; }), 3);
  EXPECT_LT(leak([](int frame, int plane, int value) {
              return frame == kChange && plane == 0 ? value + 6 : value;
            }),
            0.5);
}

}  // namespace
}  // namespace nvc::test
