#include <algorithm>

#include "codec/common/damage.h"
#include "codec/container/container_layout.h"
#include "codec/container/crc16.h"
#include "codec/container/track_spool.h"
#include "tests/support/expect_error.h"
#include "tests/support/random.h"

namespace nvc::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

const StreamHeader kPlain{0x1122334455667788, {.layout = {64, 48}}};

const StreamHeader kTagged{~std::uint64_t{0},
                           {.layout = {8192, 1, 10},
                            .frame_rate = {30000, 1001},
                            .time_base = {1, 90000},
                            .sample_aspect = {32, 27},
                            .color = {ColorRange::kFull, 9, 16, 10},
                            .chroma_siting = ChromaSiting::kTopLeft,
                            .field_order = FieldOrder::kBottomFirst,
                            .orientation = {3, true},
                            .mastering_display = MasteringDisplay{{1, 2, 3, 4, 5, 6, 7, 50000}, 50, 10000000},
                            .content_light = ContentLight{1000, 400}},
                           {.file = {{{"title", "Été"}, {"", ""}}},
                            .video = {.roles = {"default", "dub"}, .side_data = {{"icc", {1, 2}}}},
                            .chapters = {{{1, 10}, -3, 5, {{"title", "One"}}}},
                            .tracks = {{.properties = {{{"language", "fra"}}},
                                        .codec = "opus",
                                        .time_base = {1, 48000},
                                        .sample_rate = 48000,
                                        .channel_mask = 63,
                                        .setup = {1, 2}},
                                       {.kind = TrackKind::kVideo,
                                        .codec = "png",
                                        .time_base = {1, 1000},
                                        .width = 3,
                                        .height = 4,
                                        .codec_tag = 5,
                                        .setup = {6}}}}};

std::vector<Packet> make_packets(int count, int keyint, int max_size) {
  Random random(count);
  std::vector<Packet> packets(count);
  for (int i = 0; i < count; ++i)
    packets[i] = {random.integers<std::uint8_t>(random.between(1, max_size), 0, 255), i % keyint == 0};
  return packets;
}

Bytes write_stream(const StreamHeader& header, const std::vector<Packet>& packets) {
  Bytes stream;
  ContainerWriter writer([&](auto bytes) { stream.insert(stream.end(), bytes.begin(), bytes.end()); },
                         header);
  for (const Packet& packet : packets) writer.write(packet);
  writer.finish(7);
  return stream;
}

// Whatever happens later, each packet that is delivered must be right.
StreamEnd read_stream(const Bytes& stream, const std::vector<Packet>& expected,
                      std::size_t* delivered = nullptr) {
  ContainerReader reader(memory_source(stream));
  for (std::size_t i = 0; const auto packet = reader.read(); ++i) {
    EXPECT_EQ(packet->bytes, expected.at(i).bytes);
    EXPECT_EQ(packet->keyframe, expected.at(i).keyframe);
    if (delivered != nullptr) *delivered = i + 1;
  }
  return reader.end().value();
}

// Reads past all damage, and returns the packets' bytes.
std::vector<Bytes> salvage(const Bytes& stream, const StreamHeader& header, int* damages = nullptr) {
  ContainerReader reader(memory_source(stream));
  EXPECT_TRUE(reader.header().format == header.format &&
              reader.header().metadata.file == header.metadata.file);
  std::vector<Bytes> packets;
  for (bool more = true; more;) {
    const auto damage = damage_in([&] {
      const auto packet = reader.read();
      more = packet.has_value();
      if (more) packets.push_back(packet->bytes);
    });
    if (damage && damages != nullptr) ++*damages;
  }
  return packets;
}

Bytes inserted(Bytes stream, std::int64_t offset, const Bytes& extra) {
  stream.insert(stream.begin() + offset, extra.begin(), extra.end());
  return stream;
}

StreamHeader read_header_with(const Bytes& payload) {
  const Bytes record = container::make_record(Bytes{0x8A, 'N', 'V', 'C', 1}, payload);
  return ContainerReader(memory_source(record)).header();
}

Bytes from_hex(std::string text) {
  std::erase(text, ' ');
  Bytes bytes;
  for (std::size_t at = 0; at < text.size(); at += 2)
    bytes.push_back(std::stoi(text.substr(at, 2), nullptr, 16));
  return bytes;
}

TEST(Container, ChecksumIsTheStandardOne) {
  EXPECT_EQ(crc16(Bytes{'1', '2', '3', '4', '5', '6', '7', '8', '9'}), 0x29B1);
  Random random(1);
  const Bytes bytes = random.integers<std::uint8_t>(300, 0, 255);
  std::uint16_t bytewise = kCrcStart;
  for (std::size_t count = 0; count < bytes.size(); ++count) {
    ASSERT_EQ(crc16(std::span(bytes).first(count)), bytewise);
    bytewise = crc16(std::span(bytes).subspan(count, 1), bytewise);
  }
}

