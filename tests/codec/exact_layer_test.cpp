// Exact layers: lossless streams, and the tools for screens.
#include "codec/syntax/exact/exact_layer.h"
#include "codec/common/damage.h"
#include "codec/decoder/recovering_decoder.h"
#include "codec/encoder/exact/mode_choice.h"
#include "codec/encoder/exact/motion_hints.h"
#include "codec/encoder/exact/screen_probe.h"
#include "codec/syntax/packet_syntax.h"
#include "tests/support/expect_error.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

using enum ChromaFormat;

// Checks that it decodes to what the encoder shows.
Encoding round_trip(const Clip& clip, const EncoderOptions& options) {
  Encoding encoding = encode(one_thread_engine(), clip, options);
  EXPECT_TRUE(decode(fastest_engine(), clip.format, encoding.packets) == encoding.pictures);
  return encoding;
}

// A page of dots that repeat nowhere.
class Page {
 public:
  explicit Page(int seed) : dots_(Random(seed).integers<int>(std::size_t{kSide} * kSide, 0, 3)) {}
  [[nodiscard]] int at(int x, int y) const {
    return x % 12 < 6 && dots_[y % kSide * kSide + x % kSide] == 0 ? 30 : 220;
  }

 private:
  static constexpr int kSide = 256;
  std::vector<int> dots_;
};

std::vector<FrameInfo> inspect_all(const Clip& clip, const Encoding& encoding) {
  std::vector<FrameInfo> frames(encoding.packets.size());
  const auto inspect = make_packet_inspector(clip.format);
  for (const Packet& packet : encoding.packets) {
    const FrameInfo frame = inspect(packet);
    frames.at(frame.index) = frame;
  }
  return frames;
}

TEST(Lossless, GivesBackEveryFormat) {
  Random random(0);
  for (const FrameLayout layout : {FrameLayout{1, 1},
                                   {33, 19},
                                   {35, 17, 10, k422},
                                   {18, 33, 12, k444, true},
                                   {21, 20, 16, kGrey},
                                   {17, 18, 16, kRgb, true},
                                   {40, 9, 8, kGrey, true},
                                   {19, 19, 12, k420, true}}) {
    SCOPED_TRACE(layout.width);
    const Clip extremes = draw_clip(layout, 2, [&](int, int, int, int) {
      return random.pick({0, layout.max_value()});
    });
    for (const Clip& clip :
         {make_scene(random, layout, 4, 2), make_scene(random, layout, 2, layout.max_value()), extremes}) {
      const Encoding encoding = round_trip(clip, {.low_delay = layout.alpha, .lossless = true});
      EXPECT_TRUE(is_lossless(clip, encoding.pictures));
      EXPECT_TRUE(encode(fastest_engine(), clip, {.low_delay = layout.alpha, .lossless = true}).stream() ==
                  encoding.stream());
    }
  }
}

TEST(Lossless, ClampsSamplesBeyondTheBitDepth) {
  const auto filled = [](int value) {
    return draw_clip({4, 4, 10}, 1, [&](int, int, int, int) { return value; });
  };
  EXPECT_TRUE(is_lossless(filled(1023), round_trip(filled(40000), {.lossless = true}).pictures));
}

TEST(Lossless, ComesNearTheEntropyOfTheNoise) {
  Random random(1);
  const Clip clip = make_scene(random, {96, 64, 8, kGrey}, 5, 3);
  // Seven equally likely values take 2.8 bits.
  EXPECT_LT(8.0 * round_trip(clip, {.lossless = true}).packets.back().bytes.size() / (96 * 64), 3.6);
}

TEST(Lossless, RefusesWhatItCannotHold) {
  const auto refuses = [](const char* words, int depth, const EncoderOptions& options) {
    return fails_with(ErrorKind::kUsage, words, [&] {
      encode(one_thread_engine(), {{.layout = {8, 8, depth, kGrey}}}, options);
    });
  };
  EXPECT_TRUE(refuses("cannot keep to a bitrate", 8, {.bitrate = 1000, .lossless = true}));
  EXPECT_TRUE(refuses("only a lossless stream", 16, {}));
}

