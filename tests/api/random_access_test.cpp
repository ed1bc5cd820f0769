// Chosen frames, frames by time, and what other containers need.
#include <atomic>

#include "codec/container/stream_decoder.h"
#include "nn/executor.h"
#include "tests/api/fixture.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;

// Counts the frames that run the network.
class CountedStream {
 public:
  CountedStream(int frames, const EncoderOptions& options) {
    Random random(5);
    const Clip clip = make_clip(random, {16, 16}, frames, 40);
    encoding = encode(engine_, clip, options);
    ContainerWriter writer([&](auto record) { bytes_.insert(bytes_.end(), record.begin(), record.end()); },
                           {engine_.model_hash(), clip.format});
    for (const Packet& packet : encoding.packets) writer.write(packet);
    writer.finish(0);
    engine_.on_node = [this](Queue& /*queue*/, const Executor& executor, const Node& node) {
      runs_ += node.output == executor.graph().outputs.at("residual") ? 1 : 0;
    };
  }

  int cost_of(const FrameRange& range, const std::vector<std::int64_t>& expected) {
    runs_ = 0;
    std::vector<std::int64_t> numbers;
    const auto check = [&](const Frame& frame, std::int64_t number, bool /*concealed*/) {
      EXPECT_EQ(Bytes(frame.data(), frame.data() + frame.layout.bytes()),
                encoding.pictures.at(number).samples);
      numbers.push_back(number);
    };
    ContainerReader reader(memory_source(bytes_));
    decode_stream(engine_, reader, range,
                  {check, [](const Loss& loss) { ADD_FAILURE() << loss.describe(); }});
    EXPECT_EQ(numbers, expected);
    return runs_;
  }
  int cost_of(std::int64_t frame) { return cost_of({frame, frame + 1}, {frame}); }

  Encoding encoding;

 private:
  Engine engine_{open_device({DeviceChoice::kCpu, 1})};
  Bytes bytes_;
  std::atomic<int> runs_ = 0;
};

TEST(RandomAccess, AFrameCostsOnlyItsAncestors) {
  CountedStream stream(257, {.quality = 90, .keyint = 257, .preset = Preset::kPlain});
  EXPECT_EQ(stream.cost_of(0), 1);
  EXPECT_EQ(stream.cost_of(256), 9);
  EXPECT_EQ(stream.cost_of(240), 10);
  for (const int leaf : {225, 239, 255}) EXPECT_EQ(stream.cost_of(leaf), 14);
  // Besides these: 0, 32 and 64, then 16 and 8, then 48 and 40.
  EXPECT_EQ(stream.cost_of({4, 45, {4, 44}}, {4, 44}), 9);
  EXPECT_EQ(stream.cost_of({30, 34}, {30, 31, 32, 33}), 13);
}

TEST(RandomAccess, AnyRangeAndAnyPicksAreExact) {
  for (const bool low_delay : {false, true}) {
    CountedStream stream(20, {.keyint = 12, .low_delay = low_delay, .preset = Preset::kFast});
    Random random(1);
    for (int first = 0; first < 20; ++first) {
      std::vector<std::int64_t> numbers{first};
      const int stride = random.between(1, 6);
      while (!random.one_in(3) && numbers.back() + stride < 20) numbers.push_back(numbers.back() + stride);
      stream.cost_of({first, numbers.back() + 1, stride > 1 ? numbers : std::vector<std::int64_t>()},
                     numbers);
    }
  }
}

class ApiSeeking : public Api {
 protected:
  ApiSeeking() {
    track_.codec = "flac";
    track_.preroll_samples = 0;
    metadata_.tracks = {track_};
    for (int time = -7; time < 60; time += 10) audio_.push_back({0, time, 10, 0, 0, {4, 5}});
  }

