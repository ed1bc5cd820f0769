// The writer and the reader.
#include "tests/api/fixture.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

class ApiStream : public Api {
 protected:
  ApiStream() {
    for (const Frame& frame : clip_.frames) audio_.push_back({0, frame.timestamp, 1, 2, 3, {4, 5}});
  }

  static nvc_stream_info describe(const nvc_reader* reader) {
    nvc_stream_info info{.struct_size = sizeof info};
    EXPECT_EQ(nvc_reader_describe(reader, &info), NVC_OK);
    return info;
  }

  [[nodiscard]] std::vector<ShownFrame> pictures(int first, int end) const {
    return {encoding_.pictures.begin() + first, encoding_.pictures.begin() + end};
  }

  Encoding encoding_ = encode(fastest_engine(), clip_, {.keyint = 3});
};

TEST_F(ApiStream, KeepsItsFormatAndModelAndCanSeek) {
  format_.primaries = 9;
  format_.quarter_turns = 3;
  format_.mastering_xy[7] = 16450;
  format_.max_fall = 400;
  MemoryFile file = write_file(encoding_.packets, "embed-model=1");
  const auto reader = make_reader(file.io());
  ASSERT_EQ(nvc_reader_format(reader.get(), &(format_ = {.struct_size = sizeof format_})), NVC_OK);
  EXPECT_EQ(std::tuple(format_.primaries, format_.quarter_turns, format_.mastering_xy[7], format_.max_fall),
            std::tuple(9, 3, 16450, 400));
  const nvc_stream_info info = describe(reader.get());
  EXPECT_EQ(std::tuple(info.frames, info.last_duration, info.model_size, info.audio_tracks),
            std::tuple(kFrames, 5, default_model_file().size(), 1));
  engine_ = make(nvc_engine_destroy, nvc_engine_create, info.model, info.model_size, nullptr);
  const auto decoder = make_decoder();
  engine_.reset();

  for (const int first : {0, 3, 6}) {
    ASSERT_EQ(nvc_reader_seek(reader.get(), first + 1), NVC_OK);
    ASSERT_EQ(nvc_decoder_reset(decoder.get()), NVC_OK);
    for (nvc_packet packet{.struct_size = sizeof packet}; nvc_reader_read(reader.get(), &packet) == NVC_OK;)
      EXPECT_EQ(nvc_decoder_send(decoder.get(), &packet), NVC_OK);
    std::fill_n(encoding_.pictures.begin(), first, ShownFrame{});
    EXPECT_TRUE(drain(decoder.get()) == encoding_.pictures) << first;
  }
  EXPECT_EQ(losses_, "");
  EXPECT_TRUE(is_error(nvc_reader_seek(reader.get(), kFrames), NVC_ERROR_USAGE, "no such frame"));
}

TEST_F(ApiStream, IsCopiedWithoutAnEngine) {
  MemoryFile file = write_file(encoding_.packets, nullptr);
  const auto reader = make_reader(file.io());
  nvc_audio_track track{.struct_size = sizeof track};
  ASSERT_EQ(nvc_reader_format(reader.get(), &format_), NVC_OK);
  ASSERT_EQ(nvc_reader_track(reader.get(), 0, &track), NVC_OK);
  EXPECT_TRUE(api::import_track(track) == track_);
  EXPECT_STREQ(track.language, "fra");
  EXPECT_TRUE(is_error(nvc_reader_track(reader.get(), 1, &track), NVC_ERROR_USAGE, "no such track"));
  std::vector<Packet> packets;
  std::vector<std::int64_t> timestamps;
  for (nvc_packet packet{.struct_size = sizeof packet}; nvc_reader_read(reader.get(), &packet) == NVC_OK;) {
    packets.push_back({{packet.data, packet.data + packet.size}, packet.keyframe != 0});
    timestamps.push_back(packet.timestamp);
  }
  EXPECT_THAT(timestamps, ElementsAre(-7, -3, -6, 2, 18, 9, 29, 57, 42));
  EXPECT_TRUE(file.audio == audio_);
  engine_.reset();
  EXPECT_EQ(write_file(packets, nullptr).bytes, file.bytes);
}

