// Folders, resuming, targets and cuts.
#include <nlohmann/json.hpp>

#include "io/video_reader.h"
#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr FrameLayout kTiny{16, 16};

TEST_F(Cli, BadOptionsAreRefusedBeforeAnyWork) {
  for (const std::string options :
       {"--lossless -q 50", "--lossless --convert gray", "--target-psnr 40 --bitrate 1M", "--target-size 25",
        "--seek 1:75", "--duration 0", "--convert yuv9", "--recon r.yuv in.y4m"})
    fails("nvc encode in.y4m -o out " + options, 2, options.substr(0, options.find(' ')));
  fails("nvc encode in.y4m in.y4m -o a.mp4", 2, "writes .nvc streams");
  fails("nvc encode - -o a.nvc --target-psnr 40 < in.y4m", 2, "needs a file");
  EXPECT_THAT(names(), ElementsAre("in.y4m"));
}

TEST_F(Cli, AFolderGoesOnPastABadFileAndSkipsOnlyWhatIsFinished) {
  write("a.y4m", y4m_text(kTiny, 2));
  succeeds(
      "mkdir -p in/sub; cp a.y4m in/sub; touch -d 2001-02-03 in/sub/a.y4m; touch in/bad.y4m in/photo.jpg");
  ShellResult result = run("nvc encode in -o out --frames 1");
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("bad.y4m: is empty"), HasSubstr("left out 1 file"), HasSubstr("1 failed")));
  EXPECT_EQ(output_of("date -r out/sub/a.nvc +%F; rm in/bad.y4m"), "2001-02-03\n");
  // A trial is not the real thing.
  EXPECT_THAT(run("nvc encode in -o out").err, HasSubstr("no finished encode"));
  succeeds("nvc encode in -o out -y; nvc encode a.y4m -o - | cmp - out/sub/a.nvc");
  result = run("nvc encode in -o out");
  EXPECT_EQ(result.code, 0);
  EXPECT_THAT(result.err, HasSubstr("0 files encoded, 1 finished earlier"));
}

TEST_F(Cli, AFolderNeverReplacesTheStreamOfAnotherInput) {
  succeeds("mkdir 1 2 3");
  for (const int frames : {1, 2, 3}) write(std::to_string(frames) + "/a.y4m", y4m_text(kTiny, frames));
  fails("nvc encode 1/a.y4m 2/a.y4m -o out", 2, "would get one name");
  succeeds("nvc encode 1 -o out; cp out/a.nvc first; nvc encode 2 -o out -y; cp out/a.y4m.nvc second");
  EXPECT_THAT(run("nvc encode 3 -o out -y").err, HasSubstr("made from another file"));
  succeeds("cmp first out/a.nvc; cmp second out/a.y4m.nvc; cp 2/a.y4m 1/A.mp4; nvc encode 1 -o both");
  EXPECT_EQ(output_of("LC_ALL=C ls both"), "A.mp4.nvc\na.y4m.nvc\n");
}

TEST_F(Cli, AnEncodeResumesIntoTheSameStream) {
  write("in.y4m", y4m_text(kTiny, 36));
  const std::string encode = "nvc encode in.y4m --keyint 9 -q 100 --preset fast ";
  succeeds(encode + "-o whole.nvc");
  // The disk fills just before the end, and the file is then cut as by a crash.
  const std::string limit = std::to_string(read("whole.nvc").size() - 60);
  EXPECT_THAT(run("prlimit --fsize=" + limit + " " + encode + "-o a.nvc 2>&1 | cat").out,
              HasSubstr("-y resumes"));
  succeeds("rm a.nvc; truncate -s -1 .nvc-*.part; cp .nvc-*.part saved");
  EXPECT_THAT(run(encode + "-o a.nvc --frames 1; rm a.nvc").err, Not(HasSubstr("resuming")));
  fails("cmp saved .nvc-*.part; flock .nvc-*.part " + encode + "-o a.nvc", 1, "another nvc");
  EXPECT_THAT(run(encode + "-o a.nvc").err, HasSubstr("resuming an earlier run at frame 27"));
  EXPECT_TRUE(read("a.nvc") == read("whole.nvc"));
  EXPECT_THAT(names(), ElementsAre("a.nvc", "in.y4m", "saved", "whole.nvc"));
}

