#include <gmock/gmock.h>

#include <limits>

#include "tests/support/coding.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

// Such as "I0 P2 B1".
std::string coding_order(int frames, EncoderOptions options, Rational frame_rate = {25, 1}) {
  options.preset = Preset::kFast;  // the others follow the content
  Random random(0);
  Clip clip = make_clip(random, {8, 8}, frames);
  clip.format.frame_rate = frame_rate;
  const auto inspect = make_packet_inspector(clip.format);
  std::string text;
  for (const Packet& packet : encode(fastest_engine(), clip, options).packets) {
    const FrameInfo info = inspect(packet);
    EXPECT_EQ(packet.keyframe, info.kind == FrameKind::kIntra);
    text += text.empty() ? "" : " ";
    text += "IPB"[static_cast<int>(info.kind)] + std::to_string(info.index);
  }
  return text;
}

TEST(Encoder, SizeAndPsnrRiseWithQuality) {
  Random random(0);
  const Clip clip = make_clip(random, {96, 64}, 5, 1);
  std::size_t last_size = 0;
  double last_psnr = 20;
  for (int quality = 0; quality <= kMaxQuality; quality += 20) {
    const Encoding encoding = encode(fastest_engine(), clip, {.quality = quality});
    const double psnr = psnr_of(clip, encoding.pictures, 0);
    EXPECT_GT(encoding.stream().size(), last_size) << quality;
    EXPECT_GT(psnr, last_psnr) << quality;
    last_size = encoding.stream().size();
    last_psnr = psnr;
  }
  EXPECT_GT(last_psnr, 44);
}

TEST(Encoder, PredictionSavesMostOfTheBytes) {
  Random random(1);
  const Clip clip = make_clip(random, {96, 64}, 9);
  EXPECT_LT(3 * encode(fastest_engine(), clip).stream().size(),
            encode(fastest_engine(), clip, {.keyint = 1}).stream().size());
}

TEST(Encoder, OrdersFrames) {
  EXPECT_EQ(coding_order(7, {}), "I0 P6 B3 B1 B2 B4 B5");
  EXPECT_EQ(coding_order(7, {.keyint = 3}), "I0 P2 B1 I3 P5 B4 I6");
  EXPECT_EQ(coding_order(5, {.keyint = 4, .low_delay = true}), "I0 P1 P2 P3 I4");
  EXPECT_THAT(coding_order(35, {}), testing::MatchesRegex("I0 P32 B16 B8 B4 B2 B1 B3 [B0-9 ]* B31 P34 B33"));
}

TEST(Encoder, PutsKeyframesAboutTenSecondsApart) {
  EXPECT_EQ(coding_order(7, {}, {1, 2}), "I0 P4 B2 B1 B3 I5 P6");
  EXPECT_THAT(coding_order(66, {}, {6, 1}), testing::EndsWith("B63 I65"));
  EXPECT_EQ(coding_order(3, {.keyint = -1}, {1, 100}), "I0 P2 B1");
}

TEST(Encoder, LowDelayGivesEachPacketAtOnce) {
  Random random(2);
  const Clip clip = make_clip(random, {16, 16}, 4);
  int packets = 0;
  Encoder encoder(fastest_engine(), clip.format, {.low_delay = true}, [&](const Packet&) { ++packets; });
  for (const Frame& frame : clip.frames) {
    encoder.send(frame);
    EXPECT_EQ(packets, frame.timestamp + 1);
  }
}

TEST(Encoder, KeepsAnyTimestamps) {
  using Limits = std::numeric_limits<std::int64_t>;
  const std::vector<std::int64_t> timestamps = {-5, 0, 1, 40, 41, Limits::max(), Limits::min(), 7, 7};
  Random random(3);
  Clip clip = make_clip(random, {8, 8}, static_cast<int>(timestamps.size()));
  for (std::size_t i = 0; i < timestamps.size(); ++i) clip.frames[i].timestamp = timestamps[i];
  for (const bool low_delay : {false, true}) {
    const Encoding encoding = encode(fastest_engine(), clip, {.low_delay = low_delay});
    EXPECT_THAT(decode(fastest_engine(), clip.format, encoding.packets),
                testing::Pointwise(testing::Truly([](const auto& pair) {
                                     return std::get<0>(pair).timestamp == std::get<1>(pair);
                                   }),
                                   timestamps));
  }
}

TEST(Encoder, DecodingCanStartAtAnyKeyframe) {
  Random random(4);
  const Clip clip = make_clip(random, {24, 24}, 8);
  const Encoding encoding = encode(fastest_engine(), clip, {.keyint = 4});
  EXPECT_TRUE(decode(fastest_engine(), clip.format, std::span(encoding.packets).subspan(4)) ==
              std::vector(encoding.pictures.begin() + 4, encoding.pictures.end()));
}

TEST(Encoder, RefusesWhatItCannotCode) {
  Random random(5);
  const Clip clip = make_clip(random, {8, 8}, 1);
  const auto refuses = [&](const char* words, const VideoFormat& format, const EncoderOptions& options) {
    return fails_with(ErrorKind::kUsage, words, [&] {
      encode(fastest_engine(), {format, clip.frames}, options);
    });
  };
  EXPECT_TRUE(refuses("quality", clip.format, {.quality = 101}));
  EXPECT_TRUE(refuses("keyframe interval", clip.format, {.keyint = -2}));
  EXPECT_TRUE(refuses("8192x8192", {.layout = {8193, 8}}, {}));
  EXPECT_TRUE(refuses("8 or 10", {.layout = {8, 8, 12}}, {}));
  EXPECT_TRUE(refuses("frame rate", {.layout = {8, 8}, .frame_rate = {25, 0}}, {}));
  EXPECT_TRUE(refuses("differs from the stream's", {.layout = {16, 8}}, {}));
}

TEST(Encoder, ASinksErrorReachesTheCallerAndStays) {
  Random random(6);
  const Clip clip = make_clip(random, {8, 8}, 2);
  Encoder encoder(fastest_engine(), clip.format, {.low_delay = true},
                  [](const Packet&) { throw Error(ErrorKind::kFailed, "disk full"); });
  for (const Frame& frame : clip.frames)
    EXPECT_TRUE(fails_with(ErrorKind::kFailed, "disk full", [&] { encoder.send(frame); }));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "disk full", [&] { encoder.finish(); }));
}

}  // namespace
}  // namespace nvc::test
