// What ranges and joins keep of the other tracks.
#include <nlohmann/json.hpp>

#include "io/video_reader.h"
#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

class Joining : public Cli {
 protected:
  void SetUp() override {
    if (!libav_version()) GTEST_SKIP() << "built without libav";
  }

  // Five frames a second, and a tone. `rest` has further inputs, options and the output.
  void make(double video_seconds, double sound_seconds, const std::string& rest) const {
    succeeds("ffmpeg -v error -f lavfi -i testsrc=16x16:r=5:d=" + std::to_string(video_seconds) +
             ",format=yuv420p -f lavfi -i sine=r=48000:d=" + std::to_string(sound_seconds) + " " + rest);
  }

  // With a subtitle and a chapter that both span the first second's end.
  void make_film() const {
    write("s.srt", "1\n00:00:00,600 --> 00:00:01,400\nAcross\n\n2\n00:00:01,700 --> 00:00:01,900\nLate\n");
    write("c.txt",
          ";FFMETADATA1\ntitle=Secret\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=15\ntitle=One\n"
          "[CHAPTER]\nTIMEBASE=1/10\nSTART=15\nEND=20\ntitle=Two\n");
    make(2, 2,
         "-i s.srt -i c.txt -map 0 -map 1 -map 2 -map_metadata 3 -map_chapters 3 -c:a flac -c:s copy a.mkv");
  }

  [[nodiscard]] std::string samples_of(const std::string& file) const {
    return output_of("ffmpeg -v error -i " + file + " -map 0:a -f s16le -");
  }
  [[nodiscard]] double sound_seconds(const std::string& file) const {
    return static_cast<double>(samples_of(file).size()) / 96000;
  }
  [[nodiscard]] std::string subtitles_of(const std::string& file) const {
    return output_of("ffmpeg -v error -i " + file + " -f srt -");
  }
  [[nodiscard]] json info_of(const std::string& file) const {
    return json::parse(output_of("nvc info --json " + file));
  }
};

TEST_F(Joining, SegmentsGiveBackTheInputsTracksAndChapters) {
  make_film();
  succeeds(R"(for first in 0 5; do nvc encode a.mkv --seek $first --frames 5 -o $first.nvc; done
              nvc concat 0.nvc 5.nvc -o a.nvc; nvc decode a.nvc -o b.mkv)");
  EXPECT_TRUE(samples_of("b.mkv") == samples_of("a.mkv"));
  EXPECT_EQ(subtitles_of("b.mkv"), subtitles_of("a.mkv"));
  EXPECT_EQ(info_of("a.nvc").at("chapters"), json::parse(R"([
      {"start_seconds": 0, "end_seconds": 1.5, "tags": {"title": "One"}},
      {"start_seconds": 1.5, "end_seconds": 2, "tags": {"title": "Two"}}])"));
}

TEST_F(Joining, ARangeKeepsItsShareOfTheChosenTracks) {
  make_film();
  succeeds(R"(nvc encode a.mkv --keyint 5 -o a.nvc; nvc decode a.nvc --seek 5 --frames 2 -o b.mp4
              nvc decode a.nvc --map -a --no-metadata -o c.mkv)");
  EXPECT_NEAR(sound_seconds("b.mp4"), 0.4, 0.1);
  EXPECT_THAT(subtitles_of("b.mp4"), testing::AllOf(HasSubstr("00,400\nAcross"), Not(HasSubstr("Late"))));
  const std::string probe = "ffprobe -v error -show_format -show_streams -show_chapters ";
  EXPECT_THAT(output_of(probe + "b.mp4"),
              testing::AllOf(HasSubstr("=Secret"), HasSubstr("=One"), Not(HasSubstr("=Two"))));
  EXPECT_THAT(output_of(probe + "c.mkv"),
              testing::AllOf(HasSubstr("subrip"), Not(HasSubstr("flac")), Not(HasSubstr("Secret"))));
  fails("nvc decode a.nvc --map a:1 -o d.mkv", 2, "matches no track");
}

TEST_F(Joining, ARangeFindsSoundThatWasMuxedLate) {
  make(8, 8, "-movflags frag_keyframe+empty_moov a.mp4");
  succeeds("cat a.mp4 | nvc encode - -o a.nvc; cat a.nvc | nvc decode - --seek 5 --frames 10 -o b.mkv");
  EXPECT_NEAR(sound_seconds("b.mkv"), 2, 0.05);
}

TEST_F(Joining, SoundThatOutlastsItsVideoDelaysTheNextStream) {
  make(0.4, 1, "-c:a flac a.mkv");
  make(0.6, 0.6, "-c:a flac b.mkv");
  succeeds(R"(nvc encode a.mkv -o a.nvc; nvc encode b.mkv -o b.nvc
              nvc concat a.nvc b.nvc -o c.nvc; nvc decode c.nvc -o c.mkv)");
  EXPECT_TRUE(samples_of("c.mkv") == samples_of("a.mkv") + samples_of("b.mkv"));
  EXPECT_NEAR(info_of("c.nvc").at("duration_seconds"), 1.6, 1e-9);
}

TEST_F(Joining, TwentyJoinsGatherNoPadding) {
  make(0.2, 0.2, "a.mp4");
  succeeds(R"(nvc encode a.mp4 -o a.nvc; nvc concat $(printf 'a.nvc %.0s' {1..20}) -o b.nvc
              nvc decode b.nvc -o b.mp4; nvc decode b.nvc -o b.mkv)");
  for (const char* file : {"b.mp4", "b.mkv"}) EXPECT_NEAR(sound_seconds(file), 4, 0.045) << file;
}

