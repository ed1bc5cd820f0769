// Soft footage, which is coded at half size.
#include "codec/decoder/recovering_decoder.h"
#include "codec/syntax/packet_syntax.h"
#include "tests/support/expect_error.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

using enum ChromaFormat;

const EncoderOptions kAtAnySize{.quality = 40, .least_pixels_to_halve = 0};

// For each frame in output order: H if it is halved and otherwise W, in lower case unless it is a keyframe.
std::string sizes_of(const Clip& clip, const Encoding& encoding) {
  const auto inspect = make_packet_inspector(clip.format);
  std::string sizes(clip.frames.size(), ' ');
  for (const Packet& packet : encoding.packets) {
    const FrameInfo frame = inspect(packet);
    sizes.at(frame.index) = (packet.keyframe ? "WH" : "wh")[frame.halved ? 1 : 0];
  }
  return sizes;
}

TEST(HalfSize, SoftFootageTakesFewerBytesAndLessWork) {
  const Clip clip = make_soft_clip({256, 192}, 9);
  EncoderOptions options = kAtAnySize;
  const Encoding halved = encode(fastest_engine(), clip, options);
  options.full_size = true;
  const Encoding whole = encode(fastest_engine(), clip, options);
  EXPECT_EQ(sizes_of(clip, halved), "Hhhhhhhhh");
  EXPECT_EQ(sizes_of(clip, whole), "Wwwwwwwww");
  EXPECT_LT(halved.stream().size(), whole.stream().size());
  EXPECT_NEAR(psnr_of(clip, halved.pictures, 0), psnr_of(clip, whole.pictures, 0), 2);
  EXPECT_EQ(make_packet_inspector(clip.format)(halved.packets[0]).network_share, 0.25);
}

TEST(HalfSize, IsCodedAlikeOnEveryBackEnd) {
  for (const FrameLayout layout : {FrameLayout{67, 35}, {33, 18, 12, kGrey}}) {
    const Clip clip = make_soft_clip(layout, 4, 3, 4);
    const EncoderOptions options{.quality = 40, .keyint = 3, .least_pixels_to_halve = 0};
    const Encoding first = encode(fastest_engine(), clip, options);
    EXPECT_EQ(sizes_of(clip, first), "HhhW");
    for (const Engine& engine : all_engines()) {
      EXPECT_EQ(encode(engine, clip, options).stream(), first.stream()) << engine.device().name();
      EXPECT_EQ(decode(engine, clip.format, first.packets), first.pictures) << engine.device().name();
    }
  }
}

TEST(HalfSize, ASmallCaptionEndsItUntilTheNextKeyframe) {
  const Clip clip = make_soft_clip({128, 96}, 80, 35, 37);
  for (const Preset preset : {Preset::kFast, Preset::kMedium}) {
    EncoderOptions options = kAtAnySize;
    options.keyint = 40;
    options.preset = preset;
    const Encoding encoding = encode(fastest_engine(), clip, options);
    EXPECT_EQ(sizes_of(clip, encoding), 'H' + std::string(34, 'h') + 'W' + std::string(39, 'w') + "Hhhhh");
    EXPECT_EQ(decode(fastest_engine(), clip.format, encoding.packets), encoding.pictures);

    // A resumed encode starts afresh at a keyframe.
    const Clip rest{clip.format, {clip.frames.begin() + 35, clip.frames.end()}};
    EXPECT_TRUE(std::ranges::equal(encode(fastest_engine(), rest, options).pictures,
                                   std::span(encoding.pictures).subspan(35)));
  }
}

TEST(HalfSize, ACaptionThatComesSoonCostsNoKeyframe) {
  const Clip clip = make_soft_clip({128, 96}, 6, 3, 5);
  EXPECT_EQ(sizes_of(clip, encode(fastest_engine(), clip, kAtAnySize)), "Wwwwww");
}

