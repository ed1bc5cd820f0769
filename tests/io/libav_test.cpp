#include <gmock/gmock.h>

#include "tests/io/libav_fixture.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(WithoutLibav, OtherFormatsAreRefusedByName) {
  if (libav_version()) GTEST_SKIP() << "built with libav";
  const ScratchFolder folder;
  folder.write("a.mkv", "not Y4M");
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "without it", [&] { read_all(folder.path("a.mkv")); }));
}

TEST_F(Libav, LosslessFormatsGiveTheSamePictures) {
  ffmpeg("-c:v ffv1 ./take:1.mkv -pix_fmt nv12 -c:v rawvideo a.nut -pix_fmt nv12 -f rawvideo a.raw");
  const auto expected = read_all(path("in.y4m")).samples;
  EXPECT_EQ(read_all(path("take:1.mkv")).samples, expected);
  EXPECT_EQ(read_all(path("a.nut")).samples, expected);
  EXPECT_EQ(read_all(path("a.raw"), {PictureSize{64, 48}, "nv12"}).samples, expected);
}

TEST_F(Libav, RgbIsTaggedWithTheMatrixUsed) {
  write("red.rgb", std::string("\xFF\0\0\xFF\0\0\xFF\0\0\xFF\0\0", 12));
  const Video video = read_all(
      path("red.rgb"), {.raw_size = PictureSize{2, 2}, .raw_pixel_format = "rgb24", .convert = kBasicFormat});
  EXPECT_EQ(video.format.color, (ColorDescription{.range = ColorRange::kLimited, .matrix = 6}));
  EXPECT_THAT(video.samples, ElementsAre(std::string{81, 81, 81, 81, 90, '\xF0'}));  // BT.601's red
  EXPECT_THAT(video.notices, HasSubstr("converting rgb24"));
}

TEST_F(Libav, OtherY4mLayoutsKeepTheirLevels) {
  write("grey.y4m", "YUV4MPEG2 W2 H2 F1:1 Cmono\nFRAME\n\x01\x10\xEB\xFF");
  const Video grey = read_all(path("grey.y4m"), {.convert = kBasicFormat});
  EXPECT_THAT(grey.samples, ElementsAre("\x01\x10\xEB\xFF\x80\x80"));
  EXPECT_EQ(grey.format.color.range, ColorRange::kFull);
  write("444.y4m", "YUV4MPEG2 W2 H2 F1:1 C444 XCOLORRANGE=FULL\nFRAME\n\x01\x10\xEB\xFFuuuuvvvv");
  EXPECT_THAT(read_all(path("444.y4m"), {.convert = kBasicFormat}).samples,
              ElementsAre("\x01\x10\xEB\xFFuv"));
}

TEST_F(Libav, DrainsDelayedFramesAndStartsAtZero) {
  ffmpeg("-f lavfi -i sine=duration=0.4 -c:v libx264 -output_ts_offset 3600 a.ts");
  const Video video = read_all(path("a.ts"));
  ASSERT_EQ(video.timestamps.size(), 10);
  EXPECT_DOUBLE_EQ(static_cast<double>(video.timestamps.back()) * video.format.time_base.value(), 0.36);
  EXPECT_EQ(video.damage, "");
}

TEST_F(Libav, ScalesALaterSizeToTheFirst) {
  ffmpeg("-bf 0 a.h264 -bf 0 -s 96x72 b.h264 && cat a.h264 b.h264 > both.h264");
  const Video video = read_all(path("both.h264"));
  EXPECT_EQ(video.format.layout, kLayout);
  EXPECT_EQ(video.timestamps.size(), 20);
  EXPECT_THAT(video.notices, HasSubstr("96x72 yuv420p at frame 10"));
}

TEST_F(Libav, NumberedImagesMayStartAnywhereAndHaveGaps) {
  ffmpeg("-start_number 995 f%03d.png && cp f995.png 100%done.png && mv f998.png f0998.png");
  const Video video = read_all(path("f%03d.png"));
  EXPECT_THAT(video.timestamps, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_EQ(video.samples.back(), read_all(path("f1004.png")).samples.at(0));
  EXPECT_THAT(VideoReader(path("f%03d.png")).files(), testing::Contains(path("f1001.png")));
  EXPECT_EQ(read_all(path("100%done.png")).samples.size(), 1);
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "no numbered images", [&] { read_all(path("g%d.png")); }));
}

TEST_F(Libav, APlaylistNamesItsSegments) {
  ffmpeg("-c:v libx264 -g 5 -hls_time 0.2 a.m3u8");
  EXPECT_THAT(VideoReader(path("a.m3u8")).files(), testing::IsSupersetOf({path("a0.ts"), path("a1.ts")}));
}

