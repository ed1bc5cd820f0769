// Packets that are missing, or damaged in ways that no container's checksum has caught.
#include <gmock/gmock.h>

#include <set>

#include "codec/decoder/picture_check.h"
#include "codec/decoder/recovering_decoder.h"
#include "codec/decoder/reference_buffer.h"
#include "tests/support/coding.h"
#include "tests/support/expect_error.h"
#include "tests/support/first_model.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::set<std::int64_t>;

Numbers range(std::int64_t first, std::int64_t end) {
  Numbers numbers;
  while (first < end) numbers.insert(first++);
  return numbers;
}

// The same frames, as release 0.1.0 spelt them. They have no second references or derived motion.
std::vector<Packet> as_version_1(const Encoding& encoding, const VideoFormat& format) {
  std::vector<Packet> packets;
  FrameOrder order(format);
  std::uint64_t hash = 0;
  std::int64_t hashed = 0;
  for (const Packet& packet : encoding.packets) {
    CodedFrame frame = parse_packet(packet);
    const FramePlace place = order.advance(frame);
    if (packet.keyframe) hash = 0;
    for (; hashed < place.settled; ++hashed) {
      const Frame picture = Frame::allocate(format.layout);
      std::ranges::copy(encoding.pictures[hashed].samples, picture.data());
      hash = picture_check(hash, picture_hash(picture));
    }
    const FieldFormat newer = frame.field_format(format.layout);
    frame.header.version = 1;
    if (frame.has_motion()) {
      std::vector<MotionCell> field(row_offset(newer.rows, newer.columns));
      ThreadPool& threads = one_thread_engine().host_threads();
      decode_motion(frame.motion, newer, field, threads);
      frame.motion = encode_motion(field, frame.field_format(format.layout), threads);
    }
    frame.picture_check.reset();
    if (place.is_next_in_output()) frame.picture_check = static_cast<std::uint16_t>(hash);
    packets.push_back(write_packet(frame));
  }
  return packets;
}

class Damage : public testing::Test {
 protected:
  static constexpr int kFrames = 16;

  struct Result {
    std::vector<ShownFrame> frames;
    Numbers lost;
    std::vector<std::string> reports;
  };

  // The packets are I0 P7 B3 B1 B2 B5 B4 B6, and the same from frame 8.
  Damage() { record({.keyint = 8, .preset = Preset::kFast}); }

  void record(const EncoderOptions& options, int frames = kFrames) {
    clip_ = make_clip(random_, {16, 16}, frames, 8);
    clip_.format.time_base = {1, 1000};
    for (Frame& frame : clip_.frames) frame.timestamp = 500 + 40 * frame.timestamp;
    good_ = encode(engine_, clip_, options);
  }

  // As a container does it, with exact numbers at keyframes and at the end; or else with no numbers.
  [[nodiscard]] Result play(const std::vector<Packet>& packets, const Numbers& dropped,
                            bool numbered = true) const {
    Result result;
    const auto show = [&](const Frame& frame, std::int64_t number) {
      EXPECT_EQ(number, result.frames.size());
      append_to(result.frames)(frame);
    };
    const auto report = [&](const Loss& loss) {
      EXPECT_EQ(loss.first, result.frames.size());
      result.lost.merge(range(loss.first, loss.end.value_or(std::ssize(packets))));
      result.reports.push_back(loss.describe());
    };
    RecoveringDecoder decoder(engine_, clip_.format, show, report, {.conceal = true});
    for (std::int64_t at = 0; at < std::ssize(packets); ++at) {
      if (!dropped.contains(at)) decoder.send(packets[at], numbered ? std::optional(at) : std::nullopt);
    }
    decoder.finish(numbered ? std::optional(std::ssize(packets)) : std::nullopt);
    return result;
  }

  [[nodiscard]] Numbers frames_that_need(const Numbers& packets) const {
    Numbers frames;
    const auto inspect = make_packet_inspector(clip_.format);
    for (std::int64_t at = 0; at < std::ssize(good_.packets); ++at) {
      const FrameInfo info = inspect(good_.packets[at]);
      if (packets.contains(at) || frames.contains(info.l0) || frames.contains(info.l1))
        frames.insert(info.index);
    }
    return frames;
  }

  // Every frame is there at its own time: the right picture, or if it is named as lost, the last right one.
  void expect_in_step(const Result& result) const {
    ASSERT_EQ(result.frames.size(), good_.pictures.size());
    Bytes held(clip_.format.layout.bytes(), 128);
    std::fill_n(held.begin(), clip_.format.layout.plane_bytes(0), 16);
    for (std::int64_t at = 0; at < std::ssize(result.frames); ++at) {
      if (!result.lost.contains(at)) held = good_.pictures[at].samples;
      EXPECT_TRUE(result.frames[at].samples == held) << "frame " << at;
      EXPECT_EQ(result.frames[at].timestamp, good_.pictures[at].timestamp) << "frame " << at;
    }
  }

