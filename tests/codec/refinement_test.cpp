// Latent refinement.
#include "codec/common/picture.h"
#include "codec/encoder/bit_price.h"
#include "codec/encoder/latent_refiner.h"
#include "codec/syntax/packet_syntax.h"
#include "tests/support/coding.h"
#include "tests/support/tiny_model.h"

namespace nvc::test {
namespace {

// Of a still, in bits.
double still_cost(const Engine& engine, const Clip& clip, const EncoderOptions& options) {
  const Encoding encoding = encode(engine, clip, options);
  const CodedFrame coded = parse_packet(encoding.packets.at(0));
  double cost = 8.0 * static_cast<double>(encoding.stream().size());
  for (int plane = 0; plane < kPlanes; ++plane) {
    const double step =
        engine.model().step(coded.header.qp_code) / (plane == 0 ? 1 : coded.keyframe.gain(plane));
    cost += 255 * 255 * std::pow(10, -psnr_of(clip, encoding.pictures, plane) / 10) *
            static_cast<double>(clip.format.layout.plane_bytes(plane)) / (kErrorPerBit * step * step);
  }
  return cost;
}

TEST(Refinement, LowersAPicturesCostTheMoreTheSlowerThePreset) {
  Random random(2);
  const Clip clip = make_clip(random, {64, 64}, 1, 0);
  const auto cost = [&](Preset preset) { return still_cost(fastest_engine(), clip, {.preset = preset}); };
  const double slow = cost(Preset::kSlow);
  EXPECT_LT(slow, 0.985 * cost(Preset::kMedium));
  EXPECT_LT(cost(Preset::kSlower), 0.995 * slow);
}

// The latents that refinement finds for random pictures and ports.
void refine_noise(Trial& trial, Random& random, const std::shared_ptr<const Model>& model) {
  constexpr int kAcross = 48;
  constexpr int kDown = 32;
  const Engine engine({&trial.device(), [](Device* /*kept*/) {}}, model);
  const Executor inputs(engine.weights(), model->graphs[0], Direction::kEncode, kAcross, kDown);
  for (const TensorId id : inputs.graph().filled_by(Direction::kEncode)) {
    const TensorView& port = inputs.tensor(id);
    const std::vector<float> floats = random.reals(port.size(), -2, 2);
    std::vector<Bf16> halves(floats.size());
    std::ranges::transform(floats, halves.begin(), to_bf16);
    const void* const values =
        port.element == Element::kFloat ? static_cast<void*>(trial.input(floats)) : trial.input(halves);
    trial.queue().copy(port.data, values, port.size() * element_bytes(port.element));
  }
  const auto picture = [&] {
    const std::size_t count = Picture::bytes(kAcross, kDown) / sizeof(Sample);
    return PictureView{trial.input(random.integers<Sample>(count, 6000, 9000)), kAcross, kDown};
  };
  const RefinementModel refinement(engine);
  LatentRefiner refiner(engine, refinement, trial.queue(), kAcross, kDown);
  ASSERT_TRUE(refiner.refine({0, inputs, {120, 2, 220}, {picture(), picture(), 12}, picture(), 6}));
  const TensorView latent = refiner.next_latent();
  trial.queue().copy(trial.output<float>(latent.size()), latent.data, latent.size() * sizeof(float));
  trial.queue().wait();
}

TEST(Refinement, TakesTheSameStepsOnEveryBackEnd) {
  for (const bool is_depth_conv : {false, true}) {
    const auto model = std::make_shared<const Model>(random_tiny_model(is_depth_conv));
    check_all_backends(3, [&](Trial& trial, Random& random) { refine_noise(trial, random, model); });
  }
}

}  // namespace
}  // namespace nvc::test
