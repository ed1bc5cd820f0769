#include "apps/eval/metrics/metrics.h"

#include <cmath>

#include "apps/eval/metrics/bd_rate.h"
#include "apps/eval/metrics/ssim.h"
#include "apps/eval/source.h"
#include "tests/eval/fixtures.h"

namespace nvc::eval::test {
namespace {

// PSNR is from FFmpeg 5.1's psnr filter, the rest from pytorch-msssim 1.0 in float64. Where that refuses
// a plane as too small for five scales, its filters were run with the four-scale weights.
struct Agreed {
  FrameLayout layout;
  int noise;
  std::array<double, 3> psnr;
  std::array<double, 3> ssim;
  std::array<double, 3> ms_ssim;
};

constexpr Agreed kAgreed[] = {
    {{384, 352, 8},
     6,
     {33.509764, 33.506372, 33.505273},
     {0.9735928, 0.9742734, 0.9738852},
     {0.9956381, 0.9952606, 0.9951887}},
    {{384, 352, 10},
     60,
     {25.852723, 25.840327, 25.837341},
     {0.8792127, 0.8811942, 0.8803842},
     {0.9739538, 0.9713715, 0.9693929}},
    {{193, 181, 8},
     2,
     {42.490384, 42.484021, 42.490461},
     {0.9961821, 0.9962501, 0.9961245},
     {0.9994649, 0.9994199, 0.9994013}},
};

Scores score(const FrameLayout& layout, int noise) {
  return score_frame(make_frame(layout), make_frame(layout, 0, noise), true);
}

void expect_planes(const Scores& scores, Metric y, const std::array<double, 3>& expected) {
  for (int plane = 0; plane < 3; ++plane)
    EXPECT_NEAR(scores[y + plane], expected[plane], 1e-6) << kMetricNames[y + plane].key;
  EXPECT_NEAR(scores[y + 3], (6 * expected[0] + expected[1] + expected[2]) / 8, 1e-6);
}

TEST(Metrics, PsnrAgreesWithFfmpeg) {
  for (const Agreed& agreed : kAgreed) expect_planes(score(agreed.layout, agreed.noise), kPsnrY, agreed.psnr);
}

TEST(Metrics, SsimAgreesWithPytorchMsssim) {
  if (opencv_version().empty()) GTEST_SKIP() << "built without OpenCV";
  for (const Agreed& agreed : kAgreed) {
    const Scores scores = score(agreed.layout, agreed.noise);
    expect_planes(scores, kSsimY, agreed.ssim);
    expect_planes(scores, kMsSsimY, agreed.ms_ssim);
  }
}

TEST(Metrics, IdenticalFramesReachTheCap) {
  const Scores scores = score({176, 176, 8}, 0);
  EXPECT_DOUBLE_EQ(scores[kPsnrYuv], kMaxDecibels);
  if (opencv_version().empty()) return;
  EXPECT_EQ(scores[kMsSsimYuv], 1);
  EXPECT_EQ(curve_quality(scores, kMsSsimYuv), kMaxDecibels);
}

TEST(Metrics, PlanesTooSmallForAMetricLackIt) {
  EXPECT_TRUE(std::isfinite(score({1, 1, 8}, 3)[kPsnrYuv]));
  EXPECT_TRUE(std::isnan(score({10, 40, 8}, 3)[kSsimY]));
  EXPECT_TRUE(std::isnan(score({87, 200, 8}, 3)[kMsSsimY]));
  const Scores scores = score({88, 88, 8}, 3);
  EXPECT_EQ(std::isnan(scores[kMsSsimY]), opencv_version().empty());
  EXPECT_TRUE(std::isnan(scores[kMsSsimYuv]));
}

TEST(Metrics, FramesAreAveragedBeforeSimilarityBecomesDecibels) {
  std::array<Scores, 2> frames;
  frames[0][kPsnrY] = 30;
  frames[1][kPsnrY] = 50;
  frames[0][kSsimY] = 0.985;
  frames[1][kSsimY] = 0.995;
  EXPECT_DOUBLE_EQ(curve_quality(mean_scores(frames), kPsnrY), 40);
  EXPECT_NEAR(curve_quality(mean_scores(frames), kSsimY), 20, 1e-9);
  EXPECT_TRUE(std::isnan(curve_quality(mean_scores(frames), kMsSsimY)));
}

TEST(Padding, RepeatsTheEdgeAndIsUndoneExactly) {
  const FrameLayout odd{5, 3, 10};
  const Frame frame = make_frame(odd);
  const Frame padded = fit_frame(frame, even_layout(odd));
  ASSERT_EQ(padded.layout, (FrameLayout{6, 4, 10}));
  EXPECT_EQ(reinterpret_cast<const std::uint16_t*>(padded.data())[23], pattern(4, 2, 0, 0, 10, 0));
  EXPECT_TRUE(std::equal(frame.data(), frame.data() + odd.bytes(), fit_frame(padded, odd).data()));
}

std::vector<CurvePoint> anchor() { return {{100, 30}, {200, 33.1}, {400, 35.9}, {800, 38.2}}; }

// From bjontegaard 1.3, with method="pchip".
TEST(BdRate, AgreesWithTheBjontegaardPackage) {
  const BdRate plain = bd_rate(anchor(), {{760, 38.9}, {90, 30.4}, {350, 36.1}, {170, 33.2}});
  EXPECT_NEAR(plain.percent, -17.612623871862134, 1e-9);
  EXPECT_EQ(plain.warning, "");
  const BdRate narrow = bd_rate({{0.01, 27}, {0.022, 30.5}, {0.05, 33}, {0.11, 36.8}, {0.3, 41}},
                                {{0.02, 31}, {0.03, 33.5}, {0.09, 36.4}, {0.1, 38.9}});
  EXPECT_NEAR(narrow.percent, -32.15950346929857, 1e-9);
  EXPECT_EQ(narrow.warning, "the curves share only 56% of their range");
  const BdRate stepped = bd_rate({{100, 30}, {110, 36}, {900, 36.5}, {1000, 42}},
                                 {{80, 29}, {300, 31}, {320, 37}, {1200, 38}, {1300, 43}});
  EXPECT_NEAR(stepped.percent, 71.05032708403418, 1e-9);
}

TEST(BdRate, IsNeverExtrapolated) {
  const BdRate apart = bd_rate(anchor(), {{900, 38.2}, {1000, 40}, {1100, 41}, {1200, 42}});
  EXPECT_TRUE(std::isnan(apart.percent));
  EXPECT_EQ(apart.warning, "the curves do not overlap");
}

TEST(BdRate, NeedsFourDistinctPoints) {
  for (const double quality : {35.0, kMissing}) {
    const BdRate few = bd_rate(anchor(), {{100, 31}, {200, 33}, {300, 35}, {400, quality}});
    EXPECT_TRUE(std::isnan(few.percent));
    EXPECT_EQ(few.warning, "a curve has fewer than four points");
  }
}

TEST(BdRate, WarnsOfACurveThatTurnsBack) {
  const BdRate bent = bd_rate(anchor(), {{100, 30}, {450, 33}, {400, 36}, {800, 38}});
  EXPECT_TRUE(std::isfinite(bent.percent));
  EXPECT_EQ(bent.warning, "a curve is not monotonic");
}

}  // namespace
}  // namespace nvc::eval::test
