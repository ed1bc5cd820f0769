#include "apps/eval/session.h"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/eval/comparison.h"
#include "apps/eval/system/text.h"
#include "tests/eval/fixtures.h"

namespace nvc::eval::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

struct ToyState {
  std::string fingerprint = "1";
  int encodes = 0;
  int decodes = 0;
  std::function<void()> before_encoding = [] {};
  bool drops_a_frame = false;
};

// At setting s a frame costs 10 s bytes, the first twice that, and every sample is off by 2^(4 - s).
class ToyCodec : public Codec {
 public:
  ToyCodec(CodecTraits traits, ToyState& state) : Codec(std::move(traits)), state_(state) {}

  [[nodiscard]] Words encode_command(const Clip& /*clip*/, double setting) const override {
    return {"toy", fixed(setting, 0)};
  }
  [[nodiscard]] Words decode_command(const Clip& /*clip*/) const override { return {"untoy"}; }
  [[nodiscard]] Encoding encode(const Source& source, double setting) const override {
    state_.before_encoding();
    ++state_.encodes;
    const int size = 10 * static_cast<int>(setting);
    write_file(source.folder / "stream.toy",
               std::string(size * (source.clip.frames + 1), static_cast<char>(setting)));
    std::vector<CodedFrame> frames(source.clip.frames, {size, false});
    frames[0] = {2 * size, true};
    return {frames, 0.5};
  }
  [[nodiscard]] double decode(const Source& source) const override {
    ++state_.decodes;
    const int error = 16 >> read_file(source.folder / "stream.toy")[0];
    std::string samples = read_file(source.folder / kSourceFile);
    for (char& sample : samples) sample = static_cast<char>(sample + error);
    if (state_.drops_a_frame) samples.resize(samples.size() - source.clip.layout.bytes());
    write_file(source.folder / kDecodedFile, samples);
    return 0.25;
  }

 private:
  ToyState& state_;
};

class Session : public InFolder {
 protected:
  void SetUp() override {
    options_.inputs = {write_clip("a.y4m", {20, 10, 8}, 4)};
    options_.output = path("out");
    options_.ffmpeg = write_ffmpeg("", "echo \"[error] Unknown encoder\"; exit 1");
    options_.with_report = false;
    options_.open_subject = [this] {
      CodecTraits traits{
          .settings = {4, 1, 2, 3}, .stream_file = "stream.toy", .fingerprint = toy_.fingerprint};
      traits.info = {"nvc", "toy", false};
      return std::make_unique<ToyCodec>(traits, toy_);
    };
  }

  Results run() { return run_session(options_, {.cancel = &cancel_}); }
  int encodes_in_a_run() {
    toy_.encodes = toy_.decodes = 0;
    run();
    return toy_.encodes;
  }
  [[nodiscard]] std::string output(const std::string& name) const {
    return read_file(options_.output / name);
  }

  SessionOptions options_;
  ToyState toy_;
  std::atomic<bool> cancel_ = false;
};

TEST_F(Session, WritesRatesAndScoresInEveryLayout) {
  options_.with_dcvc = true;
  run();
  const double psnr = 20 * std::log10(255.0 / 8);
  const auto json = nlohmann::json::parse(output("results.json"));
  ASSERT_EQ(json["points"].size(), 4);
  const auto& point = json["points"][0];
  EXPECT_EQ(point["bytes"], 50);
  EXPECT_EQ(point["bpp"], 0.5);
  EXPECT_EQ(point["kbps"], 2.5);
  EXPECT_NEAR(point["psnr_yuv"], psnr, 1e-9);
  EXPECT_TRUE(point["vmaf"].is_null());
  EXPECT_EQ(point["decode_fps"], 16);
  EXPECT_EQ(point["encode_command"], "toy 1");
  EXPECT_EQ(json["clips"][0]["keyint"], 250);
  EXPECT_THAT(output("results.csv"), HasSubstr("\nnvc,clips,a,1,50,0.50000000,2.5000,8.00,16.00,30.06900,"));
  EXPECT_THAT(output("frames.csv"), HasSubstr("\nnvc,clips,a,1,3,0,10,30.06900,"));

  const auto dcvc = nlohmann::json::parse(output("dcvc/nvc.json"))["clips"]["a.y4m"]["000"];
  EXPECT_EQ(dcvc["p_frame_num"], 3);
  EXPECT_EQ(dcvc["ave_i_frame_bpp"], 0.8);
  EXPECT_NEAR(dcvc["ave_p_frame_bpp"], 0.4, 1e-12);
  EXPECT_NEAR(dcvc["ave_all_frame_psnr_u"], psnr, 1e-9);
  EXPECT_EQ(dcvc["frame_type"].dump(), "[0,1,1,1]");
}

