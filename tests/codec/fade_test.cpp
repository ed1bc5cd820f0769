// Weighted prediction.
#include "codec/encoder/fade_estimate.h"
#include "codec/syntax/packet_syntax.h"
#include "tests/support/expect_error.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

Clip make_fade(const FrameLayout& layout, int frames) {
  Random random(0);
  const Clip scene = make_scene(random, layout, frames, 1);
  return draw_clip(layout, frames, [&](int frame, int plane, int x, int y) {
    const int black = plane == 0 ? 16 : 128;
    return black + (sample_of(layout, scene.frames[frame].data(), plane, x, y) - black) * (8 - frame) / 8;
  });
}

TEST(Fades, TheGuessIsTheLineThatMadeTheFrame) {
  const LumaOctiles reference = {20, 30, 50, 90, 100, 140, 180, 230};
  LumaOctiles frame = reference;
  EXPECT_EQ(guess_weight(reference, frame), ReferenceWeight());
  for (float& value : frame) value = value / 2 + 8;
  EXPECT_EQ(guess_weight(reference, frame), (ReferenceWeight{64, 4 * (72 - 128)}));
  EXPECT_EQ(guess_weight(reference, {20, 30, 50, 55, 60, 140, 180, 230}), ReferenceWeight());
}

TEST(Fades, GetWeightsAlikeOnEveryDevice) {
  const Clip clip = make_fade({64, 48, 8, ChromaFormat::k444}, 3);
  for (const bool low_delay : {false, true}) {
    const Encoding encoding = encode(fastest_engine(), clip, {.low_delay = low_delay});
    EXPECT_NEAR(parse_packet(encoding.packets[1]).header.weights[0].gain, low_delay ? 112 : 96, 8);
    EXPECT_TRUE(encode(one_thread_engine(), clip, {.low_delay = low_delay}).stream() == encoding.stream());
    EXPECT_TRUE(decode(one_thread_engine(), clip.format, encoding.packets) == encoding.pictures);
  }
}

TEST(Fades, APanIntoTheLightGetsNoWeights) {
  const FrameLayout layout{256, 64, 8};
  Random random(0);
  const auto texture = random.integers<int>(std::size_t{300} * 64, 0, 20);
  const Clip clip = draw_clip(layout, 2, [&](int frame, int plane, int x, int y) {
    const int place = x + 8 * frame;
    return plane > 0 ? 128 : 30 + place / 2 + texture[y / 2 * 300 + place / 2] + texture[y * 300 + place] / 4;
  });
  const auto octiles = [&](int frame) {
    return luma_octiles(
        {static_cast<std::uint8_t*>(clip.frames[frame].samples.get()), layout.width, layout.height});
  };
  ASSERT_NE(guess_weight(octiles(0), octiles(1)), ReferenceWeight());
  for (const bool low_delay : {false, true}) {
    const CodedFrame frame =
        parse_packet(encode(fastest_engine(), clip, {.low_delay = low_delay}).packets[1]);
    EXPECT_EQ(frame.header.kind, FrameKind::kPredicted);
    EXPECT_EQ(frame.header.weights, ReferenceWeights());
  }
}

TEST(Fades, AWeightOutOfRangeIsDamage) {
  CodedFrame frame{.header = {.kind = FrameKind::kPredicted}};
  frame.header.weights[0].gain = kMaxGain + 1;
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "weight is out of range",
                         [&] { static_cast<void>(parse_packet(write_packet(frame))); }));
}

}  // namespace
}  // namespace nvc::test