TEST(ExactLayer, SlicesAreIndependentAndAnyBytesAreSafe) {
  Random random(2);
  const FrameLayout layout{37, 70, 10};
  const Clip clip = make_scene(random, layout, 2, 9);
  const HostPlanes reference = planes_of(clip.frames[0], kColour);
  const auto code = [&](const std::function<void(const ExactPictures&, ExactState&)>& coder) {
    const Frame own = Frame::allocate(layout);
    ExactState state;
    coder({{reference, reference, reference, planes_of(own, kColour)}}, state);
    return Bytes(own.data(), own.data() + layout.bytes());
  };
  const ParallelLoop forwards = [](int count, const auto& body) {
    for (int index = 0; index < count; ++index) body(index);
  };
  const ParallelLoop backwards = [](int count, const auto& body) {
    while (count-- > 0) body(count);
  };
  for (int trial = 0; trial < 12; ++trial) {
    ExactMap map(layout.width, layout.height);
    map.slices = random.between(1, map.rows);
    for (ExactBlock& block : map.blocks) {
      block.mode =
          random.pick({ExactMode::kCopy, ExactMode::kPalette, ExactMode::kLinear, ExactMode::kOverlay});
      const int last_source = block.is_coded() ? 3 : block.mode == ExactMode::kCopy ? 2 : 1;
      const auto component = [&] {
        return static_cast<std::int16_t>(random.pick({0, 3, -9, 32767, -32767}));
      };
      if (block.has_vector())
        block.vector = {static_cast<ExactSource>(random.between(0, last_source)), component(), component()};
    }
    Bytes bytes;
    const Bytes encoded = code([&](const ExactPictures& pictures, ExactState& state) {
      bytes = encode_exact_layer(map, exactly(planes_of(clip.frames[1], kColour)), pictures, state, forwards);
    });
    const auto decoder = [&](const ExactPictures& pictures, ExactState& state) {
      decode_exact_layer(bytes, false, pictures, state, backwards);
    };
    EXPECT_TRUE(code(decoder) == encoded);
    bytes[random.between(0, static_cast<int>(bytes.size()) / 2)] ^= 0x55;
    Bytes damaged;
    EXPECT_TRUE(damage_in([&] { damaged = code(decoder); }) || damaged != encoded);
  }
}

TEST(Screens, RepeatedLettersAreCodedOnce) {
  const auto bytes = [](int height) {
    Random random(2);
    const Clip clip = make_screen(random, {128, height}, 1);
    const Encoding encoding = round_trip(clip, {});
    EXPECT_TRUE(is_lossless(clip, encoding.pictures));
    return encoding.stream().size();
  };
  EXPECT_LT(bytes(136), 2 * bytes(34));
}

TEST(Screens, IntraBlockCopyServesEveryKindOfFrame) {
  const Page page(1);
  const auto sizes = [&](int period) {
    const Clip clip = draw_clip({96, 96, 8, kGrey}, 3, [&](int frame, int, int x, int y) {
      return page.at(x, y % period + 80 * frame + 3);
    });
    return inspect_all(clip, round_trip(clip, {.lossless = true}));
  };
  const auto once = sizes(19);
  const auto whole = sizes(80);
  for (int index = 0; index < 3; ++index) EXPECT_LT(2 * once[index].bytes, whole[index].bytes);
}

TEST(Screens, ScrollingCostsOnlyWhatIsNew) {
  const Page page(2);
  const Clip clip = draw_clip({128, 128, 8, kRgb}, 3,
                              [&](int frame, int, int x, int y) { return page.at(x, y + 13 * frame); });
  const auto frames = inspect_all(clip, round_trip(clip, {.low_delay = true}));
  EXPECT_LT(6 * frames[2].bytes, frames[0].bytes);
  EXPECT_EQ(frames[2].network_share, 0);
}

