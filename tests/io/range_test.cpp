// Ranges by time, and filters.
#include "io/parse.h"
#include "tests/io/libav_fixture.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;

TEST(Parse, Times) {
  for (const auto& [text, seconds] :
       {std::pair("90", 90.0), {"90s", 90}, {"1:23.5", 83.5}, {"1:01:01", 3661}, {".5", 0.5}})
    EXPECT_EQ(parse_time(text), seconds) << text;
  for (const char* text :
       {"", "s", "-1", "1:-1", "1:60", "1:60:00", "1:1:1:1", ":5", "1:", "1e3", "nan", "inf", "1,5"})
    EXPECT_FALSE(parse_time(text)) << text;
}

TEST_F(Libav, ATimeGivesWhatCountingFramesGives) {
  // Long enough for the index to be used. The GOPs are open.
  run("ffmpeg -v error -f lavfi -i testsrc2=s=32x32:r=5:d=100 -f lavfi -i sine=r=8000:d=100 -c:v libx264 "
      "-preset "
      "veryfast -x264-params open-gop=1:keyint=22 -c:a aac a.mp4 && ffmpeg -v error -i a.mp4 -c copy a.mkv "
      "-c copy a.ts");
  for (const char* name : {"a.mp4", "a.mkv", "a.ts"}) {
    for (const int first : {1, 440, 445, 499}) {
      const Video counted = read_tracks(name, {.max_frames = 5, .first_frame = first});
      const Video timed = read_tracks(name, {.times = {first / 5.0, 1}});
      EXPECT_TRUE(timed.samples == counted.samples) << name << first;
      EXPECT_EQ(timed.timestamps, counted.timestamps) << name << first;
      EXPECT_THAT(times_of(timed), testing::Pointwise(testing::DoubleNear(0.001), times_of(counted)))
          << name << first;
      EXPECT_EQ(timed.damage, "") << name << first;
    }
    EXPECT_TRUE(fails_with(ErrorKind::kFailed, "its last is at 99.8 s",
                           [&] { read_all(path(name), {.times = {300}}); }));
  }
}

TEST_F(Libav, TimesFollowAReplacedRate) {
  const Video video = read_all(path("in.y4m"), {.frame_rate = Rational{2, 1}, .times = {1.2, 1}});
  EXPECT_THAT(video.samples, ElementsAre(wave_samples(kLayout, 3), wave_samples(kLayout, 4)));
}

TEST_F(Libav, AFilterGetsTheRangeAsItIsShown) {
  save(
      {{.layout = kLayout, .orientation = {1}}, {wave_samples(kLayout, 0), wave_samples(kLayout, 1)}, {0, 1}},
      "a.mp4");
  const Video video = read_all(path("a.mp4"), {.first_frame = 1, .filter = "crop=16:32:2:4"});
  EXPECT_EQ(video.format.orientation, Orientation{});
  EXPECT_THAT(
      video.samples,
      ElementsAre(run("ffmpeg -v error -i a.mp4 -vf crop=16:32:2:4 -f rawvideo -").substr(16 * 32 * 3 / 2)));
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "bogus", [&] { read_all(path("a.mp4"), {.filter = "bogus"}); }));
}

TEST_F(Libav, DeinterlacingDoublesTheRateAndKeepsFramesBeforeDamage) {
  const std::string text = y4m_text(kLayout, 4, "F25:1 It");
  write("a.y4m", text.substr(0, text.size() - 1));
  const Video video = read_all(path("a.y4m"), {.filter = "yadif=1"});
  EXPECT_EQ(video.format.field_order, FieldOrder::kProgressive);
  EXPECT_EQ(video.format.frame_rate, (Rational{50, 1}));
  EXPECT_THAT(video.timestamps, ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_EQ(video.last_duration, 1);
  EXPECT_THAT(video.damage, testing::HasSubstr("cut short"));
}

}  // namespace
}  // namespace nvc::test
