#include <gmock/gmock.h>

#include <limits>

#include "codec/encoder/gop.h"
#include "tests/support/coding.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

// Such as "I0 P2 B1".
std::string coding_order(int frames, EncoderOptions options, Rational frame_rate = {25, 1}) {
  options.preset = Preset::kPlain;  // the others follow the content
  Random random(0);
  Clip clip = make_clip(random, {8, 8}, frames);
  clip.format.frame_rate = frame_rate;
  clip.format.time_base = {frame_rate.den, frame_rate.num};
  const auto inspect = make_packet_inspector(clip.format);
  std::string text;
  for (const Packet& packet : encode(one_thread_engine(), clip, options).packets) {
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
    const Encoding encoding = encode(one_thread_engine(), clip, {.quality = quality});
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
  const Clip clip = make_clip(random, {64, 48}, 17);
  EXPECT_LT(3 * encode(one_thread_engine(), clip).stream().size(),
            encode(one_thread_engine(), clip, {.keyint = 1}).stream().size());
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

TEST(Encoder, PlacesKeyframesByRealTime) {
  // Each part is a number of frames, and the seconds between them.
  const auto keyframes = [](const std::vector<std::pair<int, double>>& parts) {
    FramePlanner planner({.frame_rate = {1000, 1}}, {});
    std::vector<std::int64_t> found;
    std::int64_t received = 0;
    for (const auto& [frames, seconds] : parts) {
      for (int frame = 0; frame < frames; ++frame) {
        planner.add_frame(seconds);
        for (++received; received - planner.planned_frames() > planner.longest_mini_gop();) {
          const PlannedFrame anchor = planner.take_mini_gop(planner.longest_mini_gop()).front();
          if (anchor.kind == FrameKind::kIntra) found.push_back(anchor.index);
        }
      }
    }
    return found;
  };
  EXPECT_THAT(keyframes({{600, 1.0 / 25}}), testing::ElementsAre(0, 257, 514));
  EXPECT_THAT(keyframes({{300, 1.0 / 24}}), testing::ElementsAre(0, 257));
  // At 7 and 17 seconds.
  EXPECT_THAT(keyframes({{240, 1.0 / 60}, {22, 1}}), testing::ElementsAre(0, 242, 252));
}

TEST(Encoder, AStillOrAShortClipIsAboutAsGoodAsALongerOne) {
  Random random(7);
  const Clip clip = make_clip(random, {64, 48}, 17);
  const auto psnr_of_first = [&](int frames) {
    const Clip start{clip.format, {clip.frames.begin(), clip.frames.begin() + frames}};
    return psnr_of(start, encode(one_thread_engine(), start).pictures, 0);
  };
  const double usual = psnr_of_first(17);
  for (const int frames : {1, 2, 5}) EXPECT_NEAR(psnr_of_first(frames), usual + 1, 2) << frames;
  const Clip still{clip.format, {clip.frames[0]}};
  EXPECT_EQ(encode(one_thread_engine(), still, {.is_segment = true}).packets[0].bytes,
            encode(one_thread_engine(), clip, {.keyint = 1}).packets[0].bytes);
}

TEST(Encoder, LowDelayGivesEachPacketAtOnce) {
  Random random(2);
  const Clip clip = make_clip(random, {16, 16}, 4);
  int packets = 0;
  Encoder encoder(one_thread_engine(), clip.format, {.low_delay = true}, [&](const Packet&) { ++packets; });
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
    const Encoding encoding = encode(one_thread_engine(), clip, {.low_delay = low_delay});
    EXPECT_THAT(decode(one_thread_engine(), clip.format, encoding.packets),
                testing::Pointwise(testing::Truly([](const auto& pair) {
                                     return std::get<0>(pair).timestamp == std::get<1>(pair);
                                   }),
                                   timestamps));
  }
}

TEST(Encoder, DecodingCanStartAtAnyKeyframe) {
  Random random(4);
  const Clip clip = make_clip(random, {24, 24}, 8);
  const Encoding encoding = encode(one_thread_engine(), clip, {.keyint = 4});
  EXPECT_TRUE(decode(one_thread_engine(), clip.format, std::span(encoding.packets).subspan(4)) ==
              std::vector(encoding.pictures.begin() + 4, encoding.pictures.end()));
}

TEST(Encoder, RefusesWhatItCannotCode) {
  Random random(5);
  const Clip clip = make_clip(random, {8, 8}, 1);
  const auto refuses = [&](const char* words, const VideoFormat& format, const EncoderOptions& options) {
    return fails_with(ErrorKind::kUsage, words, [&] {
      encode(one_thread_engine(), {format, clip.frames}, options);
    });
  };
  EXPECT_TRUE(refuses("quality", clip.format, {.quality = 101}));
  EXPECT_TRUE(refuses("keyframe interval", clip.format, {.keyint = -2}));
  EXPECT_TRUE(refuses("1 to 8192", {.layout = {8193, 8}}, {}));
  EXPECT_TRUE(refuses("bit depth", {.layout = {8, 8, 9}}, {}));
  EXPECT_TRUE(refuses("frame rate", {.layout = {8, 8}, .frame_rate = {25, 0}}, {}));
  EXPECT_TRUE(refuses("differs from the stream's", {.layout = {16, 8}}, {}));
}

TEST(Encoder, ASinksErrorReachesTheCallerAndStays) {
  Random random(6);
  const Clip clip = make_clip(random, {8, 8}, 2);
  Encoder encoder(one_thread_engine(), clip.format, {.low_delay = true},
                  [](const Packet&) { throw Error(ErrorKind::kFailed, "disk full"); });
  for (const Frame& frame : clip.frames)
    EXPECT_TRUE(fails_with(ErrorKind::kFailed, "disk full", [&] { encoder.send(frame); }));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "disk full", [&] { encoder.finish(); }));
}

}  // namespace
}  // namespace nvc::test