TEST(Screens, APointerTakesAFewBytesAndNoNetworkEvenOverAPhoto) {
  Random random(3);
  const Page page(3);
  const Clip photo = make_scene(random, {256, 128}, 1, 2);
  for (const bool is_drawn : {true, false}) {
    const Clip clip = draw_clip({256, 128}, 9, [&](int frame, int plane, int x, int y) {
      const int across = x - 20 - 23 * frame;
      const int down = y - 9 * frame;
      if (plane > 0) return 128;
      if (across >= 0 && across <= down && down < 14)
        return across == 0 || across == down || down == 13 ? 255 : 0;
      return is_drawn ? page.at(x, y) : sample_of(photo.format.layout, photo.frames[0].data(), 0, x, y);
    });
    const FrameInfo last =
        inspect_all(clip, round_trip(clip, {.low_delay = true, .preset = Preset::kFast})).back();
    EXPECT_LT(last.bytes, 37);
    EXPECT_TRUE(last.exact);
  }
}

TEST(Screens, ASoftPointerIsLaidOverAPhoto) {
  Random random(7);
  const Clip clip = make_pointer_over_photo(random, {320, 192}, 17);
  for (const bool low_delay : {false, true}) {
    const Encoding encoding = round_trip(clip, {.low_delay = low_delay});
    std::size_t bytes = 0;
    for (int index = 9; index < 17; ++index) bytes += encoding.packets[index].bytes.size();
    EXPECT_LT(bytes, 8 * 27);
    // Inside the arrow of frame 13.
    const std::uint8_t* const shown = encoding.pictures[13].samples.data();
    EXPECT_NEAR(sample_of(clip.format.layout, shown, 0, 183, 56), 235, 20);
    EXPECT_NEAR(sample_of(clip.format.layout, shown, 1, 91, 28), 128, 8);
    // Its dark tip, where luma alone cannot tell the arrow from a shadow.
    EXPECT_NEAR(sample_of(clip.format.layout, shown, 1, 90, 26), 128, 8);
  }
}

TEST(Screens, WhatChangesBesideAPointerIsKept) {
  const Page page(10);
  for (const int changed_plane : {0, 2}) {
    const Clip clip = draw_clip({128, 96}, 5, [&](int frame, int plane, int x, int y) {
      const int shift = plane > 0 ? 1 : 0;
      if (plane == changed_plane && frame == 4 && x / 4 == 2 && y / 4 == 2) return 60;
      return under_pointer(plane > 0 ? 128
                           : y > 64  ? page.at(x, y)
                                     : 220,
                           plane, (x << shift) - 30 - 18 * frame, (y << shift) - 20);
    });
    const Encoding encoding = round_trip(clip, {.quality = 60, .low_delay = true});
    EXPECT_NEAR(sample_of(clip.format.layout, encoding.pictures[4].samples.data(), changed_plane, 9, 9), 60,
                8);
  }
}

TEST(Screens, WhatOnlyLooksDrawnGoesToTheNetworks) {
  Random random(8);
  const Page page(11);
  const Clip photo = make_scene(random, {128, 256, 8, kGrey}, 1);
  // Each sample of the photo is like its neighbour.
  const Clip clip = draw_clip({256, 256, 8, kGrey}, 1, [&](int, int, int x, int y) {
    return x < 128 ? sample_of(photo.format.layout, photo.frames[0].data(), 0, x / 2, y / 2)
                   : page.at(x, y % 16);
  });
  const FrameInfo frame = inspect_all(clip, round_trip(clip, {.quality = 20}))[0];
  EXPECT_GT(frame.network_share, 0.25);
  EXPECT_LE(frame.network_share, 0.5);
}

TEST(Screens, TextThatRingsIsNotTakenOnTrust) {
  Random random(10);
  const Page page(13);
  for (const int ripple : {0, 1}) {
    const Clip clip = draw_clip({192, 48, 8, kGrey}, 1, [&](int, int, int x, int y) {
      return x < 96 ? page.at(x, y) + random.between(-ripple, ripple) : 220;
    });
    const ScreenTraits traits = ScreenProbe(*all_devices().front(), clip.format.layout).probe(clip.frames[0]);
    EXPECT_TRUE(traits.is_screen());
    EXPECT_EQ(traits.rings, ripple > 0);
    EXPECT_EQ(traits.is_drawn, ripple == 0);
  }
}

