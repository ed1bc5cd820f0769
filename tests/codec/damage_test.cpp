// Damage that has passed the container's checksums.
#include "codec/syntax/packet_syntax.h"
#include "tests/support/coding.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

class Damage : public testing::Test {
 protected:
  // The packets are I0 P4 B2 B1 B3.
  Damage()
      : clip_(make_clip(random_, {48, 32}, 5, 6)), good_(encode(fastest_engine(), clip_, {.quality = 70})) {}

  void expect_refusal(const std::vector<Packet>& packets, const char* words, std::size_t frames) const {
    std::vector<ShownFrame> pictures;
    EXPECT_TRUE(fails_with(ErrorKind::kDamaged, words,
                           [&] { decode_into(pictures, fastest_engine(), clip_.format, packets); }));
    EXPECT_TRUE(pictures == std::vector(good_.pictures.begin(), good_.pictures.begin() + frames)) << words;
  }

  [[nodiscard]] std::vector<Packet> edited(int packet, const std::function<void(CodedFrame&)>& edit) const {
    std::vector<Packet> packets = good_.packets;
    CodedFrame frame = parse_packet(packets[packet]);
    edit(frame);
    packets[packet] = write_packet(frame);
    return packets;
  }

  void corrupt(Bytes& bytes) {
    const int at = random_.between(0, static_cast<int>(bytes.size()) - 1);
    const int damage = random_.between(0, 2);
    if (damage == 0) bytes[at] ^= 1 << random_.between(0, 7);
    if (damage == 1) bytes.resize(at);
    if (damage == 2) std::generate(bytes.begin() + at, bytes.end(), [&] { return random_.between(0, 255); });
  }

  Random random_{0};
  Clip clip_;
  Encoding good_;
};

TEST_F(Damage, NeverGivesAWrongPicture) {
  constexpr int kTrials = 150;
  int refused = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<Packet> packets = good_.packets;
    corrupt(packets[random_.between(0, 4)].bytes);
    std::vector<ShownFrame> pictures;
    const Engine& engine = all_engines()[1 + trial % (all_engines().size() - 1)];
    const bool damaged =
        fails_with(ErrorKind::kDamaged, "", [&] { decode_into(pictures, engine, clip_.format, packets); });
    refused += damaged ? 1 : 0;
    ASSERT_TRUE(damaged || pictures.size() == good_.pictures.size()) << "trial " << trial;
    for (std::size_t i = 0; i < pictures.size(); ++i)
      ASSERT_TRUE(pictures[i].samples == good_.pictures.at(i).samples) << "trial " << trial;
  }
  EXPECT_GT(refused, kTrials * 9 / 10);
}

TEST_F(Damage, MissingPacketsAreNamed) {
  const std::vector<Packet>& all = good_.packets;
  expect_refusal({all.begin() + 1, all.end()}, "does not start with a keyframe", 0);
  expect_refusal({all.begin(), all.end() - 1}, "end without frame 3", 3);
  expect_refusal({all[0], all[1], all[0]}, "kind does not fit", 1);
  expect_refusal({all[0], all[2]}, "kind does not fit", 1);
}

TEST_F(Damage, BadFieldsAreNamed) {
  expect_refusal(edited(4, [](CodedFrame& f) { *f.picture_check ^= 1; }), "from frame 3 on differ", 3);
  expect_refusal(edited(3, [](CodedFrame& f) { f.picture_check.reset(); }), "picture check is missing", 1);
  expect_refusal(edited(2, [](CodedFrame& f) { f.header.distance = 4; }), "place does not fit", 1);
  expect_refusal(edited(1, [](CodedFrame& f) { f.header.distance = kMaxFrameDistance + 1; }), "out of range",
                 1);
  expect_refusal(edited(1, [](CodedFrame& f) { f.header.motion_slices = kMaxMotionSlices + 1; }),
                 "out of range", 1);
  expect_refusal(edited(1, [](CodedFrame& f) { f.symbols.unskipped_passes = 0x80; }), "frame 4 is damaged",
                 1);
  expect_refusal(edited(0,
                        [](CodedFrame& f) {
                          f.symbols.lane_bytes = {1 << 20, 0};
                        }),
                 "lanes do not fit", 0);
  expect_refusal(edited(0, [](CodedFrame& f) { f.symbols.payload.resize(1 << 16, 1); }), "symbols do not fit",
                 0);
}

TEST(PacketSyntax, KeepsEveryField) {
  const CodedFrame frame{.header = {FrameKind::kPredicted, 99, 32, -2, {}, 1, 0, 1},
                         .picture_check = 0xBEEF,
                         .motion = {7, 8},
                         .symbols = {3, {1, 2}, {4, 5, 6}}};
  const Packet packet = write_packet(frame);
  EXPECT_EQ(packet.bytes, (Bytes{0x7D, 99, 32, 3, 0xEF, 0xBE, 2, 7, 8, 3, 1, 1, 4, 5, 6}));
  EXPECT_TRUE(parse_packet(packet) == frame);
}

}  // namespace
}  // namespace nvc::test
