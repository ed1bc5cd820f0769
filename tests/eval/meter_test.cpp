#include "apps/eval/metrics/meter.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/eval/fixtures.h"

namespace nvc::eval::test {
namespace {

using testing::HasSubstr;

constexpr FrameLayout kLayout{64, 64, 8};

// Logs a row for each two frames that it is sent.
constexpr const char* kMockVmaf = R"(cat > sent.yuv
echo 'Frame,integer_adm2,vmaf_neg,vmaf,' > vmaf.csv
for i in $(seq $(($(wc -c < sent.yuv) / 12288))); do echo "0,0.9,7$i.5,8$i.25," >> vmaf.csv; done)";

FrameStream frames(const std::string& name, int count, int noise_step) {
  return {name, [=, index = 0]() mutable -> std::optional<Frame> {
            if (index == count) return std::nullopt;
            ++index;
            return make_frame(kLayout, index, noise_step * index);
          }};
}

class Metering : public InFolder {
 protected:
  std::vector<Scores> measure(const std::string& program, std::optional<MetricChoice> choice, int reference,
                              int distorted) {
    const Ffmpeg ffmpeg(program, path(""), {});
    const Meter meter(choice, ffmpeg, 3, {.notice = [&](const std::string& line) { notices_ += line; }});
    return meter.measure(kLayout, frames("a", reference, 0), frames("b", distorted, 2), 0);
  }

  std::string notices_;
};

TEST_F(Metering, KeepsTheOrderOfFramesAcrossThreads) {
  const std::vector<Scores> scores = measure(write_ffmpeg("", ""), MetricChoice{}, 7, 7);
  ASSERT_EQ(scores.size(), 7);
  for (int i = 1; i <= 7; ++i) {
    EXPECT_EQ(scores[i - 1][kPsnrYuv],
              score_frame(make_frame(kLayout, i), make_frame(kLayout, i, 2 * i), false)[kPsnrYuv]);
    EXPECT_TRUE(std::isnan(scores[i - 1][kSsimY]));
  }
  EXPECT_EQ(notices_, "");
}

TEST_F(Metering, UnequalCountsAreAnError) {
  const std::string ffmpeg = write_ffmpeg("--enable-libvmaf", kMockVmaf);
  EXPECT_EQ(error_of([&] { measure(ffmpeg, {}, 5, 2); }), "a has 5 frames but b has 2");
  EXPECT_EQ(error_of([&] { measure(ffmpeg, MetricChoice{}, 2, 3); }), "a has 2 frames but b has 3");
}

TEST_F(Metering, ReadsBothVmafModelsAndSendsTheDistortedFrameFirst) {
  const std::vector<Scores> scores = measure(write_ffmpeg("--enable-libvmaf", kMockVmaf), {}, 2, 2);
  ASSERT_EQ(scores.size(), 2);
  EXPECT_EQ(scores[1][kVmaf], 82.25);
  EXPECT_EQ(scores[1][kVmafNeg], 72.5);
  const Frame first = make_frame(kLayout, 1, 2);
  EXPECT_TRUE(
      read_file(path("sent.yuv")).starts_with(std::string(first.data(), first.data() + kLayout.bytes())));
}

TEST_F(Metering, SaysWhyVmafIsUnavailable) {
  EXPECT_TRUE(std::isnan(measure(write_ffmpeg("", ""), {}, 1, 1)[0][kVmaf]));
  EXPECT_THAT(notices_, HasSubstr("VMAF unavailable: FFmpeg 0.1 was built without libvmaf"));
  const std::string broken = write_ffmpeg("--enable-libvmaf", "echo '[error] no such model'; exit 1");
  EXPECT_EQ(error_of([&] { measure(broken, MetricChoice{.vmaf = true}, 1, 1); }),
            "VMAF unavailable: FFmpeg exited with status 1: no such model");
}

TEST_F(Metering, ANamedFfmpegMustWork) {
  EXPECT_THAT(error_of([&] { measure(path("absent"), {}, 1, 1); }), HasSubstr("absent: No such file"));
  EXPECT_THAT(error_of([&] { measure("true", {}, 1, 1); }), HasSubstr("is not FFmpeg"));
}

TEST_F(Metering, CancellingEndsARunningProgram) {
  std::atomic<bool> cancel = false;
  const Ffmpeg ffmpeg(write_ffmpeg("", "exec sleep 1000"), path(""), {.cancel = &cancel});
  EXPECT_EQ(error_of([&] { ffmpeg.run({"ffmpeg"}, [&](const Process& /*process*/) { cancel = true; }); }),
            "cancelled");
}

TEST_F(Metering, OnlyAbandonedScratchFoldersAreRemoved) {
  const std::string abandoned = write(".nvc-scratch-dead00/in-use", "");
  const ScratchFolder first(path(""));
  const ScratchFolder second(path(""));
  EXPECT_FALSE(std::filesystem::exists(abandoned));
  EXPECT_TRUE(std::filesystem::exists(first.path()));
}

}  // namespace
}  // namespace nvc::eval::test
