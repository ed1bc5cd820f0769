// Whole streams: seeking, going on after damage, and joining.
#include <gmock/gmock.h>

#include "codec/container/container_layout.h"
#include "codec/container/stream_decoder.h"
#include "codec/container/stream_joiner.h"
#include "codec/container/stream_writer.h"
#include "codec/syntax/packet_syntax.h"
#include "tests/support/coding.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kFrames = 12;
constexpr int kKeyint = 4;
constexpr int kAudioPerFrame = 2;

struct Decoding {
  std::map<std::int64_t, ShownFrame> frames;
  std::vector<TrackPacket> audio;
  std::vector<Loss> losses;

  [[nodiscard]] std::vector<std::string> reports() const {
    std::vector<std::string> lines;
    for (const Loss& loss : losses) lines.push_back(loss.describe());
    return lines;
  }
  [[nodiscard]] bool names_as_lost(std::int64_t frame) const {
    return std::any_of(losses.begin(), losses.end(), [&](const Loss& loss) {
      return frame >= loss.first && frame < loss.end.value_or(frame + 1);
    });
  }
};

class Recovery : public testing::Test {
 protected:
  Recovery() {
    const Clip clip = make_clip(random_, {16, 16}, kFrames, 4);
    good_ = encode(one_thread_engine(), clip, {.keyint = kKeyint});
    header_ = {one_thread_engine().model_hash(),
               clip.format,
               {.tracks = {{.codec = "pcm_u8", .time_base = {1, 500}, .sample_rate = 500}}}};
    for (int index = 0; index < kAudioPerFrame * kFrames; ++index)
      audio_.push_back(
          {.timestamp = 10 * index, .duration = 10, .bytes = random_.integers<std::uint8_t>(5, 0, 255)});
    stream_ = write_stream(good_.packets);
  }

  [[nodiscard]] Bytes write_stream(const std::vector<Packet>& packets) const {
    Bytes bytes;
    StreamWriter writer([&](auto more) { bytes.insert(bytes.end(), more.begin(), more.end()); }, header_);
    for (const TrackPacket& packet : audio_) writer.add(packet);
    for (const Packet& packet : packets) writer.write(packet);
    writer.finish(1);
    return bytes;
  }

  static Decoding decode_all(const Bytes& stream, const FrameRange& range = {}, bool by_index = false) {
    ByteSource source = memory_source(stream);
    RandomAccess access{std::ssize(stream), [&](std::int64_t offset) {
                          source = memory_source(std::span(stream).subspan(offset));
                        }};
    ContainerReader reader([&](auto bytes) { return source(bytes); }, by_index ? access : RandomAccess());
    Decoding result;
    const auto show = [&](const Frame& frame, std::int64_t number, bool /*concealed*/) {
      EXPECT_TRUE(result.frames.empty() || number > result.frames.rbegin()->first);
      result.frames[number] = {{frame.data(), frame.data() + frame.layout.bytes()}, frame.timestamp};
    };
    decode_stream(one_thread_engine(), reader, range,
                  {show, [&](const Loss& loss) { result.losses.push_back(loss); },
                   [&](TrackPacket packet) { result.audio.push_back(std::move(packet)); }});
    return result;
  }

  // Each frame of the range is right, or else missing and named.
  [[nodiscard]] testing::AssertionResult is_honest(const Decoding& result, int first = 0,
                                                   int end = kFrames) const {
    std::size_t delivered = 0;
    for (int frame = first; frame < end; ++frame) {
      const auto found = result.frames.find(frame);
      const bool missing = found == result.frames.end();
      if (missing != result.names_as_lost(frame) || (!missing && found->second != good_.pictures[frame]))
        return testing::AssertionFailure() << "frame " << frame << testing::PrintToString(result.reports());
      delivered += missing ? 0 : 1;
    }
    return testing::AssertionResult(delivered == result.frames.size()) << "frames outside the range";
  }

  [[nodiscard]] std::ptrdiff_t offset_of(const Bytes& part) const {
    return std::search(stream_.begin(), stream_.end(), part.begin(), part.end()) - stream_.begin();
  }