TEST(Container, BytesAreAsDocumented) {
  EXPECT_EQ(write_stream(kPlain, {{{0xAA, 0xBB}, true}, {{0xCC}, false}}),
            from_hex("8A4E564302 19 88776655443322114030080119010119000100020202000000 157D"
                     "004BB79E00 02 AABB 57F7  01 CC FE36"
                     "0048 19 88776655443322114030080119010119000100020202000000 0C7B"
                     "0045 07 02070100210700 A624"));
}

TEST(Container, OpensVersionOneAndRepairsABitOfItsHeader) {
  const Bytes stream = from_hex(
      "8A4E564301 19 88776655443322114030080119010119000100020202000000 BF42"
      "004BB79E00 02 AABB 57F7  01 CC FE36  0045 07 02070100210700 A624");
  EXPECT_EQ(ContainerReader(memory_source(stream)).version(), 1);
  for (int bit = 0; bit < 8 * 33; ++bit) {
    Bytes changed = stream;
    changed[bit / 8] ^= 1 << (bit % 8);
    EXPECT_EQ(salvage(changed, kPlain), (std::vector<Bytes>{{0xAA, 0xBB}, {0xCC}})) << bit;
  }
}

TEST(Container, APlainClipGrowsByLessThan56Bytes) {
  StreamHeader header{1, {.layout = {1920, 1080}, .frame_rate = {30000, 1001}, .time_base = {1, 30000}}};
  const std::size_t version_one = container::pack_header(header).size() + 8 + 12;
  header.metadata.video = {{{"language", "und"}, {"handler_name", "VideoHandler"}}, {"default"}};
  EXPECT_LT(write_stream(header, {}).size(), version_one + 56);
}

TEST(Container, RoundTripsHeadersPacketsAndIndex) {
  const auto packets = make_packets(25, 10, 40000);
  for (const StreamHeader& header : {kPlain, kTagged}) {
    const Bytes stream = write_stream(header, packets);
    EXPECT_EQ(ContainerReader(memory_source(stream)).header(), header);
    const StreamEnd end = read_stream(stream, packets);
    EXPECT_EQ(end.frames, 25);
    EXPECT_EQ(end.last_duration, 7);
    EXPECT_EQ(end.index.size(), 3);
    EXPECT_EQ(find_stream_end(stream), end);
  }
}

TEST(Container, CarriesTrackPacketsAndAModel) {
  const std::vector<TrackPacket> audio{{0, -312, 960, 312, 0, {1}},
                                       {0, 648, 960, 0, 0, Bytes(1 << 21)},
                                       {0, kMaxTime, 0, 0, 7, {2, 3}},
                                       {1, -kMaxTime, kMaxTime, 0, 0, {}, {{"captions", {4}}}}};
  const Bytes model{5, 6, 7};
  Bytes stream;
  ContainerWriter writer([&](auto bytes) { stream.insert(stream.end(), bytes.begin(), bytes.end()); },
                         kTagged, model);
  writer.write_run(std::span(audio).first(3));
  writer.write_run(std::span(audio).last(1));
  writer.finish(0);

  ContainerReader reader(memory_source(stream));
  std::vector<TrackPacket> heard;
  reader.set_track_sink([&](TrackPacket packet) { heard.push_back(std::move(packet)); });
  EXPECT_EQ(reader.model(), model);
  EXPECT_FALSE(reader.read());
  EXPECT_TRUE(heard == audio);
}

TEST(Container, IndexStaysBoundedAndPointsAtSyncMarkers) {
  const Bytes stream = write_stream(kPlain, make_packets(20000, 2, 3));
  const StreamEnd end = find_stream_end(std::span(stream).last(container::kTailBytes)).value();
  ASSERT_EQ(end.index.size(), 2500);
  for (std::size_t i = 0; i < end.index.size(); ++i) {
    EXPECT_EQ(end.index[i].frame, 8 * i);
    EXPECT_EQ(stream[end.index[i].offset + 1], container::kKeyframeRecord);
  }
}

TEST(Container, EveryCutIsDamageAndKeepsWholePackets) {
  const auto packets = make_packets(6, 4, 200);
  const Bytes stream = write_stream(kTagged, packets);
  std::size_t delivered = 0;
  for (std::ptrdiff_t size = 1; size < std::ssize(stream); ++size) {
    const Bytes cut(stream.begin(), stream.begin() + size);
    EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "", [&] { read_stream(cut, packets, &delivered); })) << size;
    EXPECT_FALSE(find_stream_end(cut));
  }
  EXPECT_EQ(delivered, packets.size());
}

TEST(Container, AFlippedBitIsNoticedAndCostsOnlyItsOwnPacket) {
  const auto packets = make_packets(8, 4, 140);
  const Bytes stream = write_stream(kTagged, packets);
  for (std::size_t bit = 0; bit < 8 * stream.size(); ++bit) {
    Bytes changed = stream;
    changed[bit / 8] ^= 1 << (bit % 8);
    int damages = 0;
    const std::vector<Bytes> kept = salvage(changed, kTagged, &damages);
    ASSERT_EQ(damages, 1) << bit;
    ASSERT_GE(kept.size() + (bit < 8 * 100 ? 0 : 1), packets.size()) << bit;
    for (const Bytes& bytes : kept) ASSERT_EQ(std::ranges::count(packets, bytes, &Packet::bytes), 1) << bit;
  }
}

