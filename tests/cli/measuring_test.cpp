#include <nlohmann/json.hpp>

#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

TEST_F(Cli, EvalNeedsNoFfmpegAndItsCommandsGiveItsPoints) {
  const std::string table = output_of(
      R"sh(PATH=/absent "$(command -v nvc)" eval in.y4m -o out --anchors none -q 20,80 --keyint 4 --low-delay)sh");
  EXPECT_THAT(table, HasSubstr("nvc-lowdelay"));
  EXPECT_THAT(read("out/report.html"), HasSubstr("<b>nvc-lowdelay</b>"));
  const json points = json::parse(read("out/results.json"))["points"];
  ASSERT_EQ(points.size(), 2);
  EXPECT_GT(points[1]["psnr_yuv"], points[0]["psnr_yuv"]);

  std::string source;
  for (int index = 0; index < kClipFrames; ++index) source += wave_samples(kClipLayout, index);
  write("source.yuv", source);
  succeeds(points[1]["encode_command"]);
  succeeds(points[1]["decode_command"]);
  EXPECT_EQ(read("stream.nvc").size(), points[1]["bytes"]);
  EXPECT_EQ(json::parse(output_of("nvc compare in.y4m decoded.yuv --json"))["psnr_yuv"],
            points[1]["psnr_yuv"]);
}

TEST_F(Cli, EvalReusesPointsOnlyForTheSameOptions) {
  const std::string eval = "nvc eval in.y4m -o out --anchors none -q 50 --frames 3 --no-report ";
  EXPECT_THAT(run(eval).err, Not(HasSubstr("(cached)")));
  EXPECT_THAT(run(eval).err, HasSubstr("(cached)"));
  EXPECT_THAT(run(eval + "--low-delay").err, Not(HasSubstr("(cached)")));
}

TEST_F(Cli, EvalKeepsTheOtherClipsWhenOneIsDamaged) {
  succeeds("head -c 2000 in.y4m > cut.y4m");
  const ShellResult result = run("nvc eval cut.y4m in.y4m -o out --anchors none -q 50 --no-report");
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.err, HasSubstr("the results are incomplete: cut: "));
  EXPECT_EQ(json::parse(read("out/results.json"))["points"].size(), 1);
}

TEST_F(Cli, EvalAndCompareRefuseBadUsage) {
  write("raw.yuv", "abc");
  fails("nvc eval raw.yuv -o out", 2, "--size");
  fails("nvc eval in.y4m -o out -q 50,x", 2, "from 0 to 100");
  fails("nvc eval in.y4m -o out -q none --anchors none", 2, "nothing to evaluate");
  fails("nvc compare - -", 2, "standard input");
  write("short.y4m", y4m_text(kClipLayout, 3));
  fails("nvc compare in.y4m short.y4m", 1, "in.y4m has 10 frames but short.y4m has 3");
  write("small.y4m", y4m_text({8, 8}, kClipFrames));
  fails("nvc compare in.y4m small.y4m", 1, "is 8x8");
}

}  // namespace
}  // namespace nvc::test
