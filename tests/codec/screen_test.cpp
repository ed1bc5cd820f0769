// Skip blocks, version 1's intra block copy, and a keyframe's parameters.
#include "tests/support/screen.h"

#include <gmock/gmock.h>

#include "codec/decoder/intra_block_copy.h"
#include "codec/encoder/keyframe_analysis.h"
#include "codec/syntax/block_map.h"
#include "codec/syntax/packet_syntax.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

// Of a clip whose sides are multiples of 16.
std::vector<Sample> first_picture(const Clip& clip) {
  const Frame& frame = clip.frames.front();
  std::vector<Sample> samples(frame.data(), frame.data() + frame.layout.bytes());
  for (Sample& sample : samples) sample *= 64;
  return samples;
}

TEST(BlockMap, SurvivesCodingAndAnyBytes) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const int width = 16 * random.between(1, 20);
    const int height = 16 * random.between(1, 20);
    BlockMap map(width, height);
    map.skips = random.integers<std::uint8_t>(map.skips.size(), seed % 5 == 0 ? 1 : 0, seed % 5 == 1 ? 0 : 1);
    map.packed = map.skips_any() && !map.skips_all() && random.one_in(2);
    const int reach = map.skips_all() ? 0 : random.pick({0, 1, kMaxQpOffset});
    map.offsets = random.integers<int>(map.offsets.size(), -reach, reach);
    EXPECT_TRUE(decode_block_map(encode_block_map(map), width, height) == map);
    EXPECT_THAT(decode_block_map(random.integers<std::uint8_t>(40, 0, 255), width, height).offsets,
                testing::Each(testing::AllOf(testing::Ge(-kMaxQpOffset), testing::Le(kMaxQpOffset))));
  }
}

TEST(IntraBlockCopy, TakesTheNearestSampleOutsideThePicture) {
  Random random(1);
  std::vector<Sample> samples = random.integers<Sample>(picture_samples(16, 16), 0, kSampleMax);
  const PictureView picture{samples.data(), 16, 16};
  std::vector<MotionCell> field(4, still_cell(false));
  field[1] = make_cell(MotionMode::kL0, -kMaxVector, kMaxVector, 0, 0);
  apply_block_copies(field, picture);
  EXPECT_EQ(picture.row(0, 3)[12], picture.row(0, 15)[0]);
  EXPECT_EQ(picture.row(2, 1)[5], picture.row(2, 7)[0]);
}

TEST(IntraBlockCopy, ADamagedHiddenLayerIsRefused) {
  const VideoFormat format{.layout = {16, 16}};
  const auto refuses = [&](const char* words, const Bytes& hidden_layer) {
    const CodedFrame frame{.header = {.version = 1}, .picture_check = 0, .hidden_layer = hidden_layer};
    return fails_with(ErrorKind::kDamaged, words,
                      [&] { decode(fastest_engine(), format, std::vector{write_packet(frame)}); });
  };
  EXPECT_TRUE(refuses("only a whole frame", {0x10, 99, 0xEF, 0xBE, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(refuses("kind", {1, 0, 0}));
  EXPECT_TRUE(refuses("DC predictor is out of range", {0, 99, 0, 0, 0, 0xFF, 0}));
}

TEST(Screens, AFlatPictureIsExactAtEveryQuality) {
  for (const int depth : {8, 10}) {
    for (const int quality : {0, 37, 100}) {
      const Clip clip = draw_clip({70, 40, depth}, 3,
                                  [&](int, int plane, int, int) { return ((1 << depth) - 1) / (plane + 1); });
      const Encoding encoding = encode(fastest_engine(), clip, {.quality = quality});
      EXPECT_LT(encoding.stream().size(), 36);
      for (const ShownFrame& picture : decode(fastest_engine(), clip.format, encoding.packets))
        EXPECT_TRUE(std::equal(picture.samples.begin(), picture.samples.end(), clip.frames[0].data()));
    }
  }
}

TEST(Screens, AStillPictureNeverGetsWorse) {
  Random random(4);
  Clip clip = make_clip(random, {64, 32}, 1, 4);
  const Clip one = clip;
  clip.frames.resize(40, clip.frames[0]);
  const std::vector<ShownFrame> pictures = encode(fastest_engine(), clip, {.low_delay = true}).pictures;
  EXPECT_GT(psnr_of(one, {pictures.back()}, 0), psnr_of(one, {pictures.front()}, 0) - 0.05);
}

TEST(KeyframeParameters, GivesFinerStepsToChromaWithLittleDetail) {
  Random random(5);
  std::vector<Sample> samples = first_picture(draw_clip(
      {64, 64}, 1, [&](int, int plane, int, int) { return plane == 1 ? 77 : random.between(0, 255); }));
  const KeyframeParameters keyframe = choose_keyframe_parameters({samples.data(), 64, 64}, 20);
  EXPECT_EQ(keyframe.dc[1], 4 * 77);
  EXPECT_GT(keyframe.gain(1), 1.5 * keyframe.gain(2));
}

}  // namespace
}  // namespace nvc::test