  // Changes nothing before `at`, and returns where the unchanged rest began.
  int corrupt(Bytes& bytes, int at) {
    const int end = std::min(static_cast<int>(bytes.size()), at + random_.between(1, 60));
    const Bytes noise = random_.integers<std::uint8_t>(end - at, 0, 255);
    switch (random_.between(0, 4)) {
      case 0:
        bytes[at] ^= 1 << random_.between(0, 7);
        return at + 1;
      case 1:
        std::copy(noise.begin(), noise.end(), bytes.begin() + at);
        return end;
      case 2:
        bytes.erase(bytes.begin() + at, bytes.begin() + end);
        return end;
      case 3:
        bytes.insert(bytes.begin() + at, noise.begin(), noise.end());
        return at;
      default:
        bytes.resize(at);
        return static_cast<int>(stream_.size());
    }
  }

  Random random_{8};
  Encoding good_;
  StreamHeader header_;
  std::vector<TrackPacket> audio_;
  Bytes stream_;
};

TEST_F(Recovery, EveryRangeIsExactWithOrWithoutTheIndex) {
  for (int first = 0; first < kFrames; ++first) {
    for (const int count : {1, 2, 5, kFrames}) {
      const int end = std::min(first + count, kFrames);
      const Decoding result = decode_all(stream_, {first, first + count}, first > 0 && count % 2 == 0);
      EXPECT_THAT(result.reports(), IsEmpty()) << first << " " << count;
      EXPECT_TRUE(is_honest(result, first, end)) << first << " " << count;
      EXPECT_TRUE(result.audio ==
                  std::vector(audio_.begin() + kAudioPerFrame * first, audio_.begin() + kAudioPerFrame * end))
          << first << " " << count;
    }
  }
}

TEST_F(Recovery, CorruptionsCostOnlyTheirOwnGops) {
  std::vector<KeyframeEntry> starts = find_stream_end(stream_).value().index;
  starts.push_back({kFrames, std::ssize(stream_)});
  const auto header_bytes = static_cast<int>(starts.front().offset);
  for (int trial = 0; trial < 250; ++trial) {
    Bytes bytes = stream_;
    const int at = random_.between(header_bytes, static_cast<int>(bytes.size()) - 1);
    const int rest = corrupt(bytes, at);
    const Decoding result = decode_all(bytes);
    ASSERT_TRUE(is_honest(result)) << "trial " << trial;
    ASSERT_EQ(result.losses.empty(), bytes == stream_) << "trial " << trial;
    for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
      const bool untouched = starts[i + 1].offset <= at || starts[i].offset >= rest;
      ASSERT_TRUE(!untouched || result.frames.contains(starts[i + 1].frame - 1))
          << "trial " << trial << ": bytes " << at << " to " << rest << ", keyframe at " << starts[i].offset
          << testing::PrintToString(result.reports());
    }
  }
}

TEST_F(Recovery, GoesOnAfterPicturesThatDifferThoughChecksumsHold) {
  for (const int bad : {0, 3, 4, 7, 11}) {
    std::vector<Packet> packets = good_.packets;
    CodedFrame frame = parse_packet(packets[bad]);
    frame.picture_check = frame.picture_check.value() ^ 1;
    packets[bad] = write_packet(frame);
    const Decoding result = decode_all(write_stream(packets));
    EXPECT_TRUE(is_honest(result));
    ASSERT_THAT(result.reports(), testing::Contains(HasSubstr("differs from the encoder's")));
    EXPECT_EQ(result.losses[0].first / kKeyint, bad / kKeyint);
    EXPECT_LE(result.losses.back().end, (bad / kKeyint + 1) * kKeyint);
  }
}

TEST_F(Recovery, AKeyframeWithAnEarlierNumberRepeatsNoFrame) {
  Bytes spliced = write_stream(
      encode(one_thread_engine(), make_clip(random_, {16, 16}, kFrames), {.keyint = 2 * kKeyint}).packets);
  const auto second_keyframe = [](const Bytes& stream) {
    return find_stream_end(stream).value().index.at(1).offset;
  };
  spliced.resize(second_keyframe(spliced));
  spliced.insert(spliced.end(), stream_.begin() + second_keyframe(stream_), stream_.end());
  // decode_all() checks that the numbers rise.
  const Decoding result = decode_all(spliced, {kKeyint + 1, kFrames});
  EXPECT_THAT(result.reports(), testing::SizeIs(1));
  EXPECT_TRUE(result.frames.at(kFrames - 1) == good_.pictures.back());
}