  // A loss is -1.
  std::vector<std::int64_t> received(nvc_reader* reader, int hidden_before = 0) const {
    std::vector<std::int64_t> numbers;
    nvc_frame frame{.struct_size = sizeof frame};
    for (nvc_status status;
         (status = nvc_reader_receive(reader, &frame)) != NVC_END && numbers.size() < 20;) {
      numbers.push_back(status == NVC_OK ? frame.number : -1);
      if (status != NVC_OK || frame.concealed != 0) continue;
      EXPECT_TRUE(copy_of(frame, clip_.format.layout) == encoding_.pictures.at(frame.number + hidden_before));
    }
    return numbers;
  }

  static std::vector<nvc_packet> read_all(nvc_reader* reader) {
    std::vector<nvc_packet> packets;
    for (nvc_packet packet{.struct_size = sizeof packet}; nvc_reader_read(reader, &packet) == NVC_OK;)
      packets.push_back(packet);
    return packets;
  }

  static std::array<std::int64_t, 4> find(decltype(nvc_reader_find_time) lookup, nvc_reader* reader,
                                          std::int64_t key) {
    nvc_position at{.struct_size = sizeof at};
    EXPECT_EQ(lookup(reader, key, &at), NVC_OK) << nvc_last_error();
    return {at.number, at.timestamp, at.duration, at.keyframe_timestamp};
  }

  Encoding encoding_ = encode(fastest_engine(), clip_, {.keyint = 3});
};

TEST_F(ApiSeeking, SelectedFramesAreReceived) {
  hidden_packets_ = {0};
  MemoryFile file = write_file(encoding_.packets, nullptr);
  const auto reader = make_reader(file.io());
  const auto select = [&](const std::vector<std::int64_t>& numbers, const char* options = nullptr) {
    return nvc_reader_select(reader.get(), engine_.get(), numbers.data(), numbers.size(), options);
  };
  ASSERT_EQ(select({0, 1, 6}), NVC_OK);
  EXPECT_TRUE(is_error(select({3, 3}), NVC_ERROR_USAGE, "must rise"));
  EXPECT_TRUE(is_error(select({8}), NVC_ERROR_USAGE, "no such frame"));
  EXPECT_THAT(received(reader.get(), 1), ElementsAre(0, 1, 6));
  EXPECT_TRUE(file.audio.empty());

  ASSERT_EQ(select({}, "seek=3"), NVC_OK);
  nvc_frame frame{.struct_size = sizeof frame};
  ASSERT_EQ(nvc_reader_receive(reader.get(), &frame), NVC_OK);
  EXPECT_THAT(find(nvc_reader_find_number, reader.get(), 0), ElementsAre(0, -6, 3, -7));
  EXPECT_THAT(received(reader.get(), 1), ElementsAre(4, 5, 6, 7));
  ASSERT_EQ(nvc_reader_seek(reader.get(), 0), NVC_OK);
  EXPECT_TRUE(is_error(nvc_reader_receive(reader.get(), &frame), NVC_ERROR_USAGE, "no frames are selected"));
}

TEST_F(ApiSeeking, OnlyLossesAmongTheSelectedFramesAreReported) {
  encoding_.packets[5].bytes.resize(1);
  MemoryFile file = write_file(encoding_.packets, nullptr);
  const auto reader = make_reader(file.io());
  for (const auto& [numbers, expected] : std::map<std::vector<std::int64_t>, std::vector<std::int64_t>>{
           {{3, 5}, {3, 5}}, {{1, 4, 7}, {1, -1, 4, 7}}}) {
    ASSERT_EQ(nvc_reader_select(reader.get(), engine_.get(), numbers.data(), numbers.size(), "conceal=1"),
              NVC_OK);
    EXPECT_EQ(received(reader.get()), expected);
  }
}