TEST_F(ApiStream, DecodesExactRangesWithTheirAudioAgainAndAgain) {
  MemoryFile file = write_file(encoding_.packets, nullptr);
  const auto reader = make_reader(file.io());
  ASSERT_EQ(nvc_reader_decode(reader.get(), engine_.get(), "seek=4 frames=3"), NVC_OK) << nvc_last_error();
  EXPECT_TRUE(std::exchange(file.frames, {}) == pictures(4, 7));
  EXPECT_TRUE(std::exchange(file.audio, {}) == std::vector(audio_.begin() + 4, audio_.begin() + 7));
  EXPECT_EQ(describe(reader.get()).last_duration, 7 * 7 - 6 * 6);
  ASSERT_EQ(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_OK) << nvc_last_error();
  EXPECT_TRUE(file.frames == encoding_.pictures);
  EXPECT_TRUE(file.audio == audio_);
  EXPECT_TRUE(
      is_error(nvc_reader_decode(reader.get(), engine_.get(), "seek=9"), NVC_ERROR_FAILED, "no frame 9"));
}

TEST_F(ApiStream, CarriesAnyTrackAndTagForThoseWhoAsk) {
  const Properties properties{{{"location", "+1-2/"}}, {"forced"}, {{"icc", {0, 1}}}};
  metadata_ = {properties,
               {.roles = {"default"}},
               {{{1, 10}, 0, 5, {{"title", "One"}}}},
               {{.kind = TrackKind::kAttachment,
                 .properties = properties,
                 .time_base = {1, 1},
                 .setup = Bytes(70000, 7)},
                {.kind = TrackKind::kFrameData, .time_base = {1, 25}},
                track_}};
  const std::vector<TrackPacket> sound = audio_;
  for (TrackPacket& packet : audio_) packet.track = 2;
  audio_.push_back({.track = 1, .timestamp = 99, .side_data = {{"hdr10+", {9}}}});
  const MemoryFile written = write_file(encoding_.packets, nullptr);

  MemoryFile file = written;
  auto reader = make_reader(file.io(), "tracks=all");
  nvc_metadata metadata{.struct_size = sizeof metadata};
  ASSERT_EQ(nvc_reader_metadata(reader.get(), &metadata), NVC_OK);
  Metadata found = api::import_metadata(metadata);
  nvc_track track{.struct_size = sizeof track};
  for (int index = 0; index < describe(reader.get()).tracks; ++index) {
    ASSERT_EQ(nvc_reader_track(reader.get(), index, &track), NVC_OK);
    found.tracks.push_back(api::import_track(track));
  }
  EXPECT_TRUE(found == metadata_);
  ASSERT_EQ(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_OK) << nvc_last_error();
  EXPECT_TRUE(file.audio == audio_);

  // A program of the first release has shorter structures, and knows only audio.
  file = written;
  reader = make_reader(file.io());
  track = {.struct_size = offsetof(nvc_track, kind), .kind = 77};
  ASSERT_EQ(nvc_reader_track(reader.get(), 0, &track), NVC_OK);
  EXPECT_EQ(std::tuple(track.sample_rate, track.kind, describe(reader.get()).audio_tracks),
            std::tuple(48000, 77, 1));
  ASSERT_EQ(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_OK);
  EXPECT_TRUE(file.audio == sound);
}

