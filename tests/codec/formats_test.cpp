// Pixel formats beyond 4:2:0, and alpha.
#include "codec/decoder/layer_converter.h"
#include "codec/decoder/recovering_decoder.h"
#include "codec/syntax/packet_syntax.h"
#include "tests/support/expect_error.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

using enum ChromaFormat;

// The root mean square, in 8-bit values.
double plane_error(const Clip& clip, const std::vector<ShownFrame>& pictures, int plane) {
  const FrameLayout& layout = clip.format.layout;
  const int count = layout.plane_width(plane) * layout.plane_height(plane);
  double sum = 0;
  for (std::size_t index = 0; index < clip.frames.size(); ++index) {
    for (int at = 0; at < count; ++at) {
      sum += std::pow(sample_of(layout, clip.frames[index].data(), plane, at, 0) -
                          sample_of(layout, pictures.at(index).samples.data(), plane, at, 0),
                      2);
    }
  }
  return std::sqrt(sum / count / static_cast<double>(clip.frames.size())) * 255 / layout.max_value();
}

TEST(Formats, LayersGiveTheFrameBackOnEveryBackEnd) {
  Random random(0);
  for (const FrameLayout layout : {FrameLayout{1, 1, 8, kRgb},
                                   {35, 19, 12, kGrey},
                                   {33, 17, 12, k420},
                                   {35, 18, 10, k422},
                                   {16, 32, 12, k444},
                                   {19, 21, 10, kRgb},
                                   {530, 9, 8, k444}}) {
    // The full range, but no chroma detail is lost to clipping.
    const Frame frame = draw_clip(layout, 1, [&](int, int, int, int) {
                          return random.between(0, layout.max_value());
                        }).frames[0];
    Bytes first;
    for (const auto& device : all_devices()) {
      const auto queue = device->make_queue();
      LayerConverter converter(*device, layout, *queue);
      const Layers layers = converter.split(frame);
      const Frame joined = converter.join(layers);
      queue->wait();
      const Bytes samples(joined.data(), joined.data() + layout.bytes());
      if (first.empty()) first = samples;
      EXPECT_TRUE(samples == first) << device->name();
    }
    for (int plane = 0; plane < layout.planes(); ++plane)
      EXPECT_LT(plane_error({{layout}, {frame}}, {{first, 0}}, plane), 0.1) << layout.width << ", " << plane;
  }
}

TEST(Formats, EachIsCodedAlikeOnEveryBackEnd) {
  Random random(1);
  for (const FrameLayout layout : {FrameLayout{20, 17, 8, kGrey, true},
                                   {18, 16, 12, k420},
                                   {35, 16, 10, k422},
                                   {16, 19, 8, k444, true},
                                   {17, 9, 12, kRgb}}) {
    SCOPED_TRACE(layout.width);
    const Clip clip = make_scene(random, layout, 3, 1);
    const Encoding expected = encode(one_thread_engine(), clip, {.quality = 85});
    for (int plane = 0; plane < layout.planes(); ++plane)
      EXPECT_LT(plane_error(clip, expected.pictures, plane), 4);
    EXPECT_TRUE(encode(fastest_engine(), clip, {.quality = 85}).stream() == expected.stream());
    for (const Engine& engine : all_engines())
      EXPECT_TRUE(decode(engine, clip.format, expected.packets) == expected.pictures);
    EXPECT_EQ(stated_layout(expected.packets[0], {layout.width, layout.height}), layout);
  }
}

TEST(Formats, ChromaKeepsDetailThat420Loses) {
  for (const ChromaFormat chroma : {k422, k444}) {
    Random random(2);
    const Clip clip = draw_clip({32, 32, 8, chroma}, 1, [&](int, int plane, int, int y) {
      return 128 + (plane > 0 ? y % 2 * 40 - 20 : 0) + random.between(-2, 2);
    });
    const Encoding encoding = encode(one_thread_engine(), clip, {.quality = 70});
    EXPECT_FALSE(parse_packet(encoding.packets[0]).details[1].symbols.payload.empty());
    for (const int plane : {1, 2}) EXPECT_LT(plane_error(clip, encoding.pictures, plane), 4);
  }
}

TEST(Formats, TheNetworksRunAtMostTwiceOverNoisy444) {
  Random random(3);
  const Clip clip = make_scene(random, {192, 96, 8, k444}, 2, 20);
  const Encoding encoding =
      encode(one_thread_engine(), clip, {.quality = 90, .low_delay = true, .preset = Preset::kFast});
  const auto inspect = make_packet_inspector(clip.format);
  EXPECT_EQ(inspect(encoding.packets[0]).network_share, 3);
  EXPECT_LT(inspect(encoding.packets[1]).network_share, 1.8);
}