TEST_F(ApiSeeking, FramesAreFoundByTimeWithOrWithoutAnIndex) {
  for (const bool has_index : {true, false}) {
    MemoryFile file = write_file(encoding_.packets, nullptr);
    if (!has_index) file.bytes.pop_back();
    const auto reader = make_reader(file.io());
    EXPECT_THAT(find(nvc_reader_find_time, reader.get(), INT64_MIN), ElementsAre(0, -7, 1, -7));
    EXPECT_THAT(find(nvc_reader_find_time, reader.get(), 28), ElementsAre(5, 18, 11, 2));
    EXPECT_THAT(find(nvc_reader_find_time, reader.get(), 29), ElementsAre(6, 29, 13, 29));
    EXPECT_THAT(find(nvc_reader_find_time, reader.get(), INT64_MAX),
                ElementsAre(8, 57, has_index ? 5 : 1, 29));

    ASSERT_EQ(nvc_reader_seek_time(reader.get(), 45), NVC_OK);
    EXPECT_EQ(read_all(reader.get()).front().number, 6);
    EXPECT_TRUE(file.audio == std::vector(audio_.begin() + 3, audio_.end()));
  }
}

TEST_F(ApiSeeking, DecodeTimestampsRiseAndComeFirst) {
  MemoryFile file = write_file(encode_all("preset=fast").packets, nullptr);
  std::vector<std::int64_t> times;
  for (const nvc_packet& packet : read_all(make_reader(file.io()).get()))
    times.push_back(packet.decode_timestamp);
  EXPECT_THAT(times, ElementsAre(-13, -12, -11, -10, -9, -8, -7, -6, -3));
}

TEST_F(ApiSeeking, AnotherContainerMayMoveTheTimes) {
  MemoryFile file{.layout = clip_.format.layout};
  const nvc_io io = file.io();
  const auto writer = make(nvc_writer_destroy, nvc_writer_create, engine_.get(), &format_, "retime=1", &io);
  const auto decoder = make_decoder();
  PacketClock clock(clip_.format);
  for (const Packet& packet : encoding_.packets) {
    nvc_packet view = view_of(packet);
    view.timestamp = clock.add(packet, &packet - encoding_.packets.data()) + 100;
    EXPECT_EQ(nvc_writer_write(writer.get(), &view), NVC_OK);
    EXPECT_EQ(nvc_decoder_send(decoder.get(), &view), NVC_OK);
  }
  ASSERT_EQ(nvc_writer_finish(writer.get(), 0), NVC_OK);
  ASSERT_EQ(nvc_decoder_finish(decoder.get()), NVC_OK);
  ASSERT_EQ(nvc_reader_decode(make_reader(io).get(), engine_.get(), nullptr), NVC_OK);
  for (ShownFrame& picture : encoding_.pictures) {
    picture.timestamp += 100;
    nvc_frame frame{.struct_size = sizeof frame};
    ASSERT_EQ(nvc_decoder_receive(decoder.get(), &frame), NVC_OK);
    EXPECT_EQ(frame.packet_timestamp, picture.timestamp);
  }
  EXPECT_TRUE(file.frames == encoding_.pictures);
}

TEST_F(Api, ExtradataHoldsTheFormatAndAnyModel) {
  format_.model_hash = 7;
  format_.chroma = NVC_CHROMA_422;
  format_.has_alpha = 1;
  for (const std::size_t model_bytes : {0, 1100000}) {
    const Bytes model(model_bytes, 7);
    std::size_t size = 0;
    ASSERT_EQ(nvc_extradata_write(&format_, model.data(), model.size(), nullptr, &size), NVC_OK);
    Bytes bytes(size--);
    EXPECT_EQ(nvc_extradata_write(&format_, model.data(), model.size(), bytes.data(), &size),
              NVC_ERROR_USAGE);
    ASSERT_EQ(nvc_extradata_write(&format_, model.data(), model.size(), bytes.data(), &++size), NVC_OK);
    nvc_format found{.struct_size = sizeof found};
    const void* own = nullptr;
    ASSERT_EQ(nvc_extradata_read(bytes.data(), bytes.size(), &found, &own, &size), NVC_OK)
        << nvc_last_error();
    EXPECT_EQ(std::memcmp(&found, &format_, sizeof found), 0);
    EXPECT_TRUE(std::ranges::equal(std::span(static_cast<const std::uint8_t*>(own), size), model));
    EXPECT_EQ(nvc_extradata_read(bytes.data(), bytes.size() - 9, &found, &own, &size), NVC_ERROR_DAMAGED);
  }
}

}  // namespace
}  // namespace nvc::test