TEST_F(ApiStream, HiddenFramesAreDecodedButNotShownOrCounted) {
  // Frames 0, 1 and 8: each third frame's packet comes before the second's.
  hidden_packets_ = {0, 2, 7};
  MemoryFile file = write_file(encoding_.packets, nullptr);
  const auto reader = make_reader(file.io());
  EXPECT_EQ(std::pair(describe(reader.get()).frames, describe(reader.get()).hidden_frames),
            std::pair(6L, 3L));
  ASSERT_EQ(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_OK) << nvc_last_error();
  EXPECT_TRUE(std::exchange(file.frames, {}) == pictures(2, 8));
  ASSERT_EQ(nvc_reader_decode(reader.get(), engine_.get(), "seek=4 frames=1"), NVC_OK);
  EXPECT_TRUE(file.frames == pictures(6, 7));

  const auto decoder = make_decoder();
  ASSERT_EQ(nvc_reader_seek(reader.get(), 2), NVC_OK);
  for (nvc_packet packet{.struct_size = sizeof packet}; nvc_reader_read(reader.get(), &packet) == NVC_OK;)
    EXPECT_EQ(nvc_decoder_send(decoder.get(), &packet), NVC_OK);
  std::vector<ShownFrame> expected(kFrames);
  std::copy_n(encoding_.pictures.begin() + 3, 5, expected.begin() + 1);
  EXPECT_TRUE(drain(decoder.get()) == expected);
}

TEST_F(ApiStream, APipeIsDecodedOnceAndItsLossesAreCounted) {
  encoding_.packets[3].bytes.resize(1);
  MemoryFile file = write_file(encoding_.packets, nullptr);
  file.bytes.pop_back();
  nvc_io io = file.io();
  io.seek = nullptr;
  const auto reader = make_reader(io);
  EXPECT_EQ(describe(reader.get()).frames, -1);
  EXPECT_TRUE(
      is_error(nvc_reader_decode(reader.get(), engine_.get(), "seek=2"), NVC_ERROR_DAMAGED, "cut short"));
  EXPECT_THAT(file.losses, ElementsAre(Pair(3, 3), Pair(kFrames, -1)));
  EXPECT_EQ(file.frames.size(), 4);
  EXPECT_TRUE(
      is_error(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_ERROR_USAGE, "seek function"));
}

TEST_F(ApiStream, ACallbackMayCancelOrFail) {
  MemoryFile file = write_file(encoding_.packets, nullptr);
  auto reader = make_reader(file.io());
  file.after_frame = [&] {
    nvc_reader_cancel(reader.get());
    return 0;
  };
  EXPECT_EQ(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_ERROR_CANCELLED);
  EXPECT_TRUE(file.losses.empty() && file.frames == pictures(0, static_cast<int>(file.frames.size())));

  file.position = 0;
  reader = make_reader(file.io());
  file.after_frame = [] { return -7; };
  EXPECT_TRUE(is_error(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_ERROR_FAILED,
                       "on_frame returned -7"));
}

TEST_F(ApiStream, MistakesAndFailuresAreNamed) {
  MemoryFile file{{'t', 'e', 'x', 't'}};
  nvc_io io = file.io();
  nvc_reader* reader = nullptr;
  EXPECT_TRUE(is_error(nvc_reader_create("", &io, &reader), NVC_ERROR_FAILED, "not an nvc"));
  EXPECT_TRUE(is_error(nvc_reader_create("", nullptr, &reader), NVC_ERROR_USAGE, "read function"));
  nvc_writer* none = nullptr;
  EXPECT_TRUE(is_error(nvc_writer_create(nullptr, &format_, "", &io, &none), NVC_ERROR_USAGE, "model_hash"));

  io.write = [](void* /*user*/, const std::uint8_t* /*bytes*/, std::size_t /*size*/) {
    return std::int64_t{-1};
  };
  const auto writer = make(nvc_writer_destroy, nvc_writer_create, engine_.get(), &format_, "", &io);
  const nvc_audio_track track{.struct_size = sizeof track, .codec = "aac"};
  EXPECT_TRUE(is_error(nvc_writer_add_track(writer.get(), &track), NVC_ERROR_USAGE, "time base"));
  const nvc_audio_packet sound = api::Exporter().packet(audio_.front());
  EXPECT_TRUE(is_error(nvc_writer_write_audio(writer.get(), &sound), NVC_ERROR_USAGE, "no track"));
  const nvc_packet packet = view_of(encoding_.packets.front());
  EXPECT_TRUE(is_error(nvc_writer_write(writer.get(), &packet), NVC_ERROR_FAILED, "cannot write"));
}

}  // namespace
}  // namespace nvc::test
