#include <nlohmann/json.hpp>

#include "io/video_reader.h"
#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

TEST_F(Cli, DecodeEqualsTheReconstructionAndResemblesTheSource) {
  for (const std::string options :
       {"", "--low-delay", "--keyint 4", "--keyint -1 --threads=1 --quality=100"}) {
    succeeds("nvc encode in.y4m -y -o a.nvc --recon r.y4m " + options +
             "; nvc decode a.nvc -y -o d.y4m; cmp r.y4m d.y4m; nvc verify a.nvc");
  }
  const std::string source = read("in.y4m");
  const std::string decoded = read("d.y4m");
  ASSERT_EQ(decoded.size(), source.size());
  int worst = 0;
  for (std::size_t i = 0; i < source.size(); ++i)
    worst = std::max(worst,
                     std::abs(static_cast<std::uint8_t>(source[i]) - static_cast<std::uint8_t>(decoded[i])));
  EXPECT_LE(worst, 10);
}

TEST_F(Cli, PipesGiveTheSameBytesAsFiles) {
  succeeds(R"(nvc encode in.y4m -o a.nvc; nvc decode a.nvc -o a.y4m
              cat in.y4m | nvc encode - -o - | cmp - a.nvc
              cat a.nvc | nvc decode - -o - | cmp - a.y4m
              mkfifo fifo; nvc decode a.nvc -o fifo & cmp fifo a.y4m; wait $!; test -p fifo)");
}

TEST_F(Cli, RawTenBitVideoStaysTenBit) {
  const FrameLayout layout{7, 5, 10};
  write("-in.raw", wave_samples(layout, 0) + wave_samples(layout, 1));
  succeeds(
      "nvc encode --size 7x5 --pix-fmt yuv420p10le --fps 29.97 -o a.nvc -- -in.raw; nvc decode a.nvc -o "
      "a.YUV");
  EXPECT_EQ(read("a.YUV").size(), 2 * layout.bytes());
  EXPECT_THAT(output_of("nvc decode a.nvc -o -"),
              testing::StartsWith("YUV4MPEG2 W7 H5 F30000:1001 A0:0 C420p10\n"));
}

TEST_F(Cli, FramesLimitsEncodingAndDecoding) {
  succeeds(
      "nvc encode in.y4m --frames 7 -o a.nvc; nvc decode a.nvc -o all.yuv; nvc decode a.nvc --frames 3 -o "
      "three.yuv");
  EXPECT_EQ(read("all.yuv").size(), 7 * kClipLayout.bytes());
  EXPECT_EQ(read("three.yuv"), read("all.yuv").substr(0, 3 * kClipLayout.bytes()));
}

TEST_F(Cli, ContainersGoOutAndComeInThroughPipes) {
  if (!libav_version()) GTEST_SKIP() << "built without libav";
  EXPECT_THAT(run("nvc encode in.y4m -o a.nvc; nvc decode a.nvc -o a.mkv; nvc decode a.nvc -o a.mp4").err,
              HasSubstr("CRF"));
  for (const char* command : {"cat a.mkv | nvc encode - -o -", "nvc encode - -o - < a.mp4"}) {
    const json info = json::parse(output_of(std::string(command) + " | nvc info --json -"));
    EXPECT_EQ(info.at("frames"), kClipFrames);
    EXPECT_NEAR(info.at("duration_seconds"), 0.4, 1e-9);
  }
}

TEST_F(Cli, InfoDescribesTheStream) {
  const std::string name = "it's \"été\" {}.nvc";
  succeeds("nvc encode in.y4m --keyint 4 -o a.nvc");
  write(name, read("a.nvc"));
  const json info = json::parse(output_of("nvc info --json it*.nvc"));
  const json expected{
      {"file", name},          {"width", 34},    {"height", 18},      {"frame_rate", "25/1"},
      {"frames", kClipFrames}, {"keyframes", 3}, {"damage", nullptr}, {"bytes", read(name).size()}};
  for (const auto& field : expected.items()) EXPECT_EQ(info.at(field.key()), field.value()) << field.key();
  EXPECT_THAT(output_of("nvc info a.nvc"), HasSubstr(info.at("model_hash").get<std::string>()));
}

TEST_F(Cli, BenchCodesTheSameStreamAsEncode) {
  succeeds("nvc encode in.y4m --frames 5 -q 70 -o a.nvc");
  const json report = json::parse(output_of("nvc bench --json in.y4m --frames 5 -q 70 --repeat 2"));
  EXPECT_EQ(report.at("bytes"), read("a.nvc").size());
  EXPECT_EQ(report.at("decode").at("seconds").size(), 2);
  EXPECT_GT(report.at("encode").at("share_of_peak"), 0);
  EXPECT_FALSE(report.at("decode").at("stage_milliseconds_per_frame").empty());
  EXPECT_THAT(output_of("nvc bench in.y4m --frames 5 -q 70 --device cpu --threads 1"),
              HasSubstr(report.at("stream_hash").get<std::string>()));
}

TEST_F(Cli, ManualFollowsTheOptions) {
  EXPECT_THAT(output_of("nvc manual man"), HasSubstr("\\-\\-embed\\-model"));
  const std::string completer = R"(source <(nvc manual bash)
      offer() { COMP_WORDS=(nvc "$@"); COMP_CWORD=$#; _nvc; echo "${COMPREPLY[*]}"; }
      offer dec; offer decode --se; offer encode --device c; offer encode --device = a; offer manual z)";
  EXPECT_EQ(output_of(completer), "decode\n--seek\ncpu cuda\nauto\nzsh\n");
}

TEST_F(Cli, DemoHelpAndVersionNeedNoInput) {
  EXPECT_THAT(output_of("nvc demo"), testing::ContainsRegex("PSNR [3-9][0-9]\\."));
  EXPECT_THAT(output_of("nvc --version"), testing::ContainsRegex("^nvc [0-9]+\\.[0-9]+"));
  EXPECT_THAT(output_of("nvc encode --help"), HasSubstr("not lossless"));
}

}  // namespace
}  // namespace nvc::test