  void expect_least_loss(const Numbers& dropped, bool numbered = true) const {
    SCOPED_TRACE("without packets " + testing::PrintToString(dropped));
    const Result result = play(good_.packets, dropped, numbered);
    EXPECT_EQ(result.lost, frames_that_need(dropped));
    expect_in_step(result);
  }

  [[nodiscard]] std::vector<Packet> edited(int packet, const std::function<void(CodedFrame&)>& edit) const {
    std::vector<Packet> packets = good_.packets;
    CodedFrame frame = parse_packet(packets[packet]);
    edit(frame);
    packets[packet] = write_packet(frame);
    return packets;
  }

  Engine engine_ = one_thread_engine();
  Random random_{0};
  Clip clip_;
  Encoding good_;
};

TEST_F(Damage, CostsOnlyTheFramesThatDependOnIt) {
  EXPECT_EQ(frames_that_need({5}), range(4, 7));
  for (int first = 0; first < kFrames; ++first) {
    for (const int count : {1, 3}) expect_least_loss(range(first, std::min(first + count, kFrames)));
  }
  expect_least_loss({3, 6, 12});
}

TEST_F(Damage, PacketsTellTheirPlacesWithoutAContainer) {
  for (const Numbers& dropped : {Numbers{2}, {4, 7}, {1}, {8}, range(1, 8), range(6, 9)})
    expect_least_loss(dropped, false);
}

TEST_F(Damage, ALongRunOrLowDelayKeepsLaterFramesInStep) {
  record({.keyint = 90, .preset = Preset::kFast}, 92);
  expect_least_loss(range(3, 3 + kOrderModulus));
  record({.keyint = 11, .low_delay = true, .preset = Preset::kFast});
  for (const Numbers& dropped : {Numbers{4}, {10}, {11}, range(9, 13)}) expect_least_loss(dropped);
}

TEST_F(Damage, GoodFramesKeepUnevenTimesAndHeldOnesRise) {
  for (Frame& frame : clip_.frames) frame.timestamp = frame.timestamp * frame.timestamp / 20000;
  good_ = encode(one_thread_engine(), clip_, {.keyint = 8, .preset = Preset::kFast});
  for (const int dropped : {0, 1, 2, 5, 8}) {
    const Result result = play(good_.packets, {dropped});
    ASSERT_EQ(result.frames.size(), kFrames);
    for (int at = 1; at < kFrames; ++at) {
      EXPECT_GT(result.frames[at].timestamp, result.frames[at - 1].timestamp) << dropped << " " << at;
      EXPECT_TRUE(result.lost.contains(at) || result.frames[at] == good_.pictures[at]);
    }
  }
}

TEST_F(Damage, Version1LosesTheRestOfTheIntervalAndJoinsVersion2) {
  // Its packets cannot name a graph.
  engine_ = Engine(open_device({DeviceChoice::kCpu, 1}), first_model());
  record({.keyint = 8, .preset = Preset::kPlain});
  std::vector<Packet> packets = as_version_1(good_, clip_.format);
  for (const int dropped : {0, 3, 6}) {
    const Result result = play(packets, {dropped});
    EXPECT_EQ(result.lost, range(dropped == 6 ? 4 : std::min(dropped, 1), 8));
    expect_in_step(result);
  }
  packets[6].bytes[2] ^= 1;  // its check
  EXPECT_EQ(play(packets, {}).lost, range(4, 8));
  std::copy_n(good_.packets.begin(), 8, packets.begin());
  EXPECT_TRUE(decode(engine_, clip_.format, packets) == good_.pictures);
}

TEST_F(Damage, Version2AddsAtMostTwoBytesAndThreeBitsAFrame) {
  record({.preset = Preset::kPlain}, 33);
  EXPECT_LE(good_.stream().size(), Encoding{as_version_1(good_, clip_.format)}.stream().size() + 33 * 19 / 8);
}

TEST_F(Damage, NeverGivesAWrongPicture) {
  record({.quality = 70, .preset = Preset::kFast}, 5);
  constexpr int kTrials = 150;
  int noticed = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<Packet> packets = good_.packets;
    Bytes& bytes = packets[random_.between(0, 4)].bytes;
    const int at = random_.between(0, static_cast<int>(bytes.size()) - 1);
    if (trial % 3 == 0) bytes[at] ^= 1 << random_.between(0, 7);
    if (trial % 3 == 1) bytes.resize(at);
    if (trial % 3 == 2)
      std::generate(bytes.begin() + at, bytes.end(), [&] { return random_.between(0, 255); });
    const auto show = [&](const Frame& frame, std::int64_t number) {
      ASSERT_TRUE(std::ranges::equal(good_.pictures.at(number).samples,
                                     std::span(frame.data(), frame.layout.bytes())));
    };
    bool lost = false;
    RecoveringDecoder decoder(all_engines()[1 + trial % (all_engines().size() - 1)], clip_.format, show,
                              [&](const Loss&) { lost = true; });
    for (const Packet& packet : packets) decoder.send(packet);
    decoder.finish(packets.size());
    noticed += lost ? 1 : 0;
  }
  EXPECT_GT(noticed, kTrials * 9 / 10);
}

