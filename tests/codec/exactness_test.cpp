// The same frames give the same bytes, and those the same pictures, wherever they are coded.
#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "codec/syntax/packet_syntax.h"
#include "nn/model.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

Encoding expect_exact(const std::vector<Engine>& engines, const Clip& clip, const EncoderOptions& options) {
  Encoding expected = encode(engines.front(), clip, options);
  EXPECT_EQ(expected.packets.size(), clip.frames.size());
  EXPECT_EQ(expected.pictures.size(), clip.frames.size());
  for (const Engine& engine : engines) {
    SCOPED_TRACE(engine.device().name() + ", " + engine.device().description());
    EXPECT_TRUE(decode(engine, clip.format, expected.packets) == expected.pictures);
    if (&engine == &engines.front()) continue;
    const Encoding found = encode(engine, clip, options);
    EXPECT_TRUE(found.stream() == expected.stream());
    EXPECT_TRUE(found.pictures == expected.pictures);
  }
  return expected;
}

TEST(Exactness, HoldsOverSizesQualitiesAndFrameOrders) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const int frames = random.pick({1, 2, 3, 4, 6, 9, 35});
    const int side = frames > 9 ? 16 : frames > 4 ? 48 : 100;
    const FrameLayout layout{random.between(1, side), random.between(1, side), random.pick({8, 8, 10})};
    expect_exact(all_engines(), make_clip(random, layout, frames, random.pick({0, 2, 40})),
                 {.quality = random.pick({0, 100, random.between(1, 99), random.between(1, 99)}),
                  .keyint = random.pick({0, 0, -1, 1, 2, 5}),
                  .low_delay = random.one_in(3),
                  .preset = random.pick({Preset::kFast, Preset::kMedium, Preset::kSlow})});
  }
}

TEST(Exactness, HoldsOnScreens) {
  Random random(5);
  const Encoding encoding = expect_exact(all_engines(), make_screen(random, {100, 60}, 3), {});
  EXPECT_FALSE(parse_packet(encoding.packets.front()).base_layer.empty());
}

TEST(Exactness, HoldsAtTheLimitsOfSize) {
  Random random(1);
  for (const FrameLayout layout : {FrameLayout{1, 1}, {kMaxPictureSide, 1}, {1, kMaxPictureSide}}) {
    // The scalar reference would take too long on these.
    const std::vector<Engine> engines(all_engines().begin() + 1, all_engines().end());
    expect_exact(engines, make_clip(random, layout, 3), {});
  }
}

TEST(Exactness, HoldsUnderACapOnGpuMemory) {
  if (!fastest_engine().device().is_gpu()) GTEST_SKIP() << "needs a GPU";
  Random random(5);
  const Clip clip = make_clip(random, {320, 192}, 9);
  // With the first, not even the weights fit.
  for (const std::size_t cap : {std::size_t{1} << 20, std::size_t{16} << 20}) {
    const Engine capped(open_device({.gpu_memory_bytes = cap}));
    expect_exact({fastest_engine(), capped}, clip, {});
    EXPECT_LE(capped.device().peak_memory_bytes(), cap);
  }
}

TEST(Exactness, HoldsWithSlicesOfMotion) {
  Random random(6);
  const Encoding encoding = expect_exact({fastest_engine(), all_engines().back()},
                                         make_clip(random, {1024, 512}, 2), {.low_delay = true});
  EXPECT_EQ(parse_packet(encoding.packets.back()).header.motion_slices, 2);
}

TEST(Exactness, HoldsWithManyLanes) {
  Random random(2);
  const Encoding encoding =
      expect_exact(all_engines(), make_clip(random, {128, 96}, 2, 100), {.quality = 90});
  EXPECT_GT(encoding.packets.front().bytes.size(), 8000);
}

// Only weights that a decoder never uses change, so the streams are valid ones for the default model.
std::shared_ptr<const Model> with_overdriven_encoder() {
  auto model = std::make_shared<Model>(*default_model());
  const std::vector<bool> encoder_only = model->graph.encoder_only();
  for (const Node& node : model->graph.nodes) {
    const auto* linear = std::get_if<LinearOp>(&node.op);
    if (linear == nullptr || linear->float_weights || !encoder_only[node.output]) continue;
    auto& scales = std::get<std::vector<float>>(model->arrays.at(array_name(model->graph, node, "0.scales")));
    std::fill(scales.begin(), scales.end(), 256.0F);
  }
  return model;
}

TEST(Exactness, HoldsWithExtremeSymbols) {
  Random random(3);
  const Clip clip = make_clip(random, {48, 32}, 3, 100);
  // The other presets would drop such symbols, and skip every block.
  const Encoding encoding =
      expect_exact(make_engines(with_overdriven_encoder()), clip, {.quality = 100, .preset = Preset::kFast});
  // An escape to the largest symbol takes over four bytes.
  EXPECT_GT(encoding.packets.front().bytes.size(), 4 * 48 * 32);
  EXPECT_TRUE(decode(fastest_engine(), clip.format, encoding.packets) == encoding.pictures);
}

TEST(Exactness, HoldsUnderAHostProgramsFloatSettings) {
  Random random(4);
  const Clip clip = make_clip(random, {40, 24}, 3, 5);
  const Encoding expected = encode(fastest_engine(), clip);
  std::fenv_t saved{};
  std::fegetenv(&saved);
  for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(rounding);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);  // flush denormal results and inputs to zero
#endif
    // Threads inherit these settings, so the devices must be new.
    for (const auto& device : open_all_devices(rounding == FE_UPWARD ? 1 : 2)) {
      const Engine engine(device);
      EXPECT_TRUE(encode(engine, clip).stream() == expected.stream()) << device->name();
      EXPECT_TRUE(decode(engine, clip.format, expected.packets) == expected.pictures) << device->name();
    }
    EXPECT_EQ(std::fegetround(), rounding);
  }
  std::fesetenv(&saved);
}

}  // namespace
}  // namespace nvc::test