TEST_F(Recovery, DamagedAudioCostsNoFrame) {
  // The first is in the middle of a segment, and the second before a keyframe.

  good_ = encode(one_thread_engine(), make_clip(random_, {16, 16}, kFrames), {.keyint = 10});
  stream_ = write_stream(good_.packets);
  for (const int packet : {3, 17}) {
    Bytes bytes = stream_;
    bytes[offset_of(audio_[packet].bytes)] ^= 1;
    for (const int end : {10, kFrames}) {
      const Decoding result = decode_all(bytes, {0, end});
      EXPECT_EQ(result.frames.size(), end);
      EXPECT_THAT(result.reports(), ElementsAre(HasSubstr("checksum does not match; no frame is lost")));
    }
  }
}

TEST_F(Recovery, DamageOutsideTheRangeIsNoNews) {
  stream_[offset_of(good_.packets[1].bytes)] ^= 1;
  stream_[offset_of(good_.packets[10].bytes)] ^= 1;
  EXPECT_THAT(decode_all(stream_, {5, 8}).reports(), IsEmpty());
  EXPECT_THAT(decode_all(stream_, {2, 6}).reports(), ElementsAre(HasSubstr("frames 2 to 3 are lost")));
}

TEST_F(Recovery, FalseSyncMarkersDoNotHideARealOne) {
  Bytes decoys;
  for (int count = 0; count < 1000; ++count) {
    decoys.insert(decoys.end(), {0, container::kKeyframeRecord, 0xB7, 0x9E, 9, 0xFF, 0x20});
  }
  stream_.insert(stream_.begin() + offset_of(good_.packets[1].bytes), decoys.begin(), decoys.end());
  EXPECT_THAT(decode_all(stream_).reports(), ElementsAre(HasSubstr("frames 1 to 3 are lost")));
}

TEST_F(Recovery, ARangeGetsPacketsThatLieFarFromItsFrames) {
  header_.metadata.tracks.push_back({.kind = TrackKind::kSubtitle, .time_base = {1, 25}});
  Bytes late;
  StreamWriter writer([&](auto more) { late.insert(late.end(), more.begin(), more.end()); }, header_);
  writer.add({.track = 1, .timestamp = 1, .duration = 10, .bytes = {'a'}});
  for (const Packet& packet : good_.packets) writer.write(packet);
  for (const TrackPacket& packet : audio_) writer.add(packet);
  writer.finish(1);
  for (const bool by_index : {false, true}) {
    for (const int first : {2, 9}) {
      std::vector<TrackPacket> expected{{.track = 1, .timestamp = first, .duration = 1, .bytes = {'a'}}};
      std::copy_n(audio_.begin() + kAudioPerFrame * first, kAudioPerFrame, std::back_inserter(expected));
      std::vector<TrackPacket> heard = decode_all(late, {first, first + 1}, by_index).audio;
      std::ranges::stable_sort(heard, std::greater(), &TrackPacket::track);
      EXPECT_TRUE(heard == expected) << first << " " << by_index << " " << heard.size();
    }
  }
}

TEST_F(Recovery, ARangeIsCutToTheSampleAndGetsItsPreroll) {
  header_.metadata.tracks[0].codec = "aac";
  for (TrackPacket& packet : audio_) packet.timestamp -= 3;
  const std::vector<TrackPacket> heard = decode_all(write_stream(good_.packets), {8, 9}, true).audio;
  ASSERT_EQ(heard.size(), 7);
  EXPECT_EQ(std::pair(heard[0].timestamp, heard[0].skip_start), std::pair(117L, 10U));
  EXPECT_EQ(std::pair(heard[4].timestamp, heard[4].skip_start), std::pair(157L, 3U));
  EXPECT_EQ(std::pair(heard[6].timestamp, heard[6].skip_end), std::pair(177L, 7U));
}

Bytes join(const std::vector<Bytes>& streams) {
  Bytes joined;
  StreamJoiner joiner;
  const auto each = [&](auto step) {
    for (const Bytes& stream : streams) {
      ContainerReader reader(memory_source(stream));
      (joiner.*step)(reader);
    }
  };
  each(&StreamJoiner::plan);
  joiner.start([&](auto more) { joined.insert(joined.end(), more.begin(), more.end()); });
  each(&StreamJoiner::copy);
  joiner.finish();
  return joined;
}