TEST_F(Session, CacheFollowsContentAndCodecButNotNames) {
  EXPECT_EQ(encodes_in_a_run(), 4);
  const std::string first = output("results.json");
  EXPECT_EQ(encodes_in_a_run(), 0);
  EXPECT_EQ(toy_.decodes, 0);
  EXPECT_EQ(output("results.json"), first);

  options_.inputs = {write_clip("renamed.y4m", {20, 10, 8}, 4)};
  EXPECT_EQ(encodes_in_a_run(), 0);
  write_clip("renamed.y4m", {20, 10, 8}, 4, 1);
  EXPECT_EQ(encodes_in_a_run(), 4);
  toy_.fingerprint = "2";
  EXPECT_EQ(encodes_in_a_run(), 4);
}

TEST_F(Session, DamagedCacheEntriesAreMadeAgain) {
  run();
  const std::string first = output("results.json");
  const auto damage = [&](const auto& chosen) {
    for (const fs::path& file : fs::directory_iterator(path("out/cache"))) {
      if (chosen(file.filename().string())) fs::resize_file(file, 7);
    }
  };
  damage([](const std::string& name) { return name.ends_with(".json") && !name.ends_with(".toy.json"); });
  EXPECT_EQ(encodes_in_a_run(), 0);
  EXPECT_EQ(toy_.decodes, 4);
  damage([](const std::string& name) { return name.ends_with(".toy"); });
  EXPECT_EQ(encodes_in_a_run(), 4);
  EXPECT_EQ(output("results.json"), first);
}

TEST_F(Session, ResumesAfterAnInterruption) {
  toy_.before_encoding = [&] { cancel_ = toy_.encodes == 2; };
  EXPECT_EQ(error_of([&] { run(); }), "cancelled");
  EXPECT_FALSE(fs::exists(path("out/results.json")));
  cancel_ = false;
  toy_.before_encoding = [] {};
  EXPECT_EQ(encodes_in_a_run(), 2);
}

TEST_F(Session, GoesOnPastAMissingAnchorAndACutClip) {
  options_.anchors = parse_anchors("x265");
  const std::string cut = write_clip("cut.y4m", {20, 10, 8}, 4);
  fs::resize_file(cut, fs::file_size(cut) - 9);
  options_.inputs.insert(options_.inputs.begin(), cut);
  const Results results = run();
  ASSERT_EQ(results.failures.size(), 2);
  EXPECT_EQ(results.failures[0].text(), "x265-medium: FFmpeg exited with status 1: Unknown encoder");
  EXPECT_TRUE(results.failures[0].of_anchor);
  EXPECT_EQ(results.failures[1].clip, "cut");
  EXPECT_FALSE(results.failures[1].of_anchor);
  ASSERT_EQ(results.clips.size(), 1);
  EXPECT_EQ(results.clips[0].curves[0].points.size(), 4);
}

TEST_F(Session, ADecodeOfTheWrongLengthIsNoPoint) {
  toy_.drops_a_frame = true;
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("the source has 4 frames but the decoded stream has 3"));
}

TEST_F(Session, ChecksPathsBeforeCoding) {
  write("out/report.html", "someone's work");
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("give -y"));
  options_.overwrite = true;
  options_.inputs.push_back(path("absent.y4m"));
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("absent.y4m"));
  EXPECT_EQ(toy_.encodes, 0);
}

TEST_F(Session, HostileNamesStayText) {
  options_.inputs = {write_clip("=1,<script>\"x\"\xFF.y4m", {20, 10, 8}, 4)};
  options_.command = "<script>";
  options_.with_report = true;
  run();
  EXPECT_THAT(output("report.html"), Not(HasSubstr("<script")));
  EXPECT_THAT(output("report.html"), HasSubstr("=1,&#60;script&#62;&#34;x&#34;\uFFFD</h2>"));
  EXPECT_THAT(output("report.html"), HasSubstr("<img src=\"data:image/bmp;base64,Qk"));
  EXPECT_THAT(output("results.csv"), HasSubstr(",\"'=1,<script>\"\"x\"\"\uFFFD\","));
  EXPECT_EQ(nlohmann::json::parse(output("results.json"))["clips"][0]["name"], "=1,<script>\"x\"\uFFFD");
}

TEST_F(Session, NamesAnAnchorThatStalls) {
  options_.anchors = parse_anchors("svtav1");
  options_.ffmpeg = write_ffmpeg("", "exec sleep 100");
  EXPECT_THAT(run_session(options_, {.stall_seconds = 0.3}).failures.at(0).text(),
              HasSubstr("svtav1-6: FFmpeg has stalled"));
}