TEST_F(Libav, CutFilesKeepTheirWholeFramesAndAreReported) {
  ffmpeg("-c:v ffv1 a.mkv -qp 0 -g 1 -movflags +faststart a.mp4");
  for (const std::string name : {"a.mkv", "a.mp4"}) {
    std::vector<std::string> whole = read_all(path(name)).samples;
    write(name, read(name).substr(0, read(name).size() * 3 / 4));
    const Video video = read_all(path(name));
    EXPECT_THAT(video.damage, HasSubstr("cut short")) << name;
    ASSERT_GE(video.samples.size(), 5);
    whole.resize(video.samples.size());
    EXPECT_EQ(video.samples, whole);
    EXPECT_EQ(read_all(path(name), {.max_frames = 3}).damage, "");
  }
}

TEST_F(Libav, RefusesWhatIsNoVideo) {
  ffmpeg("a.mp4 && ffmpeg -v error -f lavfi -i sine=duration=0.1 tone.wav");
  write("cut.mp4", read("a.mp4").substr(0, 500));
  write("text.mp4", "A shopping list, and not a film.");
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "no video stream", [&] { read_all(path("tone.wav")); }));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "incomplete", [&] { read_all(path("cut.mp4")); }));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "not a video", [&] { read_all(path("text.mp4")); }));
}

TEST_F(Libav, TagsAndUnevenTimesSurvive) {
  const VideoFormat format{
      .layout = {64, 48, 10},
      .time_base = {1, 1000},
      .sample_aspect = {32, 27},
      .color = {ColorRange::kLimited, 9, 16, 9},
      .mastering_display =
          MasteringDisplay{{34000, 16000, 13250, 34500, 7500, 3000, 15635, 16450}, 50, 10000000},
      .content_light = ContentLight{1000, 400}};
  const std::vector<std::int64_t> times{0, 17, 48, 2528, 2657};
  for (const char* name : {"a.mp4", "a.mkv"}) {
    const Video video = round_trip(name, format, times);
    VideoFormat expected = format;
    expected.frame_rate = video.format.frame_rate;
    expected.time_base = video.format.time_base;
    expected.chroma_siting = video.format.chroma_siting;
    expected.field_order = FieldOrder::kProgressive;
    EXPECT_EQ(video.format, expected) << name;
    std::vector<std::int64_t> milliseconds = video.timestamps;
    for (std::int64_t& time : milliseconds) time = time * 1000 / video.format.time_base.den;
    EXPECT_EQ(milliseconds, times) << name;
  }
}

TEST_F(Libav, EveryOrientationSurvivesInMp4) {
  for (std::uint8_t code = 0; code < 8; ++code) {
    const Orientation orientation{static_cast<std::uint8_t>(code % 4), code >= 4};
    const std::string name = std::to_string(code) + ".mp4";
    EXPECT_EQ(round_trip(name, {.layout = kLayout, .orientation = orientation}).format.orientation,
              orientation);
  }
  // ffprobe counts anticlockwise.
  EXPECT_THAT(shell("ffprobe -v error -show_streams 1.mp4").out, HasSubstr("rotation=-90"));
}

TEST_F(Libav, MkvPlaysTheSameWayUpAsMp4) {
  for (const Orientation orientation : {Orientation{1}, Orientation{2}, Orientation{3, true}}) {
    std::vector<std::string> shown;
    for (const std::string name : {"a.mp4", "a.mkv"}) {
      EXPECT_EQ(round_trip(name, {.layout = kLayout, .orientation = orientation}).samples.size(), 2);
      shown.push_back(run("ffmpeg -v error -i " + name + " -frames:v 1 -f rawvideo -"));
    }
    EXPECT_LT(mean_difference(shown[0], shown[1]), 2) << int{orientation.quarter_turns};
  }
}

TEST_F(Libav, FieldOrderSurvives) {
  for (const auto& [name, order] :
       {std::pair("a.mp4", FieldOrder::kBottomFirst), std::pair("a.mkv", FieldOrder::kTopFirst)})
    EXPECT_EQ(round_trip(name, {.layout = kLayout, .field_order = order}).format.field_order, order);
}

TEST_F(Libav, OddSizesAreWrittenWhole) {
  const FrameLayout odd{17, 9};
  EXPECT_EQ(round_trip("a.mp4", {.layout = odd}).format.layout, odd);
  EXPECT_EQ(round_trip("a.mkv", {.layout = odd}).samples.at(1), wave_samples(odd, 0));
}

}  // namespace
}  // namespace nvc::test