TEST(Container, ARunOfBadBytesCostsOnlyThePacketsThatItTouches) {
  const auto packets = make_packets(200, 1000, 100);
  const Bytes stream = write_stream(kPlain, packets);
  const auto offset_of = [&](const Packet& packet) {
    const Bytes record = container::make_record(Bytes(), packet.bytes);
    return std::search(stream.begin(), stream.end(), record.begin(), record.end()) - stream.begin();
  };
  // Enough noise for a 16-bit checksum to pass several times by chance.
  const Bytes noise = Random(1).integers<std::uint8_t>(400000, 0, 255);
  for (const auto& [first, last] : {std::pair(0, 30), std::pair(120, 120), std::pair(150, 170)}) {
    Bytes changed = stream;
    const std::int64_t from = first == 0 ? 0 : offset_of(packets[first]) + 1;
    changed.erase(changed.begin() + from, changed.begin() + offset_of(packets[last]) + 3);
    std::vector<Bytes> expected;
    for (int index = 0; index < 200; ++index) {
      if (index < first || index > last) expected.push_back(packets[index].bytes);
    }
    EXPECT_TRUE(salvage(changed, kPlain) == expected) << first;
    EXPECT_TRUE(first != 150 || salvage(inserted(changed, from, noise), kPlain) == expected);
  }
}

TEST(Container, ALaterVersionIsRefusedByName) {
  const Bytes record = container::make_record(Bytes{0x8A, 'N', 'V', 'C', 3}, container::pack_header(kPlain));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "version 3", [&] { salvage(record, kPlain); }));
}

TEST(TrackSpool, KeepsEachTracksOrderThroughItsFile) {
  TrackSpool spool({{.time_base = {1, 10}}, {.time_base = {1, 10}}}, {1, 10});
  const auto packet = [](int index) {
    return TrackPacket{index % 2U, index, 1, 0, 0, Bytes(50000, static_cast<std::uint8_t>(index))};
  };
  int next = 0;
  const auto expect_next = [&](const TrackPacket& popped) { EXPECT_TRUE(popped == packet(next++)); };
  for (int index = 0; index < 600; ++index) {
    spool.push(packet(index));
    if (index == 400) spool.pop_before(300, expect_next);
  }
  EXPECT_EQ(next, 300);
  spool.pop_before(600, expect_next);
  EXPECT_EQ(next, 600);
}

TEST(Container, ReportsTrailingDataAndMissingPackets) {
  const std::vector<Packet> packets{{{1}, true}, {{2}, false}};
  const Bytes stream = write_stream(kPlain, packets);
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "follows",
                         [&] { read_stream(inserted(stream, std::ssize(stream), {0}), packets); }));
  const Bytes second = container::make_record(Bytes(), packets[1].bytes);
  Bytes without = stream;
  const auto found = std::search(without.begin(), without.end(), second.begin(), second.end());
  without.erase(found, found + std::ssize(second));
  EXPECT_TRUE(
      fails_with(ErrorKind::kDamaged, "should have 2 frames", [&] { read_stream(without, packets); }));
}

TEST(Container, SkipsOptionalRecordsAndRefusesOthers) {
  const auto packets = make_packets(2, 1, 10);
  const Bytes stream = write_stream(kPlain, packets);
  const auto with_record = [&](std::uint8_t type) {
    return inserted(stream, find_stream_end(stream)->index[1].offset,
                    container::make_record(Bytes{0, type}, Bytes(300)));
  };
  EXPECT_EQ(read_stream(with_record(0x81), packets).frames, 2);
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "newer nvc", [&] { read_stream(with_record('X'), packets); }));
}

TEST(Container, SkipsOptionalChunksAndRefusesOthers) {
  const Bytes payload = container::pack_header(kPlain);
  EXPECT_EQ(read_header_with(inserted(payload, std::ssize(payload), {100, 2, 9, 9})), kPlain);
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "newer nvc", [&] {
    read_header_with(inserted(payload, std::ssize(payload), {101, 0}));
  }));
}

TEST(Container, BoundsDeclaredSizes) {
  // Two more bytes in front of the width's make it over a million.
  const Bytes wide = inserted(container::pack_header(kPlain), 8, {0x80, 0x80});
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "1 to 8192", [&] { read_header_with(wide); }));
  const auto packets = make_packets(2, 1, 10);
  const Bytes stream = write_stream(kPlain, packets);
  const Bytes huge =
      inserted(stream, find_stream_end(stream)->index[1].offset, {0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F});
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "over the limit", [&] { read_stream(huge, packets); }));
}

TEST(Container, WriterRefusesWhatNoReaderTakes) {
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "keyframe", [] { write_stream(kPlain, {{{1}, false}}); }));
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "0 bytes", [] { write_stream(kPlain, {{{}, true}}); }));
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "bit depth", [] {
    write_stream({0, {.layout = {8, 8, 16}}}, {});
  }));
}

}  // namespace
}  // namespace nvc::test