TEST(Screens, AScrollThatRepeatsOnlyRoughlyIsCopied) {
  Random random(9);
  const Page page(12);
  const Clip clip = draw_clip({128, 128, 8, kGrey}, 2, [&](int frame, int, int x, int y) {
    const int value = page.at(x, y + 16 * frame);
    return value + (x >= 32 ? random.between(-3, 3) : 0);
  });
  const HostPlanes before = planes_of(clip.frames[0], kColour);
  const ExactSources sources{{before, before, {}, planes_of(clip.frames[1], kColour)}, {before, before}, 20};
  const ExactMap map = choose_exact_modes(sources, ExactMode::kNetwork, true);
  EXPECT_EQ(std::ranges::count(map.blocks, ExactBlock{ExactMode::kCopy, {ExactSource::kL0, 0, 16}}), 7 * 8);
}

TEST(Screens, MovesBecomeHintsForTheMotionSearch) {
  ExactMap map(32, 16);
  map.blocks = {{ExactMode::kCopy, {ExactSource::kOwn, 0, -16}},
                {ExactMode::kNetwork, {ExactSource::kL1, 3, -200}}};
  std::vector<MotionCell> hints(1 + 1 + 2 + 8);
  add_motion_hints(map, hints);
  const MotionCell moved = make_cell(MotionMode::kL1, 0, 0, 12, -800);
  const MotionCell none;
  EXPECT_TRUE(hints ==
              std::vector({moved, moved, none, moved, none, none, moved, moved, none, none, moved, moved}));
}

TEST(Screens, AnOddCopyInterpolatesSubsampledColour) {
  const Clip ramp = draw_clip({16, 16}, 1, [](int, int, int x, int y) { return 10 * x + 20 * y; });
  int value = 0;
  read_copy(planes_of(ramp.frames[0], kColour)[1], {ExactSource::kL0, 1, -3}, 3, 4, 1, &value);
  EXPECT_EQ(value, 35 + 50);
}

TEST(Screens, APageWithAPhotoIsNoLargerThanItsLosslessStream) {
  Random random(10);
  const Page page(13);
  const Clip photo = make_scene(random, {128, 128, 8, kGrey}, 1, 12);
  // Its planes are alike, which suits the linear model.
  const Clip clip = draw_clip({256, 128, 8, k444}, 1, [&](int, int, int x, int y) {
    return x < 128 ? sample_of(photo.format.layout, photo.frames[0].data(), 0, x, y) : page.at(x, y % 16);
  });
  const std::size_t lossless = round_trip(clip, {.lossless = true}).stream().size();
  for (const int quality : {80, 90, 100})
    EXPECT_LE(round_trip(clip, {.quality = quality}).stream().size(), lossless);
}

TEST(Screens, AVideoInAWindowGoesToTheNetworks) {
  Random random(4);
  const Page page(4);
  const Clip video = make_scene(random, {160, 96, 8, k444}, 3, 2);
  const FrameLayout& layout = video.format.layout;
  const Clip clip = draw_clip(layout, 3, [&](int frame, int plane, int x, int y) {
    return x < 64 && y < 64 ? sample_of(layout, video.frames[frame].data(), plane, x, y) : page.at(x, y);
  });
  const Encoding encoding = round_trip(clip, {});
  for (const FrameInfo& frame : inspect_all(clip, encoding))
    EXPECT_TRUE(!frame.exact && frame.network_share < 1);
  for (int x = 64; x < 160; ++x)
    EXPECT_EQ(sample_of(layout, encoding.pictures[1].samples.data(), 2, x, 70), page.at(x, 70));
  EXPECT_TRUE(encode(fastest_engine(), clip).stream() == encoding.stream());
}