TEST_F(Joining, JoinsOfVorbisGatherNothing) {
  make(0.2, 0.2, "-s 32x32 -c:v libtheora -c:a libvorbis a.ogv");
  succeeds(R"(nvc encode a.ogv -o a.nvc; nvc concat $(printf 'a.nvc %.0s' {1..20}) -o b.nvc
              nvc decode b.nvc -o b.mp4; nvc decode b.nvc -o b.mkv)");
  for (const char* file : {"b.mp4", "b.mkv"}) EXPECT_NEAR(sound_seconds(file), 4, 0.025) << file;
}

TEST_F(Joining, AudioThatDiffersIsConverted) {
  make(0.4, 0.4, "-c:a aac -ar 44100 a.mp4");
  make(0.6, 0.6, "-c:a pcm_s16le b.mkv");
  succeeds(R"(nvc encode a.mp4 -o a.nvc; nvc encode b.mkv -o b.nvc
              nvc concat a.nvc b.nvc -o c.nvc; nvc decode c.nvc -o c.mp4)");
  EXPECT_NEAR(sound_seconds("c.mp4"), 1, 0.001);
  EXPECT_TRUE(samples_of("c.mp4").ends_with(samples_of("b.mkv")));
}

TEST_F(Joining, ConvertedSoundIsCutExactly) {
  make(2, 2, "-c:v wmv2 -c:a wmav2 a.wmv");
  succeeds("nvc encode a.wmv --seek 3 --frames 3 -o a.nvc; nvc decode a.nvc -o a.mp4");
  EXPECT_NEAR(sound_seconds("a.mp4"), 0.6, 0.005);
}

TEST_F(Joining, BroadcastSoundThatChangesPartWayIsStillPlayed) {
  make(0.6, 0.6, "-c:a aac a.ts");
  make(0.6, 0.6, "-c:a aac -ar 24000 -ac 2 b.ts");
  make(0.6, 0.6, "-c:a ac3 c.ts");
  succeeds(R"(cat a.ts b.ts | nvc encode - -o b.nvc; nvc decode b.nvc -o b.mkv; nvc decode b.nvc -o b.mp4
              cat a.ts c.ts | nvc encode - -o c.nvc; nvc decode c.nvc -o c.mkv)");
  for (const char* file : {"b.mp4", "b.mkv"})
    EXPECT_NEAR(sound_seconds(file), sound_seconds("a.ts") + sound_seconds("b.ts"), 0.05) << file;
  EXPECT_EQ(output_of("ffprobe -v quiet -select_streams v -show_packets c.mkv | grep -c ^pts="), "6\n");
}

TEST_F(Joining, AFullDiskLeavesAShorterFileThatPlays) {
  make(3, 3, "-ac 2 -c:a pcm_f32le a.mkv");
  succeeds("nvc encode a.mkv -o a.nvc");
  for (const std::string file : {"b.mkv", "b.mp4"}) {
    const ShellResult result = run("ulimit -f 64; nvc decode a.nvc -o " + file);
    const std::string frames =
        output_of("ffmpeg -v error -xerror -i " + file + " -an -f framecrc - | grep -c ^0");
    EXPECT_EQ(result.code, 1);
    EXPECT_THAT(result.err, HasSubstr("; " + frames.substr(0, frames.size() - 1) + " frame"));
  }
}

TEST_F(Joining, AFileThatAListNamesIsNeverReplaced) {
  make(0.2, 0.2, "-f mpegts a.ts");
  succeeds("mkdir d; cp a.ts d/a.ts; cp a.ts d/b.ts");
  write("d/inner.txt", "ffconcat version 1.0\nfile a.ts\n  file 'b'\\.ts\n");
  write("outer.txt", "ffconcat version 1.0\nfile a.ts\nfile d/inner.txt\n");
  for (const std::string file : {"a.ts", "d/b.ts"})
    fails("nvc encode outer.txt -y -o " + file, 1, "is the input");
}

// The slow frames at its end would lower the mean rate.
TEST_F(Joining, ARangeDoesNotWaitForALongRecordingToBeRead) {
  make(1, 1, "-vf fps=25 -ac 8 -c:a s302m -sample_fmt s32 -strict -2 fast.ts");
  make(4, 0.1, "-ac 8 -c:a s302m -sample_fmt s32 -strict -2 slow.ts");
  succeeds("cat $(printf 'fast.ts %.0s' {1..20}) slow.ts > a.ts; nvc encode a.ts --frames 2 -o a.nvc");
  EXPECT_EQ(info_of("a.nvc").at("frame_rate"), "25/1");
}

TEST_F(Joining, AnImageOfASequenceIsNeverReplaced) {
  succeeds("ffmpeg -v error -i in.y4m -frames:v 2 f_%d.png");
  fails("nvc encode f_%d.png -y -o f_2.png", 1, "is the input");
  fails("nvc model compress --calibrate f_%d.png -y -o f_2.png", 1, "is the input");
  fails("mkdir e; ln -s ../f_1.png e/frames.csv; nvc eval f_%d.png -y -o e", 1, "is the input");
}

}  // namespace
}  // namespace nvc::test
