#include <algorithm>

#include "codec/container/container_layout.h"
#include "tests/support/expect_error.h"
#include "tests/support/random.h"

namespace nvc::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

const StreamHeader kPlain{0x1122334455667788, {.layout = {64, 48}}};

const StreamHeader kTagged{
    ~std::uint64_t{0},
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
    {{"opus", "fra", "Été", {1, 48000}, 48000, 6, 24, 1, 960, 312, 3840, 64000, 63, true, {1, 2}},
     {.codec = "mp3", .time_base = {1, 1000}}}};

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

Bytes inserted(Bytes stream, std::int64_t offset, const Bytes& extra) {
  stream.insert(stream.begin() + offset, extra.begin(), extra.end());
  return stream;
}

StreamHeader read_header_with(const Bytes& payload) {
  const Bytes record = container::make_record(Bytes{0x8A, 'N', 'V', 'C', 1}, payload);
  return ContainerReader(memory_source(record)).header();
}

TEST(Container, ChecksumIsTheStandardOne) {
  EXPECT_EQ(container::crc16(Bytes{'1', '2', '3', '4', '5', '6', '7', '8', '9'}), 0x29B1);
}

TEST(Container, BytesAreAsDocumented) {
  const Bytes expected{0x8A, 0x4E, 0x56, 0x43, 0x01, 0x19, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33,
                       0x22, 0x11, 0x40, 0x30, 0x08, 0x01, 0x19, 0x01, 0x01, 0x19, 0x00, 0x01,
                       0x00, 0x02, 0x02, 0x02, 0x00, 0x00, 0x00, 0xBF, 0x42, 0x00, 0x4B, 0xB7,
                       0x9E, 0x00, 0x02, 0xAA, 0xBB, 0x57, 0xF7, 0x01, 0xCC, 0xFE, 0x36, 0x00,
                       0x45, 0x07, 0x02, 0x07, 0x01, 0x00, 0x21, 0x07, 0x00, 0xA6, 0x24};
  EXPECT_EQ(write_stream(kPlain, {{{0xAA, 0xBB}, true}, {{0xCC}, false}}), expected);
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

TEST(Container, CarriesAudioAndAModel) {
  const std::vector<TrackPacket> audio{{0, -312, 960, 312, 0, {1}},
                                       {0, 648, 960, 0, 0, Bytes(kMaxTrackPacketBytes)},
                                       {0, kMaxTime, 0, 0, 7, {2, 3}},
                                       {1, -kMaxTime, kMaxTime, 0, 0, {4}}};
  const Bytes model{5, 6, 7};
  Bytes stream;
  ContainerWriter writer([&](auto bytes) { stream.insert(stream.end(), bytes.begin(), bytes.end()); },
                         kTagged, model);
  writer.write_audio(audio);
  writer.finish(0);
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "no track", [&] { writer.write_audio({{.track = 2}}); }));

  ContainerReader reader(memory_source(stream));
  std::vector<TrackPacket> heard;
  reader.set_audio_sink([&](TrackPacket packet) { heard.push_back(std::move(packet)); });
  EXPECT_EQ(reader.take_model(), model);
  EXPECT_FALSE(reader.read());
  EXPECT_TRUE(heard == audio);
}

TEST(Container, IndexStaysBoundedAndPointsAtSyncMarkers) {
  const Bytes stream = write_stream(kPlain, make_packets(20000, 2, 3));
  const StreamEnd end = find_stream_end(std::span(stream).last(kStreamTailBytes)).value();
  ASSERT_EQ(end.index.size(), 2500);
  for (std::size_t i = 0; i < end.index.size(); ++i) {
    EXPECT_EQ(end.index[i].frame, 8 * i);
    EXPECT_TRUE(std::equal(container::kSyncMarker.begin(), container::kSyncMarker.end(),
                           stream.begin() + end.index[i].offset));
  }
}

TEST(Container, EveryCutIsDamageAndKeepsWholePackets) {
  const auto packets = make_packets(6, 4, 200);
  const Bytes stream = write_stream(kTagged, packets);
  std::size_t delivered = 0;
  for (std::ptrdiff_t size = 1; size < std::ssize(stream); ++size) {
    const Bytes cut(stream.begin(), stream.begin() + size);
    EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "cut short", [&] { read_stream(cut, packets, &delivered); }))
        << size;
    EXPECT_FALSE(find_stream_end(cut));
  }
  EXPECT_EQ(delivered, packets.size());
}

TEST(Container, EveryFlippedBitIsNoticed) {
  const auto packets = make_packets(6, 4, 150);
  const Bytes stream = write_stream(kTagged, packets);
  for (std::size_t bit = 0; bit < 8 * stream.size(); ++bit) {
    Bytes changed = stream;
    changed[bit / 8] ^= 1 << (bit % 8);
    const ErrorKind kind = bit / 8 <= container::kMagic.size() ? ErrorKind::kFailed : ErrorKind::kDamaged;
    EXPECT_TRUE(fails_with(kind, "", [&] { read_stream(changed, packets); })) << bit;
  }
}

TEST(Container, ReportsTrailingDataAndMissingPackets) {
  const std::vector<Packet> packets{{{1}, true}, {{2}, false}};
  const Bytes stream = write_stream(kPlain, packets);
  EXPECT_TRUE(fails_with(ErrorKind::kDamaged, "follows",
                         [&] { read_stream(inserted(stream, std::ssize(stream), {0}), packets); }));
  const Bytes second = container::make_record({}, packets[1].bytes);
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
    write_stream({0, {.layout = {8, 8, 12}}}, {});
  }));
}

}  // namespace
}  // namespace nvc::test