TEST_F(Session, RunsAUsersCodecWithoutAShell) {
  const auto anchors = [&](const std::string& encode) {
    return parse_anchors(write("my $codec/copy.json", R"({"name": "copy", "settings": [1], "encode": )" +
                                                          encode +
                                                          R"(, "decode": ["cp", "{stream}", "{decoded}"]})"));
  };
  fs::permissions(write("my $codec/run", "#!/bin/sh\n[ \"$1\" = '20x10; $(false) {}' ] && cp $2 $3"),
                  fs::perms::owner_all);
  options_.anchors = anchors(R"(["./run", "{width}x{height}; $(false) {}", "{source}", "{stream}"])");
  options_.with_report = true;
  const Results results = run();
  ASSERT_TRUE(results.failures.empty()) << results.failures[0].text();
  const Point& point = results.clips[0].curves[1].points.at(0);
  EXPECT_EQ(point.bytes, 4 * 300);
  EXPECT_DOUBLE_EQ(point.mean()[kPsnrYuv], kMaxDecibels);
  EXPECT_THAT(output("frames.csv"), HasSubstr("\ncopy,clips,a,1,3,,,99.9"));
  EXPECT_THAT(error_of([&] { return anchors(R"(["cp", "{sauce}"])"); }), HasSubstr("{sauce}"));
  const std::string leaky =
      R"({"name": "a", "settings": [1], "encode": ["a"], "decode": ["a", "-q{setting}"]})";
  EXPECT_THAT(error_of([&] { return parse_anchors(write("a.json", leaky)); }),
              HasSubstr("no {setting} in decode"));
}

TEST_F(Session, DefaultLaddersGrowUntilTheyOverlap) {
  if (Ffmpeg("", path(""), {}).version_text().find("--enable-libx264") == std::string::npos)
    GTEST_SKIP() << "needs FFmpeg with libx264";
  options_.ffmpeg.clear();
  options_.open_subject = nullptr;
  options_.metrics = MetricChoice{};
  options_.inputs = {write_clip("a.y4m", {32, 32}, 2, 9)};
  options_.anchors = parse_anchors("x264:fast,x264:faster:crf=10/20/30/38");
  const Results results = run();
  EXPECT_GT(results.clips[0].curves[0].points.size(), 5);
  EXPECT_EQ(results.clips[0].curves[1].points.size(), 4);
  EXPECT_EQ(compare_codecs(results).at(kPsnrYuv).clips[0].warning, "");
}

TEST_F(Session, AnchorsCodeGreyAndRgbAsTheyAre) {
  if (Ffmpeg("", path(""), {}).version_text().find("--enable-libx264") == std::string::npos)
    GTEST_SKIP() << "needs FFmpeg with libx264";
  options_.ffmpeg.clear();
  options_.open_subject = nullptr;
  options_.metrics = MetricChoice{};
  options_.anchors = parse_anchors("x264:veryfast:crf=1");
  const Frame frame = make_frame({32, 32});
  const std::string samples(frame.data(), frame.data() + frame.layout.bytes());
  options_.inputs = {write("a.y4m", "YUV4MPEG2 W32 H48 F1:1 Cmono\nFRAME\n" + samples),
                     write("b_32x16_gbrp.yuv", samples)};
  const Results results = run();
  ASSERT_TRUE(results.failures.empty()) << results.failures[0].text();
  for (const ClipResults& entry : results.clips) EXPECT_GT(entry.curves[0].points.at(0).mean()[kPsnrYuv], 50);
  const Scores rgb = results.clips[1].curves[0].points[0].mean();
  EXPECT_NEAR(rgb[kPsnrYuv], (rgb[kPsnrY] + rgb[kPsnrU] + rgb[kPsnrV]) / 3, 1e-9);
}

TEST_F(Session, RunsRealAnchorsOnAnOddTenBitClip) {
  options_.ffmpeg.clear();
  options_.open_subject = nullptr;
  options_.with_report = true;
  options_.metrics = MetricChoice{};
  options_.dataset.keyint = -1;
  options_.anchors = parse_anchors("x264:veryfast:crf=14/20/26/32,x265:ultrafast:crf=14/20/26/32");
  options_.inputs = {write_clip("-odd:1.y4m", {97, 65, 10}, 5)};
  const Ffmpeg ffmpeg("", path(""), {});
  for (const char* library : {"--enable-libx264", "--enable-libx265"}) {
    if (ffmpeg.version_text().find(library) == std::string::npos)
      GTEST_SKIP() << "needs FFmpeg with " << library;
  }
  const Results results = run();
  ASSERT_TRUE(results.failures.empty()) << results.failures[0].text();
  results.for_each_point([](const Clip& /*clip*/, const CodecInfo& codec, const Point& point) {
    std::int64_t bytes = 0;
    for (const CodedFrame& frame : point.coded) {
      bytes += frame.bytes;
      EXPECT_EQ(frame.keyframe, &frame == point.coded.data());
    }
    EXPECT_EQ(bytes, point.bytes) << codec.name;
    // A frame out of order, or a row out of step, would score under 20 dB.
    for (const Scores& scores : point.scores) EXPECT_GT(scores[kPsnrY], 22) << codec.name;
  });
  const std::vector<Curve>& curves = results.clips[0].curves;
  const auto x265_bytes = static_cast<double>(curves[1].sample->bytes);
  EXPECT_NEAR(curves[0].sample->bytes, x265_bytes, 0.1 * x265_bytes);
  const Comparison comparison = compare_codecs(results).at(kPsnrYuv);
  EXPECT_EQ(comparison.anchor, 1);
  EXPECT_EQ(comparison.mean(results).counted, 1);
}

}  // namespace
}  // namespace nvc::eval::test
