#include <gmock/gmock.h>

#include "apps/eval/codecs/anchor.h"
#include "apps/eval/dataset.h"
#include "apps/eval/source.h"
#include "apps/eval/system/text.h"
#include "tests/eval/fixtures.h"
#include "tests/support/scratch_folder.h"

namespace nvc::eval::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Text, StaysText) {
  EXPECT_EQ(escape_html("<a b=\"&'\">"), "&#60;a b=&#34;&#38;&#39;&#34;&#62;");
  EXPECT_EQ(csv_cell("plain é"), "plain é");
  EXPECT_EQ(csv_cell("=SUM(1,\"2\")"), "\"'=SUM(1,\"\"2\"\")\"");
  EXPECT_EQ(csv_cell(" -1"), "' -1");
  EXPECT_EQ(command_line({"a=b", "it's $x", ""}), "a=b 'it'\\''s $x' ''");
  EXPECT_EQ(printable("映像\n\xFF\xC2\x9B\xE2\x82"), "映像\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
}

std::string summary(const ReaderOptions& options) {
  const PictureSize size = options.raw_size.value_or(PictureSize{});
  return std::to_string(size.width) + "x" + std::to_string(size.height) + " " +
         fixed(options.frame_rate.value_or(Rational{}).value(), 2) + " " + options.raw_pixel_format;
}

TEST(Dataset, RawOptionsReachOnlyRawFiles) {
  const ReaderOptions given{.raw_size = {{8, 6}}, .raw_pixel_format = "nv12", .frame_rate = {{24, 1}}};
  EXPECT_EQ(summary(options_for_file("a_64x48_30.yuv", given)), "8x6 24.00 nv12");
  EXPECT_EQ(summary(options_for_file("a_64x48_30.mp4", given)), "0x0 24.00 ");
}

using DatasetFiles = InFolder;

TEST_F(DatasetFiles, FoldersAreSearchedInOrderAndNamesMadeUnique) {
  for (const char* name :
       {"set/D/b.y4m", "set/C/b.yuv", "set/C/a.MKV", "set/C/notes.txt", "set/C/._a.mkv", "set/.old/c.y4m"}) {
    write(name, "");
  }
  Words found;
  for (const ClipRequest& clip : list_clips({path("set") + "/", "x.y4m", "other/x.y4m"}, {})) {
    found.push_back(clip.dataset + ":" + clip.name);
  }
  EXPECT_EQ(found, (Words{"C:a", "C:C/b", "D:D/b", "clips:x", "clips:x (2)"}));
  write("empty/notes.txt", "");
  EXPECT_THAT(error_of([&] { return list_clips({path("empty")}, {}); }), HasSubstr("holds no video files"));
}

constexpr const char* kDescription = R"({"root_path": "/absent/", "test_classes": {
  "UVG": {"test": 1, "base_path": "uvg", "src_type": "yuv420", "sequences": {
    "Z_64x48_50.yuv": {"width": 64.0, "height": 48, "frames": 600, "intra_period": -1},
    "A": {"width": 32, "height": 16, "frames": 20, "gop": 12}}},
  "off": {"test": 0, "base_path": "absent", "src_type": "png", "sequences": {}}}})";

TEST_F(DatasetFiles, ReadsDcvcDescriptions) {
  const std::string file = write("set.json", kDescription);
  write("data/uvg/A.yuv", "");
  EXPECT_THAT(error_of([&] { return list_clips({file}, {}); }),
              HasSubstr("/absent/uvg; give --dataset-root"));

  const auto clips = list_clips({file}, {.reader = {.max_frames = 96}, .root = path("data")});
  ASSERT_EQ(clips.size(), 2);
  EXPECT_EQ(clips[0].dataset, "UVG");
  EXPECT_EQ(summary(clips[0].reader), "64x48 0.00 ");
  EXPECT_EQ(clips[0].reader.max_frames, 96);
  EXPECT_EQ(clips[0].keyint, -1);
  EXPECT_EQ(clips[1].path, path("data/uvg/A.yuv"));
  EXPECT_EQ(clips[1].reader.max_frames, 20);
  EXPECT_EQ(clips[1].keyint, 12);
  EXPECT_EQ(list_clips({file}, {.keyint = 32, .root = path("data")})[1].keyint, 32);
}