TEST(Screens, TheNoiseOfASmoothVideoIsNotDrawn) {
  Random random(6);
  const Page page(6);
  const Clip clip = draw_clip({128, 96, 8, kGrey}, 4, [&](int, int, int x, int y) {
    return x >= 8 && x < 56 && y >= 8 && y < 56 ? 100 + x / 8 + (random.one_in(5) ? 2 : 0) : page.at(x, y);
  });
  const auto frames = inspect_all(clip, round_trip(clip, {.quality = 60, .low_delay = true}));
  EXPECT_LT(frames.back().bytes, 60);
}

TEST(Screens, AWindowThatComesBackIsALongTermReference) {
  const std::array pages = {Page(5), Page(6), Page(7), Page(6)};
  const Clip clip = draw_clip({64, 48, 8, kGrey}, 40,
                              [&](int frame, int, int x, int y) { return pages.at(frame / 10).at(x, y); });
  const Encoding encoding = round_trip(clip, {.low_delay = true});
  const auto frames = inspect_all(clip, encoding);
  EXPECT_EQ(frames[30].long_term, 12);
  EXPECT_LT(10 * frames[30].bytes, frames[10].bytes);

  CodedFrame astray = parse_packet(encoding.packets[30]);
  --astray.header.long_term;
  std::vector<Packet> packets = encoding.packets;
  packets[30] = write_packet(astray);
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "frame 30 cannot be decoded",
                         [&] { decode(one_thread_engine(), clip.format, packets); }));
}

TEST(Screens, ABitrateHoldsNoBurstBack) {
  const Page page(8);
  Clip clip = draw_clip({64, 48, 8, kGrey}, 40,
                        [&](int frame, int, int x, int y) { return page.at(x, y + frame / 10 * 48); });
  clip.format.frame_rate = {4, 1};
  clip.format.time_base = {1, 4};
  for (const bool low_delay : {false, true}) {
    const Encoding steady = round_trip(clip, {.quality = 25, .low_delay = low_delay});
    ASSERT_TRUE(is_lossless(clip, steady.pictures));
    const auto bitrate = static_cast<std::int64_t>(8 * steady.stream().size() / 10);
    const Encoding rated = round_trip(clip, {.low_delay = low_delay, .bitrate = bitrate});
    EXPECT_TRUE(is_lossless(clip, rated.pictures));
    EXPECT_LT(rated.stream().size(), steady.stream().size() * 11 / 10);
  }
}

TEST(Screens, AnOddScrollCopiesColourThatIsSubsampled) {
  const Page page(9);
  const auto bytes = [&](int rows) {
    const Clip clip = draw_clip({96, 96}, 2, [&](int frame, int plane, int x, int y) {
      return plane == 0 ? page.at(x, y + rows * frame)
                        : 90 + (page.at(x, y + rows * frame / 2) > 99 ? 1 : 0) + (2 * y + rows * frame) / 3;
    });
    return round_trip(clip, {.low_delay = true}).packets[1].bytes.size();
  };
  EXPECT_LE(bytes(1), bytes(2) + 8);
}

TEST(Screens, ADrawnClipIsNoLargerThanItsLosslessStream) {
  for (const bool is_ramp : {false, true}) {
    const Clip clip = draw_clip({64, 48, 8, kGrey}, 5, [&](int frame, int, int x, int y) {
      return is_ramp ? 2 * x + 3 * frame : ((x + frame) / 2 + y / 2) % 2 * 200;
    });
    const std::size_t lossless = round_trip(clip, {.lossless = true}).stream().size();
    for (const int quality : {50, 100})
      EXPECT_LE(round_trip(clip, {.quality = quality}).stream().size(), lossless);
  }
}

TEST(Screens, AnEncodeThatStartsAtAKeyframeGivesTheSamePackets) {
  Random random(5);
  Clip clip = make_scene(random, {32, 16}, 1, 3);
  clip.frames.resize(10, clip.frames[0]);
  const Encoding whole = round_trip(clip, {.keyint = 5, .is_segment = true});
  for (int index = 0; index < 5; ++index) {
    CodedFrame frame = parse_packet(whole.packets[5 + index]);
    frame.header.order -= 5;
    EXPECT_EQ(write_packet(frame).bytes, whole.packets[index].bytes);
  }
}

}  // namespace
}  // namespace nvc::test
