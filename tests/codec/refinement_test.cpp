// Latent refinement.
#include "codec/encoder/bit_price.h"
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
  const Clip clip = make_clip(random, {48, 48}, 1, 3);
  const auto cost = [&](Preset preset) { return still_cost(fastest_engine(), clip, {.preset = preset}); };
  const double slow = cost(Preset::kSlow);
  EXPECT_LT(slow, 0.995 * cost(Preset::kMedium));
  EXPECT_LT(cost(Preset::kSlower), 0.99 * slow);
}

TEST(Refinement, TakesTheSameStepsOnEveryBackEnd) {
  Random random(3);
  const Clip clip = make_clip(random, {40, 24}, 3, 20);
  for (const bool is_depth_conv : {false, true}) {
    const auto model = std::make_shared<const Model>(random_tiny_model(is_depth_conv));
    const Engine reference(all_devices().front(), model);
    const Encoding expected = encode(reference, clip, {.preset = Preset::kSlower});
    EXPECT_FALSE(expected.pictures.front() == encode(reference, clip, {}).pictures.front());
    for (const auto& device : std::span(all_devices()).subspan(1)) {
      const Engine engine(device, model);
      const Encoding found = encode(engine, clip, {.preset = Preset::kSlower});
      EXPECT_TRUE(found.stream() == expected.stream()) << device->name();
      EXPECT_TRUE(decode(engine, clip.format, found.packets) == expected.pictures) << device->name();
    }
  }
}

}  // namespace
}  // namespace nvc::test
