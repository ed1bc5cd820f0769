#include "nn/layers/convolutions.h"
#include "tests/ops/plain_image.h"

namespace nvc::test {
namespace {

void randomise(Case& t, DType type, Convolution& convolution) {
  if (!convolution.weights.present()) return;
  convolution = {t.uniform(type, convolution.weights.shape, -0.4F, 0.4F),
                 t.uniform(type, convolution.bias.shape, -1, 1)};
}

PlainImage plain(Case& t, const Tensor& tensor) { return {tensor.shape, t.read(tensor)}; }

PlainConvolution plain(Case& t, const Convolution& convolution) {
  if (!convolution.weights.present()) return {};
  return {plain(t, convolution.weights), t.read(convolution.bias)};
}

TEST(Images, PaddingRepeatsTheEdges) {
  on_every_backend([](Case& t) {
    for (const DType type : {kF16, kF32, kI8, kI16}) {
      EXPECT_EQ(t.read(replicate_pad(t.context, t.tensor(type, {1, 1, 1, 2}, {1, 2}), 1, 1)),
                (Values{1, 2, 2, 1, 2, 2}));
      const Tensor x = t.uniform(type, {2, 3, 5, 19}, -100, 100);
      EXPECT_EQ(t.read(replicate_pad(t.context, x, 0, 0)), t.read(x));
      const PlainImage before = plain(t, x);
      EXPECT_EQ(t.read(replicate_pad(t.context, x, 3, 13)),
                PlainImage::of({2, 3, 8, 32}, [&](int b, int c, int h, int w) {
                  return before.at(b, c, std::min(h, 4), std::min(w, 18));
                }).values);
    }
  });
}

TEST(Images, ShuffleOfEightFollowsItsIndexMapAndClamps) {
  on_every_backend([](Case& t) {
    Values one_hot(192 * 3 * 5, 0);
    one_hot[(77 * 3 + 2) * 5 + 3] = 7;
    const Tensor planes = bias_pixel_shuffle_8(t.context, t.tensor(kF16, {1, 192, 3, 5}, one_hot),
                                               t.context.zeros(kF16, {192}));
    ASSERT_EQ(planes.shape, (Shape{1, 3, 24, 40}));
    EXPECT_EQ(plain(t, planes).at(0, 1, 17, 29), 1);

    const Tensor x = t.uniform(kF32, {2, 128, 2, 3}, -1, 2);
    const Tensor bias = t.uniform(kF32, {128}, -1, 1);
    const PlainImage values = plain(t, x);
    const Values biases = t.read(bias);
    EXPECT_EQ(t.read(bias_pixel_shuffle_8(t.context, x, bias)),
              PlainImage::of({2, 2, 16, 24}, [&](int b, int c, int h, int w) {
                const int d = 64 * c + h % 8 * 8 + w % 8;
                return std::clamp(values.at(b, d, h / 8, w / 8) + biases[d], 0.0F, 1.0F);
              }).values);
  });
}

TEST(Images, BiasQuantTakesUnalignedChannelSlices) {
  on_every_backend(4, [](Case& t) {
    const DType type = t.random.pick({kF16, kF32});
    const Tensor x = contiguous(t.context, t.uniform(type, {2, 5, 3, 7}, -4, 4)).slice(1, 1, 3);
    const Tensor bias = t.awkward(type, {3}, {1, -2, 0.5F});
    const Tensor out = bias_quant(t.context, x, bias, t.awkward(type, {1, 3, 1, 1}, {2, 4, 8}));
    const PlainImage values = plain(t, x);
    const Values biases = t.read(bias);
    const PlainImage expected = PlainImage::of(
        x.shape, [&](int b, int c, int h, int w) { return (values.at(b, c, h, w) + biases[c]) * (2 << c); });
    EXPECT_EQ(t.read(out), t.read(t.tensor(type, x.shape, expected.values)));
  });
}

TEST(Images, DepthConvFollowsItsDefinitionWithEveryOption) {
  on_every_backend([](Case& t) {
    for (int options = 0; options < 32; ++options) {
      SCOPED_TRACE(options);
      const auto has = [&](int bit) { return (options >> bit) % 2 == 1; };
      const DType type = t.random.pick({kF16, kF32});
      const int inputs = has(0) && has(4) ? 5 : 8;
      DepthConv layer = DepthConv::make(t.context, type, inputs, 8, has(1), has(0));
      for (Convolution* part :
           {&layer.adaptor, &layer.mix_in, &layer.depthwise, &layer.mix_out, &layer.expand, &layer.project})
        randomise(t, type, *part);
      const Shape shape = {2, inputs, t.random.between(1, 4), t.random.pick({1, 8, 19})};
      const Tensor x = t.uniform(type, shape, -1, 1);
      const Tensor step = has(2) ? t.uniform(type, {1, 8, 1, 1}, 0.5F, 1) : Tensor{};
      const Tensor extra = has(3) ? t.uniform(type, {2, 3, shape[2], shape[3]}, -1, 1) : Tensor{};

      PlainImage expected =
          plain_depth_conv(plain(t, x),
                           {plain(t, layer.adaptor), plain(t, layer.mix_in), plain(t, layer.depthwise),
                            plain(t, layer.mix_out), plain(t, layer.expand), plain(t, layer.project)},
                           has(1), has(2) ? t.read(step) : Values(8, 1));
      if (has(3)) expected = joined(expected, plain(t, extra), has(4));
      const Tensor y = layer.forward(t.context, x, step, {extra, has(4)});
      EXPECT_EQ(y.shape, expected.shape);
      EXPECT_TRUE(are_close(t.read(y), expected.values, type == kF16 ? 1e-2F : 1e-5F));
      if (type == kF32) t.compare(y);
    }
  });
}

TEST(Images, SubpelConv2xFollowsItsDefinitionOnBothSides) {
  on_every_backend([](Case& t) {
    for (const auto& [kernel, padding] : {std::pair{1, 0}, {3, 1}, {3, 0}, {2, 2}}) {
      const DType type = t.random.pick({kF16, kF32});
      SubpelConv2x layer = SubpelConv2x::make(t.context, type, 5, 3, kernel, padding);
      randomise(t, type, layer.convolution);
      const Tensor x = t.uniform(type, {2, 5, 4, 9}, -1, 1);
      const PlainImage expected = plain_subpel_conv(plain(t, x), plain(t, layer.convolution), padding);
      const float tolerance = type == kF16 ? 1e-3F : 1e-5F;
      EXPECT_TRUE(are_close(t.read(layer.forward(t.context, x)), expected.values, tolerance));
      const Tensor extra = t.uniform(type, {2, 2, expected.shape[2], expected.shape[3]}, -1, 1);
      for (const bool in_front : {true, false})
        EXPECT_TRUE(are_close(t.read(layer.forward(t.context, x, {extra, in_front})),
                              joined(expected, plain(t, extra), in_front).values, tolerance));
    }
  });
}

TEST(Images, RefuseBadArguments) {
  on_every_backend([](Case& t) {
    Context& context = t.context;
    const Tensor x = context.zeros(kF16, {1, 4, 2, 2});
    const Tensor bias = context.zeros(kF16, {4});
    EXPECT_REFUSED(replicate_pad(context, x, -1, 0), "negative");
    EXPECT_REFUSED(replicate_pad(context, bias, 1, 1), "not rank 4");
    EXPECT_REFUSED(bias_pixel_shuffle_8(context, x, bias), "a multiple of 64 channels");
    EXPECT_REFUSED(bias_quant(context, x, bias, bias), "the step has shape (4), not (1, 4, 1, 1)");
    EXPECT_REFUSED(DepthConv::make(context, kF16, 3, 4).forward(context, x), "the kernel has shape");
    EXPECT_REFUSED(DepthConv::make(context, kF32, 4, 4).forward(context, x), "the kernel is fp32");
    EXPECT_REFUSED(SubpelConv2x::make(context, kF16, 4, 1, 3).forward(context, x),
                   "larger than the padded input");
    EXPECT_REFUSED(SubpelConv2x::make(context, kF16, 4, 1, 1).forward(context, x, {x}),
                   "the extra tensor has shape");
  });
}

}  // namespace
}  // namespace nvc::test