// How many opaque or clear samples have another value.
int lost_alpha(const Clip& clip, const std::vector<ShownFrame>& pictures) {
  const FrameLayout& layout = clip.format.layout;
  int wrong = 0;
  for (std::size_t index = 0; index < clip.frames.size(); ++index) {
    for (int at = 0; at < layout.width * layout.height; ++at) {
      const int alpha = sample_of(layout, clip.frames[index].data(), 3, at, 0);
      if (alpha % layout.max_value() == 0 &&
          alpha != sample_of(layout, pictures.at(index).samples.data(), 3, at, 0))
        ++wrong;
    }
  }
  return wrong;
}

TEST(Formats, OpaqueAndClearAlphaIsExactAtAnyQuality) {
  Random random(4);
  for (const int quality : {0, 50}) {
    const Clip clip = make_scene(random, {40, 24, quality == 0 ? 8 : 10, k420, true}, 5);
    const auto pictures = decode(one_thread_engine(), clip.format,
                                 encode(one_thread_engine(), clip, {.quality = quality}).packets);
    EXPECT_EQ(lost_alpha(clip, pictures), 0);
    EXPECT_LT(plane_error(clip, pictures, 3), quality == 0 ? 20 : 3);
  }
}

TEST(Formats, SoftAlphaGoesThroughTheNetworks) {
  Random random(7);
  const Clip soft = make_scene(random, {96, 32, 8, kGrey}, 3, 1);
  const FrameLayout layout{96, 32, 8, kGrey, true};
  const Clip clip = draw_clip(layout, 3, [&](int frame, int plane, int x, int y) {
    return plane == 1 && x < 20
               ? 255
               : clamped(sample_of(soft.format.layout, soft.frames[frame].data(), 0, x, y), 1, 254);
  });
  const Encoding encoding = encode(fastest_engine(), clip);
  EXPECT_TRUE(parse_packet(encoding.packets.back()).soft_alpha);
  EXPECT_LT(plane_error(clip, encoding.pictures, 1), 6);
  EXPECT_EQ(sample_of(layout, encoding.pictures[1].samples.data(), 1, 19, 5), 255);
  EXPECT_TRUE(decode(one_thread_engine(), clip.format, encoding.packets) == encoding.pictures);
}

TEST(Formats, ABufferHoldsWithAlphaAndDetails) {
  Random random(5);
  const Clip clip = make_scene(random, {32, 32, 8, k444, true}, 4, 30);
  const auto within = [&](int bytes) {
    return encode(
        one_thread_engine(), clip,
        {.quality = 90, .low_delay = true, .max_bitrate = 25 * 8 * bytes, .buffer_bits = 8 * bytes});
  };
  for (const int bytes : {100, 600}) {
    const Encoding encoding = within(bytes);
    for (const Packet& packet : encoding.packets) EXPECT_LE(packet.bytes.size(), bytes);
    EXPECT_TRUE(decode(one_thread_engine(), clip.format, encoding.packets) == encoding.pictures);
    EXPECT_EQ(lost_alpha(clip, encoding.pictures), 0);
  }
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "to keep its alpha", [&] { within(30); }));
  EXPECT_EQ(lost_alpha(clip, encode(one_thread_engine(), clip, {.bitrate = 100}).pictures), 0);
}

TEST(Formats, ALostKeyframeIsConcealedAsOpaqueBlack) {
  const VideoFormat format{.layout = {2, 1, 10, kRgb, true}};
  std::vector<ShownFrame> pictures;
  RecoveringDecoder decoder(
      one_thread_engine(), format, [&](const Frame& frame, std::int64_t) { append_to(pictures)(frame); },
      [](const Loss&) {}, {.conceal = true});
  decoder.finish(1);
  EXPECT_EQ(pictures.at(0).samples, (Bytes{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 3, 255, 3}));
}

TEST(Formats, PacketsOfAnotherFormatAreDamage) {
  Random random(6);
  const Encoding encoding = encode(one_thread_engine(), make_scene(random, {16, 16, 8, k444}, 1));
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "pixel format", [&] {
    decode(one_thread_engine(), {.layout = {16, 16}}, encoding.packets);
  }));
}

}  // namespace
}  // namespace nvc::test
