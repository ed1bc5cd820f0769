// Frames whose network sees only the blocks that are not skipped.
#include "codec/decoder/active_blocks.h"

#include "codec/syntax/packet_syntax.h"
#include "tests/support/expect_error.h"
#include "tests/support/screen.h"

namespace nvc::test {
namespace {

// Neither side is a whole number of blocks.
constexpr FrameLayout kPackedLayout{144, 112};
constexpr int kSpot = 16;
constexpr EncoderOptions kOptions{.quality = 60, .preset = Preset::kFast};

// Three equal frames, but for bright spots at these luma offsets in the middle one.
Clip make_flashing_clip(const std::vector<int>& spots) {
  Random random(1);
  Clip clip = make_clip(random, kPackedLayout, 3);
  for (int index = 1; index < 3; ++index)
    std::memcpy(clip.frames[index].data(), clip.frames[0].data(), kPackedLayout.bytes());
  // Exact repeats, or flat spots, would go to the tools for screens.
  for (int at = 0; at < kPackedLayout.width * kPackedLayout.height; at += 16) clip.frames[1].data()[at] ^= 1;
  for (const int spot : spots) {
    for (int at = 0; at < kSpot * kSpot; ++at)
      clip.frames[1].data()[spot + at / kSpot * kPackedLayout.width + at % kSpot] = 250 + at % 2;
  }
  return clip;
}

// The first block, one in the middle, and the partial one at the far corner.
const std::vector<int> kSpots = {8 * 144 + 8, 40 * 144 + 72, 96 * 144 + 128};

double network_share_of_last(const Clip& clip, const Encoding& encoding) {
  const auto inspect = make_packet_inspector(clip.format);
  FrameInfo info;
  for (const Packet& packet : encoding.packets) info = inspect(packet);
  return info.network_share;
}

TEST(ActiveBlocks, CodesWhatAppearsForOneFrameInItsPlace) {
  const Clip clip = make_flashing_clip(kSpots);
  const Encoding encoding = encode(fastest_engine(), clip, kOptions);
  EXPECT_DOUBLE_EQ(network_share_of_last(clip, encoding), 0.25);
  for (const int spot : kSpots)
    EXPECT_NEAR(encoding.pictures[1].samples[spot + kSpot / 2 * (kPackedLayout.width + 1)], 250, 12);
  for (const Engine& engine : all_engines()) {
    SCOPED_TRACE(engine.device().name());
    EXPECT_TRUE(decode(engine, clip.format, encoding.packets) == encoding.pictures);
    EXPECT_TRUE(encode(engine, clip, kOptions).stream() == encoding.stream());
  }
}

TEST(ActiveBlocks, IsEmptyForAStillFrameAndUnusedForABusyOne) {
  const Clip still = make_flashing_clip({});
  EXPECT_EQ(network_share_of_last(still, encode(fastest_engine(), still, kOptions)), 0);
  Random random(2);
  const Clip noisy = make_clip(random, kPackedLayout, 3, 60);
  EXPECT_EQ(network_share_of_last(noisy, encode(fastest_engine(), noisy, kOptions)), 1);
}

TEST(ActiveBlocks, AWrongMapIsDamage) {
  const Clip clip = make_flashing_clip(kSpots);
  std::vector<Packet> packets = encode(fastest_engine(), clip, kOptions).packets;
  CodedFrame frame = parse_packet(packets.back());
  Random random(3);
  for (int trial = 0; trial < 12; ++trial) {
    BlockMap map(kPackedLayout.width, kPackedLayout.height);
    map.packed = true;
    if (trial > 0) map.skips = random.integers<std::uint8_t>(map.skips.size(), 0, 1);
    map.skips.front() = 1;
    frame.block_map = encode_block_map(map);
    packets.back() = write_packet(frame);
    EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "", [&] { decode(fastest_engine(), clip.format, packets); }));
  }
}

}  // namespace
}  // namespace nvc::test