TEST_F(Damage, BadFieldsAreNamed) {
  const auto expect_report = [&](int packet, const char* words,
                                 const std::function<void(CodedFrame&)>& edit) {
    const Result result = play(edited(packet, edit), {});
    EXPECT_THAT(result.reports, ElementsAre(HasSubstr(words)));
    EXPECT_EQ(result.lost, frames_that_need({packet})) << words;
  };
  expect_report(2, "differs from the encoder's", [](CodedFrame& f) { *f.picture_check ^= 1; });
  expect_report(5, "place does not fit", [](CodedFrame& f) { f.header.order = 40; });
  expect_report(1, "out of range", [](CodedFrame& f) { f.header.distance = kMaxFrameDistance + 1; });
  expect_report(1, "does not have", [](CodedFrame& f) { f.header.graph = 1 << 15; });
  expect_report(1, "frame 7 cannot be decoded", [](CodedFrame& f) { f.symbols.unskipped_passes = 0x80; });
  expect_report(0, "lanes do not fit", [](CodedFrame& f) { f.symbols.lane_bytes = {1 << 20, 0}; });
  expect_report(0, "symbols do not fit", [](CodedFrame& f) { f.symbols.payload.resize(1 << 16, 1); });
}

TEST_F(Damage, ARepeatedPacketCostsNoFrame) {
  for (const int packet : {1, 2, 7}) {
    std::vector<Packet> packets = good_.packets;
    packets.insert(packets.begin() + packet, packets[packet]);
    packets.resize(9);
    const Result result = play(packets, {}, false);
    ASSERT_GE(result.frames.size(), 8);
    EXPECT_TRUE(std::equal(good_.pictures.begin(), good_.pictures.begin() + 8, result.frames.begin()));
  }
}

TEST_F(Damage, AForgedNumberCausesLittleWork) {
  std::int64_t shown = 0;
  RecoveringDecoder decoder(
      one_thread_engine(), clip_.format, [&](const Frame&, std::int64_t) { ++shown; }, [](const Loss&) {},
      {.conceal = true});
  for (const std::int64_t number : {0, 1, 2, 3}) decoder.send(good_.packets[0], number << 58);
  decoder.finish(std::int64_t{1} << 62);
  EXPECT_EQ(shown, 4 + 1024 + 4 * 8);
}

TEST_F(Damage, ThePlainDecoderStopsAtTheFirstLoss) {
  std::vector<Packet> packets = good_.packets;
  packets.erase(packets.begin() + 6);
  std::vector<ShownFrame> pictures;
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "frame 4 is lost",
                         [&] { decode_into(pictures, one_thread_engine(), clip_.format, packets); }));
  EXPECT_TRUE(pictures == std::vector(good_.pictures.begin(), good_.pictures.begin() + 4));
}

TEST_F(Damage, TheReferenceBufferHoldsOnlyAPyramidsSpine) {
  record({.preset = Preset::kFast}, 65);
  FrameOrder order(clip_.format);
  ReferenceBuffer buffer;
  for (const Packet& packet : good_.packets) {
    const CodedFrame frame = parse_packet(packet);
    EXPECT_FALSE(buffer.add(frame.header.kind, order.advance(frame)).any_is(ReferencePicture::State::kLost));
    EXPECT_LE(buffer.size(), 7);
  }
}

TEST(PacketSyntax, KeepsEveryFieldInBothVersions) {
  CodedFrame frame{.header = {.kind = FrameKind::kPredicted,
                              .qp_code = 99,
                              .distance = 32,
                              .timestamp_offset = -2,
                              .version = 1},
                   .picture_check = 0xBEEF,
                   .motion = {7, 8},
                   .symbols = {3, {1, 2}, {4, 5, 6}}};
  EXPECT_EQ(write_packet(frame).bytes, (Bytes{0x7D, 99, 32, 3, 0xEF, 0xBE, 2, 7, 8, 3, 1, 1, 4, 5, 6}));
  EXPECT_TRUE(parse_packet(write_packet(frame)) == frame);
  frame.header.version = 2;
  frame.header.order = 9;
  frame.header.motion_slices = 3;
  EXPECT_EQ(write_packet(frame).bytes,
            (Bytes{0x6C, 99, 0x25, 4, 32, 3, 0xEF, 0xBE, 2, 7, 8, 3, 1, 1, 4, 5, 6}));
  EXPECT_TRUE(parse_packet(write_packet(frame)) == frame);
}

TEST(BuiltInModels, AreFoundByTheirHash) {
  const std::uint64_t hash = one_thread_engine().model_hash();
  EXPECT_EQ(built_in_model(hash), default_model());
  EXPECT_EQ(built_in_model_file(hash).data(), default_model_file().data());
  EXPECT_EQ(built_in_model(hash + 1), nullptr);
  EXPECT_TRUE(built_in_model_file(hash + 1).empty());
}

}  // namespace
}  // namespace nvc::test