TEST_F(Cli, TargetsAreMet) {
  const std::string summary = run("nvc encode in.y4m --frames 5 -o a.nvc --target-psnr 45").err;
  const double psnr =
      json::parse(output_of("nvc decode a.nvc -o - | nvc compare in.y4m - --frames 5 --json --metrics psnr"))
          .at("psnr_yuv");
  EXPECT_NEAR(psnr, 45, 0.5);
  EXPECT_NEAR(std::stod(summary.substr(summary.find("PSNR ") + 5)), psnr, 0.006);
  succeeds("nvc encode in.y4m --frames 5 -o b.nvc --target-size 0.45k");
  EXPECT_THAT(read("b.nvc").size(), AllOf(testing::Le(450), testing::Gt(330)));
  fails("nvc encode in.y4m --frames 5 -o c.nvc --target-size 0.11k", 1, "over --target-size");
  EXPECT_FALSE(names().contains("c.nvc"));
}

TEST_F(Cli, CompareTellsIdenticalFromNearlySo) {
  const std::string start = "YUV4MPEG2 W2 H2 F1:1 Cmono16\nFRAME\n";
  write("a.y4m", start + "aaaaaaaa");
  write("b.y4m", start + "baaaaaaa");
  const auto compare = [&](const std::string& files) {
    return json::parse(output_of("nvc compare --json --metrics psnr " + files));
  };
  EXPECT_EQ(compare("a.y4m a.y4m").at("identical"), true);
  const json near = compare("a.y4m b.y4m");
  EXPECT_EQ(near.at("psnr_y"), 99.9);
  EXPECT_EQ(near.at("identical"), false);
}

TEST_F(Cli, CutsAreExactAndJoinAgain) {
  succeeds(R"(nvc encode in.y4m --keyint 6 -o a.nvc --recon all.yuv
              nvc cut a.nvc --frames 3 -o 1.nvc; cat a.nvc | nvc cut - --seek 0.12 -t 0.2 -o 2.nvc
              nvc cut a.nvc --seek 8 -o 3.nvc; nvc concat 1.nvc 2.nvc 3.nvc -o b.nvc
              nvc decode b.nvc --format yuv -o - | cmp - all.yuv
              nvc cut b.nvc --seek 2 --frames 7 -o - | nvc decode - --seek 0:00.04 -t 0.2 -o part.yuv)");
  EXPECT_TRUE(read("part.yuv") == read("all.yuv").substr(3 * kClipLayout.bytes(), 5 * kClipLayout.bytes()));
  const json info = json::parse(output_of("nvc info --json 2.nvc"));
  EXPECT_EQ(info.at("frames"), 5);
  EXPECT_NEAR(info.at("duration_seconds"), 0.2, 1e-9);
  fails("nvc cut a.nvc --seek 0.4 -o x.nvc", 1, "no frame from 0.4 s on");
}

TEST_F(Cli, ACutHasItsSoundAndSubtitles) {
  if (!libav_version()) GTEST_SKIP() << "built without libav";
  write("a.srt", "1\n00:00:00,000 --> 00:00:00,050\nGone\n\n2\n00:00:00,100 --> 00:00:00,400\nKept\n");
  succeeds(
      R"(ffmpeg -v error -i in.y4m -f lavfi -i sine=r=8000:d=0.4 -i a.srt -c:a pcm_s16le a.mkv -f s16le a.pcm
              nvc encode a.mkv --keyint 4 -o a.nvc; nvc cut a.nvc --seek 4 --frames 4 -o b.nvc
              nvc decode b.nvc --format mkv --codec raw -o - > b.mkv)");
  EXPECT_TRUE(output_of("ffmpeg -v error -i b.mkv -f s16le -") == read("a.pcm").substr(4 * 640, 4 * 640));
  EXPECT_THAT(output_of("ffmpeg -v error -i b.mkv -f srt -"),
              AllOf(HasSubstr("00,000 --> 00:00:00,160\nKept"), Not(HasSubstr("Gone"))));
}

TEST_F(Cli, ImagesWithAlphaComeBackTheSame) {
  if (!libav_version()) GTEST_SKIP() << "built without libav";
  succeeds(R"(ffmpeg -v error -i in.y4m -frames:v 2 -vf 'format=gbrap,geq=r=X*Y:g=g(X\,Y):b=N:a=X*8' f%d.png
              nvc encode f%d.png --lossless -o a.nvc; nvc decode a.nvc -o g%d.png
              ffmpeg -v error -i f%d.png -f rawvideo f.raw; ffmpeg -v error -i g%d.png -f rawvideo - | cmp - f.raw)");
  EXPECT_EQ(json::parse(output_of("nvc info --json a.nvc")).at("pixel_format"), "gbrap");
  EXPECT_EQ(json::parse(output_of("nvc compare f%d.png g%d.png --json --metrics psnr")).at("psnr_alpha"),
            99.9);
  fails("nvc encode f%d.png -y -o b.nvc --recon f%d.png", 1, "is the input");
  fails("nvc decode a.nvc -o g%d.png", 1, "g1.png: already exists");
}

}  // namespace
}  // namespace nvc::test
