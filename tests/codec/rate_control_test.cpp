#include <gmock/gmock.h>

#include <numeric>

#include "codec/encoder/frame_clock.h"
#include "tests/support/expect_error.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

constexpr FrameLayout kRateLayout{16, 16};
constexpr int kRate = 12;  // frames a second
constexpr int kBlack = -1;
constexpr int kStill = -2;

struct Scene {
  int seconds;
  int noise;  // in 8-bit values, or one of the two above
};

Clip film(const std::vector<Scene>& scenes) {
  Random random(0);
  Clip clip{{.layout = kRateLayout, .frame_rate = {kRate, 1}, .time_base = {1, kRate}}};
  for (const auto& [seconds, noise] : scenes) {
    Clip part =
        noise == kBlack
            ? draw_clip(kRateLayout, 1, [](int, int plane, int, int) { return plane == 0 ? 16 : 128; })
            : make_clip(random, kRateLayout, noise == kStill ? 1 : seconds * kRate, std::abs(noise));
    part.frames.resize(std::size_t{kRate} * seconds, part.frames.front());
    for (Frame& frame : part.frames) {
      frame.timestamp = std::ssize(clip.frames);
      clip.frames.push_back(frame);
    }
  }
  return clip;
}

Clip three_scenes() { return film({{3, 1}, {3, 40}, {4, 4}}); }

const std::vector<EncoderOptions> kModes = {
    {.preset = Preset::kMedium}, {.preset = Preset::kFast}, {.low_delay = true}};

// With the container's framing.
double bits_of(const Packet& packet) {
  return 8.0 * static_cast<double>(packet.bytes.size() + (packet.bytes.size() < 128 ? 3 : 4) +
                                   (packet.keyframe ? 6 : 0));
}

// Over the ten seconds that all these clips last, relative to what was asked for.
double rate_ratio(const Clip& clip, EncoderOptions options, int bitrate) {
  options.bitrate = bitrate;
  double bits = 0;
  for (const Packet& packet : encode(one_thread_engine(), clip, options).packets) bits += bits_of(packet);
  return bits / 10 / bitrate;
}

double lowest_buffer_level(const Clip& clip, const Encoding& encoding, double rate, double size) {
  double level = 0.9 * size;
  double lowest = level;
  for (std::size_t at = 0; at < encoding.packets.size(); ++at) {
    const auto ticks =
        static_cast<double>(at == 0 ? 0 : clip.frames[at].timestamp - clip.frames[at - 1].timestamp);
    level =
        std::min(size, level + rate * ticks * clip.format.time_base.value()) - bits_of(encoding.packets[at]);
    lowest = std::min(lowest, level);
  }
  return lowest;
}

// Six seconds at 5 frames a second and four at 22.5, under a nominal rate of 1000.
Clip with_uneven_times(Clip clip) {
  clip.format.frame_rate = {1000, 1};
  clip.format.time_base = {1, 1000};
  for (Frame& frame : clip.frames)
    frame.timestamp =
        frame.timestamp < 30 ? 200 * frame.timestamp : 6000 + (frame.timestamp - 30) * 4000 / 89;
  return clip;
}

TEST(RateControl, OnePassMeetsTheBitrateAcrossCutsBlackAndStills) {
  const std::vector<Clip> clips = {three_scenes(), film({{5, kBlack}, {5, 6}}),
                                   film({{3, kStill}, {2, kBlack}, {4, 60}, {1, kStill}})};
  for (std::size_t clip = 0; clip < clips.size(); ++clip) {
    for (std::size_t mode = 0; mode < kModes.size(); ++mode)
      EXPECT_NEAR(rate_ratio(clips[clip], kModes[mode], 5000), 1, 0.1)
          << "clip " << clip << ", mode " << mode;
  }
}

TEST(RateControl, CountsTheFramingOfTinyPackets) {
  for (const EncoderOptions& mode : kModes) EXPECT_NEAR(rate_ratio(three_scenes(), mode, 1600), 1, 0.1);
}

TEST(RateControl, FollowsRealTime) {
  for (const EncoderOptions& mode : kModes)
    EXPECT_NEAR(rate_ratio(with_uneven_times(three_scenes()), mode, 5000), 1, 0.1);
}

TEST(RateControl, DoesNotStarveAKeyframeAtTheEnd) {
  const Clip clip = film({{10, 2}});
  const auto inspect = make_packet_inspector(clip.format);
  std::vector<double> keyframe_qps;
  for (const Packet& packet : encode(one_thread_engine(), clip, {.keyint = 119, .bitrate = 3000}).packets) {
    const FrameInfo info = inspect(packet);
    if (packet.keyframe) keyframe_qps.push_back(info.qp);
  }
  // Nothing refers to the last one, which accounts for about 12.
  EXPECT_LT(keyframe_qps.at(1), keyframe_qps.at(0) + 20);
}