TEST_F(Recovery, JoinedStreamsFollowEachOtherInTime) {
  const Decoding result = decode_all(join({stream_, stream_}));
  ASSERT_EQ(result.frames.size(), 2 * kFrames);
  for (const auto& [number, frame] : result.frames)
    EXPECT_TRUE(frame == (ShownFrame{good_.pictures[number % kFrames].samples, number}));
  ASSERT_EQ(result.audio.size(), 2 * audio_.size());
  for (std::size_t i = 0; i < result.audio.size(); ++i) EXPECT_EQ(result.audio[i].timestamp, 10 * i);

  header_.format.frame_rate = {30, 1};
  header_.format.time_base = {1, 30};
  audio_.clear();
  const Decoding mixed = decode_all(join({stream_, write_stream(good_.packets)}));
  for (int number = 0; number < kFrames; ++number) {
    EXPECT_EQ(mixed.frames.at(number).timestamp, 6 * number);
    EXPECT_EQ(mixed.frames.at(kFrames + number).timestamp, 6 * kFrames + 5 * number);
  }
  header_.metadata.tracks[0].codec = "mp3";
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "its audio is mp3", [&] {
    join({stream_, write_stream(good_.packets)});
  }));
}

TEST_F(Recovery, JoinsGatherNoPrimingOrPadding) {
  audio_.push_back({.timestamp = 10 * kAudioPerFrame * kFrames, .duration = 10, .bytes = {1}});
  for (TrackPacket& packet : audio_) packet.timestamp -= 4;
  audio_.front().skip_start = 4;
  std::int64_t played = 0;
  for (const TrackPacket& packet : decode_all(join(std::vector(3, write_stream(good_.packets)))).audio) {
    EXPECT_EQ(packet.timestamp + packet.skip_start, played);
    played += packet.duration - packet.skip_start - packet.skip_end;
  }
  EXPECT_EQ(played, 3 * 10 * kAudioPerFrame * kFrames + 6);
}

TEST_F(Recovery, ACutJoinsByItsShownFrames) {
  Bytes cut;
  StreamWriter writer([&](auto more) { cut.insert(cut.end(), more.begin(), more.end()); }, header_);
  for (const TrackPacket& packet : audio_) writer.add(packet);
  const auto inspect = make_packet_inspector(header_.format);
  for (const Packet& packet : good_.packets) {
    const std::int64_t index = inspect(packet).index;
    writer.write(packet, index < 2 || index >= 9);
  }
  writer.finish(0);
  const Bytes joined = join({cut, cut});
  for (const int first : {0, 6, 7, 8}) {
    const Decoding result = decode_all(joined, {first, 99}, first % 2 == 0);
    ASSERT_EQ(result.frames.size(), 14 - first);
    for (const auto& [number, frame] : result.frames)
      EXPECT_TRUE(frame == (ShownFrame{good_.pictures[2 + number % 7].samples, 2 + number})) << number;
    EXPECT_EQ(result.audio.size(), kAudioPerFrame * result.frames.size());
  }
}

TEST_F(Recovery, AFailedWriteLeavesRoomForAValidEnd) {
  Bytes bytes;
  const auto sink = [&](auto more) {
    if (std::ssize(bytes) > offset_of(good_.packets[9].bytes)) throw Error(ErrorKind::kFailed, "full");
    bytes.insert(bytes.end(), more.begin(), more.end());
  };
  StreamWriter writer(sink, header_);
  for (const TrackPacket& packet : audio_) writer.add(packet);
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "full", [&] {
    for (const Packet& packet : good_.packets) writer.write(packet);
  }));
  const EarlyEnd end = writer.early_end().value();
  ASSERT_LE(end.offset + std::ssize(end.record), std::ssize(bytes));
  bytes.resize(end.offset);
  bytes.insert(bytes.end(), end.record.begin(), end.record.end());
  const Decoding result = decode_all(bytes);
  EXPECT_THAT(result.reports(), IsEmpty());
  EXPECT_EQ(result.frames.size(), end.frames);
  EXPECT_GE(end.frames, 8);
}

}  // namespace
}  // namespace nvc::test
