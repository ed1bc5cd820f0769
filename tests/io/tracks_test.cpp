// Tracks, tags and side data from a reader to a writer.
#include "tests/io/libav_fixture.h"
#include "tests/support/expect_error.h"

namespace nvc::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr std::size_t kBytesPerSecond = 96000;

class Tracks : public Libav {
 protected:
  void make_rich_film() const {
    write("a.srt", "1\n00:00:00,100 --> 00:00:00,600\nGrüß Gott\n");
    write("a.txt",
          ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=3\ntitle=Dawn\n"
          "[CHAPTER]\nTIMEBASE=1/10\nSTART=3\nEND=10\ntitle=Noon\n");
    ffmpeg("-frames:v 1 cover.png");
    film(1, 1,
         "-i a.srt -i a.txt -map 0 -map 1 -map 2 -map_chapters 3 -c:v libx264 -c:a pcm_s16le -disposition:a "
         "comment "
         "-metadata:s:a language=deu -metadata:s:v stereo_mode=top_bottom -metadata:s:v timecode=01:02:03:04 "
         "-metadata title=Ausflug -metadata location=+48.5000+011.2500/ -metadata "
         "creation_time=2019-08-07T06:05:04Z "
         "-attach cover.png -metadata:s:t:0 mimetype=image/png -attach a.txt -metadata:s:t:1 "
         "mimetype=font/ttf "
         "-metadata:s:t:1 filename=a.ttf a.mkv");
  }

  // All that the ffmpeg command tells of a file, and its subtitles.
  [[nodiscard]] std::string report(const std::string& name) const {
    return run("ffmpeg -i " + name + " -f srt - 2>&1");
  }

  [[nodiscard]] static std::vector<std::string> codecs(const Video& video) {
    std::vector<std::string> names;
    for (const Track& track : video.metadata.tracks) names.push_back(track.codec);
    return names;
  }
};

TEST_F(Tracks, EverythingComesOutOfBothContainers) {
  make_rich_film();
  const Video video = read_tracks("a.mkv");
  EXPECT_THAT(save(video, "b.mkv"), Not(HasSubstr("dropping")));
  EXPECT_THAT(save(video, "b.mp4"), HasSubstr("attachment, which this libav cannot put in it; MKV keeps it"));
  save(read_tracks("b.mp4"), "c.mkv");
  for (const std::string name : {"b.mkv", "b.mp4", "c.mkv"}) {
    const std::string text = report(name);
    for (const char* part :
         {"00:00:00,100 --> 00:00:00,600\nGrüß Gott", "Dawn", "Noon", "(comment)", "(deu)", "top and bottom",
          "01:02:03:04", "Ausflug", "+48.5000+011.2500", "2019-08-07T06:05:04", "(attached pic)"})
      EXPECT_THAT(text, HasSubstr(part)) << name;
  }
  EXPECT_EQ(read_tracks("b.mkv").metadata.tracks, video.metadata.tracks);
}

TEST_F(Tracks, OverlappingSubtitlesKeepTheirTimesInMp4) {
  write("a.srt", "1\n00:00:00,000 --> 00:00:00,300\nSign\n\n2\n00:00:00,100 --> 00:00:00,200\nSpeech\n");
  ffmpeg("-i a.srt a.mkv");
  save(read_tracks("a.mkv"), "b.mp4");
  EXPECT_THAT(run("ffmpeg -v error -i b.mp4 -f srt - | tr -d '\r'"),
              AllOf(HasSubstr("00,100 --> 00:00:00,200\nSign\nSpeech"),
                    HasSubstr("00,200 --> 00:00:00,300\nSign\n")));
}

TEST_F(Tracks, APlainClipHasNoMetadata) {
  ffmpeg("-c:v libx264 a.mp4 -c:v libx264 a.mkv -c:v libx264 a.ts a.avi a.mpg");
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.avi", "a.mpg"})
    EXPECT_TRUE(read_tracks(name).metadata == Metadata()) << name;
}

