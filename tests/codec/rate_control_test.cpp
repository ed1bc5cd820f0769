#include <numeric>

#include "tests/support/coding.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

constexpr int kFrames = 252;
constexpr double kSeconds = kFrames / 25.0;

// Three scenes: calm, noisy and in between.
const Clip& joined_clip() {
  static const Clip clip = [] {
    Random random(0);
    Clip joined{{.layout = {32, 32}}};
    for (const int noise : {1, 12, 4}) {
      for (Frame& frame : make_clip(random, joined.format.layout, kFrames / 3, noise).frames) {
        frame.timestamp = std::ssize(joined.frames);
        joined.frames.push_back(frame);
      }
    }
    return joined;
  }();
  return clip;
}

// With the container's framing.
double bits_of(const Packet& packet) { return 8.0 * static_cast<double>(packet.bytes.size() + 4); }

double bitrate_of(const Encoding& encoding) {
  double bits = 0;
  for (const Packet& packet : encoding.packets) bits += bits_of(packet);
  return bits / kSeconds;
}

double lowest_buffer_level(const Encoding& encoding, double rate, double size) {
  double level = 0.9 * size;
  double lowest = level;
  for (const Packet& packet : encoding.packets) {
    level -= bits_of(packet);
    lowest = std::min(lowest, level);
    level = std::min(size, level + rate / 25);
  }
  return lowest;
}

FirstPass first_pass(EncoderOptions options) {
  options.record_first_pass = true;
  Encoder encoder(fastest_engine(), joined_clip().format, options, [](const Packet&) {});
  for (const Frame& frame : joined_clip().frames) encoder.send(frame);
  encoder.finish();
  return encoder.first_pass();
}

TEST(RateControl, OnePassMeetsTheBitrate) {
  for (const bool low_delay : {false, true}) {
    for (const int bitrate : {10'000, 30'000}) {
      const Encoding encoding =
          encode(fastest_engine(), joined_clip(), {.low_delay = low_delay, .bitrate = bitrate});
      EXPECT_NEAR(bitrate_of(encoding) / bitrate, 1, 0.05) << bitrate << ", low delay " << low_delay;
    }
  }
}

TEST(RateControl, TwoPassesComeCloser) {
  EncoderOptions options{.bitrate = 20'000};
  options.first_pass = first_pass(options);
  EXPECT_EQ(options.first_pass.costs.size(), kFrames);
  EXPECT_NEAR(bitrate_of(encode(fastest_engine(), joined_clip(), options)) / 20'000, 1, 0.02);
}

TEST(RateControl, DoesNotDependOnThreads) {
  const EncoderOptions options{.bitrate = 15'000};
  EXPECT_TRUE(encode(fastest_engine(), joined_clip(), options).stream() ==
              encode(all_engines().back(), joined_clip(), options).stream());
}

TEST(RateControl, TheBufferNeverRunsDry) {
  constexpr int kRate = 40'000;
  constexpr int kSize = 6'000;
  EXPECT_LT(lowest_buffer_level(encode(fastest_engine(), joined_clip(), {.quality = 80}), kRate, kSize), 0);
  for (const bool low_delay : {false, true}) {
    const Encoding encoding =
        encode(fastest_engine(), joined_clip(),
               {.quality = 80, .low_delay = low_delay, .max_bitrate = kRate, .buffer_bits = kSize});
    EXPECT_GE(lowest_buffer_level(encoding, kRate, kSize), 0);
    EXPECT_GT(bitrate_of(encoding), kRate / 3);
    EXPECT_TRUE(decode(fastest_engine(), joined_clip().format, encoding.packets) == encoding.pictures);
  }
}

TEST(RateControl, RefusesWhatCannotBeMet) {
  const auto fails = [](ErrorKind kind, const char* words, const EncoderOptions& options) {
    return fails_with(kind, words, [&] { encode(fastest_engine(), joined_clip(), options); });
  };
  EXPECT_TRUE(fails(ErrorKind::kUsage, "together", {.max_bitrate = 1000}));
  EXPECT_TRUE(fails(ErrorKind::kUsage, "above", {.bitrate = 2000, .max_bitrate = 1000, .buffer_bits = 1000}));
  EXPECT_TRUE(fails(ErrorKind::kUsage, "need a bitrate", {.record_first_pass = true}));
  EXPECT_TRUE(
      fails(ErrorKind::kFailed, "does not fit", {.low_delay = true, .max_bitrate = 100, .buffer_bits = 100}));
}

}  // namespace
}  // namespace nvc::test