TEST(RateControl, TwoPassesComeCloser) {
  const Clip clip = three_scenes();
  Encoder first(one_thread_engine(), clip.format, {.bitrate = 5000, .record_first_pass = true},
                [](const Packet&) {});
  for (const Frame& frame : clip.frames) first.send(frame);
  first.finish();
  EXPECT_EQ(first.first_pass().frames.size(), clip.frames.size());
  EXPECT_NEAR(rate_ratio(clip, {.first_pass = first.first_pass()}, 5000), 1, 0.02);
}

TEST(RateControl, DoesNotDependOnThreads) {
  const Clip clip = film({{2, kBlack}, {5, 6}});
  for (const Preset preset : {Preset::kFast, Preset::kMedium}) {
    const EncoderOptions options{.preset = preset, .bitrate = 5000};
    EXPECT_TRUE(encode(fastest_engine(), clip, options).stream() ==
                encode(one_thread_engine(), clip, options).stream());
  }
}

TEST(RateControl, TheBufferNeverRunsDry) {
  constexpr int kMaxRate = 6000;
  constexpr int kSize = 2000;
  const Clip clip = with_uneven_times(film({{2, 1}, {3, 40}}));
  EXPECT_LT(lowest_buffer_level(clip, encode(one_thread_engine(), clip, {.quality = 80}), kMaxRate, kSize),
            0);
  for (const bool low_delay : {false, true}) {
    const Encoding encoding =
        encode(one_thread_engine(), clip,
               {.quality = 80, .low_delay = low_delay, .max_bitrate = kMaxRate, .buffer_bits = kSize});
    EXPECT_GE(lowest_buffer_level(clip, encoding, kMaxRate, kSize), 0);
    EXPECT_GT(8 * encoding.stream().size(), 2 * kMaxRate);
    EXPECT_TRUE(decode(one_thread_engine(), clip.format, encoding.packets) == encoding.pictures);
  }
}

TEST(RateControl, SkipsFramesThatFitAtNoQp) {
  Random random(1);
  const Clip clip = draw_clip({48, 32}, 6, [&](int frame, int, int x, int y) {
    return (x / 8 + y / 8 + frame) % 2 * 200 + random.between(0, 55);
  });
  for (EncoderOptions options : kModes) {
    options.keyint = 3;
    options.max_bitrate = options.buffer_bits = 100;
    const Encoding encoding = encode(one_thread_engine(), clip, options);
    for (const Packet& packet : encoding.packets) EXPECT_LE(packet.bytes.size(), 12);
    EXPECT_TRUE(decode(one_thread_engine(), clip.format, encoding.packets) == encoding.pictures);
  }
}

TEST(RateControl, RefusesOptionsThatContradictEachOther) {
  const auto refuses = [](const char* words, const EncoderOptions& options) {
    return fails_with(ErrorKind::kUsage, words, [&] { encode(one_thread_engine(), film({}), options); });
  };
  EXPECT_TRUE(refuses("together", {.max_bitrate = 1000}));
  EXPECT_TRUE(refuses("above", {.bitrate = 2000, .max_bitrate = 1000, .buffer_bits = 1000}));
  EXPECT_TRUE(refuses("need a bitrate", {.record_first_pass = true}));
}

TEST(FrameClock, FallsBackOnTheNominalRateWhereTimestampsMakeNoSense) {
  const auto seconds = [](const std::vector<std::int64_t>& timestamps) {
    FrameClock clock({.frame_rate = {10, 1}, .time_base = {1, 1000}});
    double sum = 0;
    for (const std::int64_t timestamp : timestamps) {
      const double interval = clock.advance(timestamp);
      EXPECT_GT(interval, 0);
      sum += interval;
    }
    return sum;
  };
  EXPECT_NEAR(seconds({500, 520, 540, 5540}), 5.14, 1e-9);
  EXPECT_NEAR(seconds({7, 7, 7, 7}), 0.4, 1e-9);
  EXPECT_NEAR(seconds({0, 1, 2, 3}), 0.4, 1e-9);
  EXPECT_NEAR(seconds({900, 800, 700, 600}), 0.4, 1e-9);
  EXPECT_NEAR(seconds({INT64_MIN, INT64_MAX, 0, 3'600'000}), 0.4, 1e-9);
  EXPECT_NEAR(seconds({0, 100, 100, 300, 500, 400, 600, 700}), 0.8, 1e-9);
}

}  // namespace
}  // namespace nvc::test