TEST_F(Tracks, PrivateThingsAndStreamsCanBeLeftOut) {
  make_rich_film();
  const Video bare = read_tracks("a.mkv", {.drop_metadata = true});
  EXPECT_THAT(codecs(bare), ElementsAre("pcm_s16le", "ass", testing::_));
  EXPECT_THAT(bare.metadata.file.tags, IsEmpty());
  EXPECT_THAT(bare.metadata.chapters.at(0).tags, IsEmpty());
  EXPECT_THAT(bare.metadata.video.tags, ElementsAre(Tag{"stereo_mode", "top_bottom"}));
  EXPECT_THAT(bare.metadata.tracks.at(0).properties.tags, ElementsAre(Tag{"language", "deu"}));

  EXPECT_THAT(codecs(read_tracks("a.mkv", {.maps = {"s", "0:a:m:language:deu", "d?"}})),
              ElementsAre("ass", "pcm_s16le"));
  EXPECT_THAT(codecs(read_tracks("a.mkv", {.drop_audio = true, .maps = {"-t"}})), ElementsAre("ass", "png"));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "matches no stream",
                         [&] { read_all(path("a.mkv"), {.maps = {"a:1"}}); }));
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "specifier", [&] { read_all(path("a.mkv"), {.maps = {"x"}}); }));
}

TEST_F(Tracks, ARangeHasItsOwnSoundSubtitlesChaptersAndTimecode) {
  make_rich_film();
  save(read_tracks("a.mkv", {.max_frames = 10, .first_frame = 10}), "b.mkv");
  const std::size_t part = kBytesPerSecond * 4 / 10;
  EXPECT_TRUE(sound_of("b.mkv") == sound_of("a.mkv").substr(part, part));
  EXPECT_THAT(report("b.mkv"),
              AllOf(HasSubstr("00:00:00,000 --> 00:00:00,200\nGrüß"), HasSubstr("01:02:03:14"),
                    HasSubstr("start 0.000000, end 0.400000"), Not(HasSubstr("Dawn"))));
}

TEST_F(Tracks, ARangeOfAPipeHasTheSoundThatLagsBehindIt) {
  film(8, 8, "-c:v libx264 -c:a aac -movflags frag_keyframe+empty_moov a.mp4 && mkfifo pipe");
  run("cat a.mp4 > pipe 2>&- &");
  save(read_tracks("pipe", {.max_frames = 10, .first_frame = 25}), "b.mkv");
  EXPECT_NEAR(sound_of("b.mkv").size(), 0.4 * kBytesPerSecond + 1024, 1024);
}

TEST_F(Tracks, ASecondVideoIsCopiedOrChosen) {
  ffmpeg("-map 0 -map 0 -filter:v:1 scale=32:24 -c:v libx264 a.mkv");
  const ReaderOptions second{.maps = {"v:1"}};
  save(read_tracks("a.mkv"), "b.mp4");
  const Video chosen = read_all(path("a.mkv"), second);
  EXPECT_EQ(chosen.format.layout.width, 32);
  EXPECT_EQ(read_all(path("b.mp4"), second).samples, chosen.samples);
}

TEST_F(Tracks, SoundThatAnOutputCannotHoldIsConverted) {
  film(0.4, 0.4,
       "-c:v libx264 -ac 2 -c:a pcm_bluray a.m2ts -c:v mpeg2video -ac 2 -c:a pcm_dvd -sample_fmt s32 a.vob "
       "-c:a pcm_u8 a.avi -c:a pcm_f32be a.mov -c:a adpcm_ms b.avi -c:a wmav2 a.wmv");
  for (const auto& [input, output] :
       {std::pair("a.m2ts", "b.mkv"), std::pair("a.vob", "b.mp4"), std::pair("a.avi", "b.mp4"),
        std::pair("a.mov", "b.mkv"), std::pair("b.avi", "b.mp4")}) {
    EXPECT_THAT(save(read_tracks(input), output), HasSubstr("without loss")) << input;
    EXPECT_TRUE(sound_of(output) == sound_of(input)) << input;
  }
  save(read_tracks("a.wmv"), "b.mp4");
  // libav's reader shortens an MP4 track by as much as it starts late, which is one packet here.
  EXPECT_NEAR(sound_of("b.mp4").size(), sound_of("a.wmv").size(), 4096);
}

