#include "tests/support/harness.h"

namespace nvc::test {
namespace {

// Packed or planar, with padded rows.
PixelView random_pixels(Trial& trial, Random& random, int width, int height, bool is_output) {
  PixelView view{.bit_depth = random.pick({8, 10, 12, 16})};
  view.spare_bits = view.bit_depth == 10 ? random.pick({0, 6}) : 0;
  view.shift[0] = random.between(0, 1);
  view.shift[1] = random.between(0, view.shift[0]);
  for (int& phase : view.phase) phase = random.between(0, 2);
  for (int channel = 0; channel < kPixelChannels; ++channel) {
    if (channel > 0 && random.one_in(5)) continue;
    const int shift_x = PixelArgs::is_chroma(channel) ? view.shift[0] : 0;
    const int shift_y = PixelArgs::is_chroma(channel) ? view.shift[1] : 0;
    const int step = random.between(1, 4) * (view.bit_depth > 8 ? 2 : 1);
    const int stride = ((width + shift_x) >> shift_x) * step + random.between(0, 5);
    const std::size_t bytes = row_offset((height + shift_y) >> shift_y, stride);
    view.channels[channel] = {is_output ? trial.output<std::uint8_t>(bytes)
                                        : trial.input(random.integers<std::uint8_t>(bytes, 0, 255)),
                              stride, step};
  }
  return view;
}

TEST(Pixels, EveryBackEndConvertsAlike) {
  for (int seed = 0; seed < 40; ++seed) {
    check_all_backends(seed, [](Trial& trial, Random& random) {
      PixelArgs args{random.pick({1, 2, 17, 258}), random.between(1, 6)};
      args.from = random_pixels(trial, random, args.width, args.height, false);
      args.to = random_pixels(trial, random, args.width, args.height, true);
      const float scale = static_cast<float>(args.to.max_value()) / static_cast<float>(args.from.max_value());
      for (int output = 0; output < kPixelChannels; ++output) {
        args.offsets[output] = random.real(-40, 40);
        for (int input = 0; input < kPixelChannels; ++input) {
          if (args.from.channels[input].data != nullptr)
            args.weights[output][input] = scale * random.real(-0.3F, 1);
        }
      }
      trial.kernels().pixels(trial.queue(), args);
    });
  }
}

TEST(Pixels, ChromaIsResampledAtItsSite) {
  using Row = std::vector<std::uint8_t>;
  const auto resample = [](const Row& row, int from_shift, int phase, std::size_t size) {
    Trial trial(*all_devices().back());
    PixelArgs args{.width = 4, .height = 1};
    args.from = {.channels = {{}, {trial.input(row), 4, 1}}, .shift = {from_shift, 0}, .phase = {phase, 0}};
    args.to = {.channels = {{}, {trial.output<std::uint8_t>(size), 4, 1}},
               .shift = {1 - from_shift, 0},
               .phase = {phase, 0}};
    args.weights[1][1] = 1;
    trial.kernels().pixels(trial.queue(), args);
    return trial.finish().front();
  };
  EXPECT_EQ(resample({0, 80}, 1, 0, 4), (Row{0, 40, 80, 80}));
  EXPECT_EQ(resample({0, 80}, 1, 1, 4), (Row{0, 20, 60, 80}));
  EXPECT_EQ(resample({0, 80}, 1, 2, 4), (Row{0, 0, 40, 80}));
  EXPECT_EQ(resample({0, 40, 80, 120}, 0, 0, 2), (Row{10, 80}));
  EXPECT_EQ(resample({0, 40, 80, 120}, 0, 1, 2), (Row{20, 100}));
  EXPECT_EQ(resample({0, 40, 80, 120}, 0, 2, 2), (Row{40, 110}));
}

}  // namespace
}  // namespace nvc::test
