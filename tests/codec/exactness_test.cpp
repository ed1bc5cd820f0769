// The same frames give the same bytes, and those the same pictures, wherever they are coded.
#include <atomic>
#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "codec/decoder/frame_scheduler.h"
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
  struct Case {
    FrameLayout layout;
    int frames;
    int noise;
    EncoderOptions options;
  };
  const std::vector<Case> cases = {
      {{97, 67}, 1, 2, {.quality = 100}},
      {{70, 35, 10}, 3, 40, {.quality = 70, .preset = Preset::kSlow}},
      {{17, 66}, 4, 0, {.quality = 0, .preset = Preset::kFast}},
      {{47, 20}, 6, 2, {.quality = 35, .keyint = 5}},
      {{33, 31, 10}, 9, 2, {.quality = 85, .preset = Preset::kFast}},
      {{5, 16}, 35, 40, {.keyint = -1}},
      {{15, 3, 10}, 3, 0, {.quality = 0, .keyint = 1, .preset = Preset::kSlow}},
      {{24, 18}, 11, 2, {.quality = 60, .low_delay = true}},
      {{66, 9}, 3, 40, {.quality = 100, .keyint = 2, .low_delay = true, .preset = Preset::kSlow}},
      {{16, 16}, 6, 2, {.low_delay = true, .preset = Preset::kFast, .bitrate = 20'000}}};
  Random random(0);
  for (const auto& [layout, frames, noise, options] : cases) {
    SCOPED_TRACE("width " + std::to_string(layout.width));
    expect_exact(all_engines(), make_clip(random, layout, frames, noise), options);
  }
}

TEST(Exactness, HoldsOnScreens) {
  Random random(5);
  const Encoding encoding = expect_exact(all_engines(), make_screen(random, {100, 60}, 3), {});
  EXPECT_TRUE(parse_packet(encoding.packets.front()).exact[kColour]);
}

TEST(Exactness, HoldsAtTheLimitsOfSize) {
  Random random(1);
  for (const FrameLayout layout : {FrameLayout{1, 1}, {kMaxPictureSide, 1}, {1, kMaxPictureSide}}) {
    // The scalar reference would take too long on these.
    const std::vector<Engine> engines(all_engines().begin() + 1, all_engines().end() - 1);
    expect_exact(engines, make_clip(random, layout, layout.width == layout.height ? 3 : 2), {});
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

// A CPU that says it has little memory, and counts the pictures that it is asked for.
class SmallDevice final : public Device {
 public:
  SmallDevice(std::size_t memory, std::size_t picture_bytes)
      : memory_(memory), picture_bytes_(picture_bytes) {}

  [[nodiscard]] std::string name() const override { return cpu_->name(); }
  [[nodiscard]] std::string description() const override { return "small"; }
  [[nodiscard]] bool is_gpu() const override { return false; }
  [[nodiscard]] int concurrency() const override { return cpu_->concurrency(); }
  [[nodiscard]] std::size_t memory_bytes() const override { return memory_; }
  [[nodiscard]] const KernelTable& kernels() const override { return cpu_->kernels(); }
  [[nodiscard]] std::unique_ptr<Queue> make_queue() override { return cpu_->make_queue(); }
  [[nodiscard]] Buffer allocate(std::size_t bytes) override {
    pictures_ += bytes == picture_bytes_ ? 1 : 0;
    return cpu_->allocate(bytes);
  }
  [[nodiscard]] Buffer allocate_host(std::size_t bytes) override { return allocate(bytes); }
  [[nodiscard]] double measure_int8_peak() override { return 0; }
  [[nodiscard]] int pictures() const { return pictures_; }

 private:
  std::shared_ptr<Device> cpu_ = open_device({DeviceChoice::kCpu, 3});
  std::size_t memory_;
  std::size_t picture_bytes_;
  std::atomic<int> pictures_ = 0;
};

TEST(Exactness, HoldsUnderAMemoryLimit) {
  constexpr FrameLayout kLayout{48, 16};
  Random random(7);
  const Clip clip = make_clip(random, kLayout, 40, 2);
  const auto device = std::make_shared<SmallDevice>(200'000, 2 * kLayout.bytes());
  EXPECT_EQ(FramesInFlight::for_device(*device, kLayout, 140).workers, 1);
  EXPECT_TRUE(encode(Engine(device), clip, {.bitrate = 20'000}).stream() ==
              encode(one_thread_engine(), clip, {.bitrate = 20'000}).stream());
  // A reconstruction of each frame, but not its source as well.
  EXPECT_LT(device->pictures(), 80);
}

TEST(Exactness, HoldsWithSlicesOfMotion) {
  const Clip clip = draw_clip(
      {1024, 512}, 2, [](int frame, int, int x, int y) { return (x + frame * y / 64) * (y % 50) % 256; });
  const Encoding encoding = expect_exact({fastest_engine(), one_thread_engine()}, clip,
                                         {.low_delay = true, .preset = Preset::kFast});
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
  for (const Layer& layer : model->layers()) {
    const Node& node = *layer.node;
    const auto* linear = std::get_if<LinearOp>(&node.op);
    if (linear == nullptr || linear->float_weights || !layer.graph->encoder_only()[node.output]) continue;
    auto& scales = std::get<std::vector<float>>(model->arrays.at(array_name(*layer.graph, node, "0.scales")));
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