TEST_F(DatasetFiles, BadDescriptionsNameTheCause) {
  const auto error_in = [&](const std::string& text) {
    return error_of([&] { return list_clips({write("bad.json", text)}, {}); });
  };
  EXPECT_THAT(error_in("{"), HasSubstr("bad.json: not a DCVC dataset description"));
  EXPECT_THAT(error_in("{}"), HasSubstr("test_classes"));
  EXPECT_THAT(error_in(R"({"test_classes": {}})"), HasSubstr("no sequences"));
  EXPECT_THAT(error_in(R"({"test_classes": {"a": {"src_type": "png"}}})"), HasSubstr("only yuv420"));
  EXPECT_THAT(error_in(R"({"test_classes": {"a": {"sequences": {"s": {"width": 1e99}}}}})"),
              HasSubstr("\"width\" must be"));
}

TEST(Anchors, AreParsed) {
  const auto specs = parse_anchors("x264,x265:ssim:veryslow,svtav1:4:crf=40/20");
  ASSERT_EQ(specs.size(), 3);
  EXPECT_EQ(specs[0].name(), "x264-medium");
  EXPECT_EQ(specs[1].name(), "x265-veryslow-ssim");
  EXPECT_EQ(specs[2].name(), "svtav1-4");
  EXPECT_EQ(specs[2].crfs, (std::vector<double>{20, 40}));
  EXPECT_TRUE(parse_anchors("none").empty());
  for (const char* bad :
       {"", "vp9", "x265:6", "x265:", "svtav1:slow", "x264:crf=52", "x264:crf=", "x265,x265:medium"}) {
    EXPECT_THAT(error_of([&] { return parse_anchors(bad); }), HasSubstr("expected")) << bad;
  }
}

TEST(Source, TheRateAndKeyintFollowTheTimesOfItsFrames) {
  if (!libav_version()) GTEST_SKIP() << "built without libav";
  const nvc::test::ScratchFolder folder;
  // Ten frames at 25 fps, and ten at 5.
  const auto made =
      folder.shell(R"(ffmpeg -v error -f lavfi -i testsrc2=s=16x16:d=2.4 -fps_mode passthrough )"
                   R"(-vf 'select=lt(n\,10)+not(mod(n\,5))' -c:v ffv1 a.mkv)");
  ASSERT_EQ(made.code, 0) << made.err;
  const ClipRequest request{.path = folder.path("a.mkv"), .reader = {.max_frames = 5, .first_frame = 10}};
  const Clip clip = stage_source(request, folder.path("."), {}).clip;
  EXPECT_EQ(clip.frame_rate, (Rational{5, 1}));
  EXPECT_EQ(clip.keyint, 50);
}

TEST(Anchors, MatchKeyframesDelayAndDepth) {
  std::vector<AnchorSpec> specs = parse_anchors("x264,x265,svtav1:ssim");
  Clip clip{.layout = {64, 48, 8}, .frame_rate = {30000, 1001}, .keyint = -1};
  const auto command = [&](int i) { return command_line(anchor_encode_command(specs[i], clip, 28)); };
  EXPECT_THAT(command(0),
              HasSubstr("-framerate 30000/1001 -i source.yuv -c:v libx264 -preset medium -crf 28 -tune psnr "
                        "-x264-params keyint=infinite:scenecut=0 -bsf:v filter_units=remove_types=6"));
  EXPECT_THAT(command(1), HasSubstr("-tune psnr -x265-params keyint=-1:info=0 "));

  clip = {.layout = {63, 47, 10}, .frame_rate = {25, 1}, .keyint = 32};
  for (AnchorSpec& spec : specs) spec.low_delay = true;
  EXPECT_THAT(command(0), Not(HasSubstr("scenecut")));
  EXPECT_THAT(command(1), HasSubstr("keyint=32:info=0:bframes=0:rc-lookahead=0:cutree=0 "));
  EXPECT_THAT(command(2), HasSubstr("keyint=32:tune=2:pred-struct=1 "));
  EXPECT_THAT(command(2), HasSubstr("yuv420p10le -video_size 64x48 -framerate 25/1 -i padded.yuv"));
}

}  // namespace
}  // namespace nvc::eval::test