TEST(HalfSize, OtherFootageKeepsItsSize) {
  const auto sizes = [](const FrameLayout& layout, const EncoderOptions& options) {
    const Clip clip = make_soft_clip(layout, 2);
    return sizes_of(clip, encode(fastest_engine(), clip, options));
  };
  EXPECT_EQ(sizes({64, 32}, {.quality = 40, .least_pixels_to_halve = 2048}), "Hh");
  EXPECT_EQ(sizes({64, 32}, {.quality = 40, .least_pixels_to_halve = 2049}), "Ww");
  EXPECT_EQ(sizes({64, 32}, {.quality = 100, .least_pixels_to_halve = 0}), "Ww");
  EXPECT_EQ(sizes({64, 32}, {.quality = 40, .low_delay = true, .least_pixels_to_halve = 0}), "Ww");
  EXPECT_EQ(sizes({64, 32}, {.quality = 40, .lossless = true, .least_pixels_to_halve = 0}), "Ww");
  EXPECT_EQ(sizes({64, 32, 8, k444}, kAtAnySize), "Ww");
  EXPECT_EQ(sizes({64, 32, 8, k420, true}, kAtAnySize), "Ww");
}

TEST(HalfSize, OneAndTwoPassesKeepToABitrate) {
  const Clip clip = make_soft_clip({128, 96}, 125, 70, 90);
  EncoderOptions options{.bitrate = 12'000, .record_first_pass = true, .least_pixels_to_halve = 0};
  for (int pass = 0; pass < 2; ++pass) {
    Encoding encoding;
    Encoder encoder(fastest_engine(), clip.format, options,
                    [&](const Packet& packet) { encoding.packets.push_back(packet); });
    for (const Frame& frame : clip.frames) encoder.send(frame);
    encoder.finish();
    options.first_pass = encoder.first_pass();
    const std::string sizes = sizes_of(clip, encoding);
    EXPECT_EQ(sizes.front(), 'H');
    EXPECT_EQ(std::toupper(sizes[70]), 'W');
    // A container frames each packet with three bytes.
    EXPECT_NEAR(encoding.stream().size() + 3 * sizes.size(), 7500, 750) << pass;
  }
}

TEST(HalfSize, AKeyframeThatIsLostOrStatesTheWrongSizeCostsOnlyItsOwnFrames) {
  const Clip clip = make_soft_clip({67, 35}, 9, 3, 6);
  const Encoding encoding =
      encode(fastest_engine(), clip, {.quality = 40, .keyint = 3, .least_pixels_to_halve = 0});
  ASSERT_EQ(sizes_of(clip, encoding), "HhhWwwHhh");
  for (int trial = 0; trial < 6; ++trial) {
    const int keyframe = trial / 2 * 3;
    std::vector<Packet> packets = encoding.packets;
    CodedFrame coded = parse_packet(packets[keyframe]);
    coded.header.halves = !coded.header.halves;
    packets[keyframe] = write_packet(coded);

    std::vector<ShownFrame> pictures;
    RecoveringDecoder decoder(
        fastest_engine(), clip.format, [&](const Frame& frame, std::int64_t) { append_to(pictures)(frame); },
        [](const Loss&) {});
    for (int number = 0; number < 9; ++number) {
      if (number != keyframe || trial % 2 == 0) decoder.send(packets[number], number);
    }
    decoder.finish(9);
    std::vector<ShownFrame> expected = encoding.pictures;
    expected.erase(expected.begin() + keyframe, expected.begin() + keyframe + 3);
    EXPECT_TRUE(pictures == expected) << trial;
  }
}

TEST(HalfSize, ADecoderRefusesItWhereItCannotBe) {
  const auto decode_halving = [](const FrameLayout& layout, const EncoderOptions& options, int index) {
    const Clip clip = make_soft_clip(layout, 2);
    std::vector<Packet> packets = encode(fastest_engine(), clip, options).packets;
    CodedFrame frame = parse_packet(packets[index]);
    frame.header.halves = true;
    packets[index] = write_packet(frame);
    decode(fastest_engine(), clip.format, packets);
  };
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "half size", [&] {
    decode_halving({32, 32, 8, k444}, {}, 0);
  }));
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "half size", [&] {
    decode_halving({32, 32}, {.lossless = true}, 0);
  }));
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "its kind cannot use", [&] {
    decode_halving({32, 32}, {}, 1);
  }));
}

}  // namespace
}  // namespace nvc::test