TEST_F(Tracks, JoinsGatherNoPadding) {
  constexpr int kParts = 20;
  film(0.2, 0.3, "-c:v libx264 -c:a aac a.mp4");
  const Video part = read_tracks("a.mp4", {.max_frames = 4});
  Video all = part;
  for (int count = 1; count < kParts; ++count) {
    all.samples.insert(all.samples.end(), part.samples.begin(), part.samples.end());
    for (const std::int64_t time : part.timestamps)
      all.timestamps.push_back(time + count * 4 * part.timestamps[1]);
    for (const TrackPacket& packet : part.packets) all.packets.emplace_back(packet).timestamp += count * 7680;
  }
  for (const auto& [name, slack] : {std::pair("b.mkv", 0), std::pair("b.mp4", 2048)}) {
    save(all, name);
    EXPECT_NEAR(sound_of(name).size(), kParts * 0.16 * kBytesPerSecond, slack + 1) << name;
  }
}

TEST_F(Tracks, SideDataSurvivesTheSecondEncode) {
  const auto text = [](const std::string& type, const std::string& bytes) {
    return SideData{type, {bytes.begin(), bytes.end()}};
  };
  // One window with a peak of 400 cd/m², three maxima and a mean, no percentiles and no curve.
  const SideData hdr{"hdr10_plus", {1, 0x40, 0, 0x0C, 0x80, 0x13, 0x88, 9, 0xC4, 4, 0xE2, 0, 0x7D, 0, 0, 0}};
  const SideData captions{"a53_cc", {0xFC, 0, 0, 0xFC, 0x94, 0x2C}};
  const SideData note = text("sei_unregistered", std::string(300, 'n'));
  for (const int depth : {8, 10}) {
    Video video{{.layout = {64, 48, depth}}, {}, {0, 1, 2}};
    video.samples.assign(3, wave_samples(video.format.layout, 0));
    video.metadata.video.side_data = {text("icc_profile", "any bytes"), text("stereo3d", "side by side;0;"),
                                      text("spherical", "cubemap;65536;0;0;0;0;0;0;2;")};
    video.metadata.file.tags = {{"com.example.lens", "wide"}};
    video.metadata.tracks = {{.kind = TrackKind::kFrameData, .time_base = video.format.time_base}};
    video.packets = {{.timestamp = 1, .side_data = {captions, note}}};
    if (depth == 10) video.packets[0].side_data.push_back(hdr);
    save(video, "a.mp4");
    const Video back = read_tracks("a.mp4");
    EXPECT_EQ(back.metadata.video.side_data, video.metadata.video.side_data);
    EXPECT_EQ(back.metadata.file.tags, video.metadata.file.tags);
    EXPECT_DOUBLE_EQ(times_of(back).at(0), 0.04);
    EXPECT_THAT(back.packets.at(0).side_data, testing::UnorderedElementsAreArray(video.packets[0].side_data));
    EXPECT_THAT(read_tracks("a.mp4", {.drop_metadata = true}).packets.at(0).side_data,
                AllOf(Contains(captions), Not(Contains(note))));
  }
}

TEST_F(Tracks, NonsenseInAStreamCostsOnlyItself) {
  Video video = read_all(path("in.y4m"));
  video.metadata.video.side_data = {{"stereo3d", {'9', ';'}}, {"spherical", {}}, {"unheard_of", {1}}};
  video.metadata.tracks = {{.codec = "h264", .time_base = {1, 1}, .sample_rate = 1},
                           {.codec = "pcm_s16le", .time_base = {1, 1}, .sample_rate = -1},
                           {.kind = TrackKind::kAttachment, .time_base = {1, 1}}};
  video.packets = {{.track = 0, .bytes = {1}}, {.track = 1, .bytes = {1}}};
  for (const std::string name : {"a.mp4", "a.mkv"}) {
    EXPECT_THAT(save(video, name), AllOf(HasSubstr("dropping the h264 audio"), HasSubstr("unheard_of")));
    const Video back = read_tracks(name);
    EXPECT_EQ(back.samples.size(), 10);
    EXPECT_TRUE(back.metadata == Metadata());
  }
}

}  // namespace
}  // namespace nvc::test
