// Seeking, joining, audio and embedded models.
#include <nlohmann/json.hpp>

#include "codec/common/engine.h"
#include "io/video_reader.h"
#include "nn/model_file.h"
#include "tests/cli/cli.h"
#include "tests/support/coding.h"

namespace nvc::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class CliWithLibav : public Cli {
 protected:
  void SetUp() override {
    if (!libav_version()) GTEST_SKIP() << "built without libav";
  }

  // One second of video with uneven frame times, and a tone. `output` has its options too.
  void make_film(const std::string& output, const std::string& tone_options = "") const {
    write("long.y4m", y4m_text(kClipLayout, 25));
    succeeds("ffmpeg -v error -y -i long.y4m " + tone_options +
             " -f lavfi -i sine=r=48000:d=1 -vf 'settb=1/1000,setpts=N*40+mod(N\\,3)*7' -fps_mode passthrough"
             " -enc_time_base:v 1/1000 -bf 0 " +
             output);
  }

  [[nodiscard]] std::string sound_of(const std::string& file) const {
    return output_of("ffmpeg -v error -i " + file + " -map 0:a:0 -c copy -f data -");
  }

  // In seconds from the first frame.
  [[nodiscard]] std::vector<double> times_of(const std::string& file, const std::string& kind) const {
    const json packets = json::parse(output_of("ffprobe -v error -of json -show_packets " + file))["packets"];
    std::map<std::string, std::vector<double>> times;
    for (const json& packet : packets)
      times[packet.at("codec_type")].push_back(std::stod(packet.at("pts_time").get<std::string>()));
    const double zero = times.at("video").front();
    for (double& time : times[kind]) time -= zero;
    return times[kind];
  }

  void expect_same_sound_and_times(const std::string& a, const std::string& b) const {
    EXPECT_TRUE(!sound_of(a).empty() && sound_of(a) == sound_of(b)) << a << " " << b;
    for (const char* kind : {"video", "audio"})
      EXPECT_THAT(times_of(b, kind), testing::Pointwise(testing::DoubleNear(0.002), times_of(a, kind))) << b;
  }
};

TEST_F(Cli, SeekIsExactInFilesAndPipes) {
  succeeds(R"(nvc encode in.y4m --keyint 4 -o a.nvc --recon all.yuv
              nvc decode a.nvc --seek 5 --frames 4 -o part.yuv
              cat a.nvc | nvc decode - --seek 5 --frames 4 -o piped.yuv; cmp part.yuv piped.yuv
              nvc encode in.y4m --keyint 4 --seek 4 --frames 4 -o b.nvc --recon b.yuv
              cat in.y4m | nvc encode - --keyint 4 --seek 4 --frames 4 -o - | cmp - b.nvc)");
  const std::size_t size = kClipLayout.bytes();
  EXPECT_EQ(read("part.yuv"), read("all.yuv").substr(5 * size, 4 * size));
  EXPECT_EQ(read("b.yuv"), read("all.yuv").substr(4 * size, 4 * size));
  for (const char* command :
       {"nvc decode a.nvc -o x.yuv", "cat a.nvc | nvc decode - -o x.yuv", "nvc encode in.y4m -o x.nvc"})
    fails(std::string(command) + " --seek 10", 1, "has no frame 10; its last is 9");
}

TEST_F(Cli, ConcatOfSegmentsIsTheWholeEncode) {
  succeeds(R"(nvc encode in.y4m --keyint 4 -o whole.nvc
              for first in 0 4 8; do nvc encode in.y4m --keyint 4 --seek $first --frames 4 -o $first.nvc; done
              cat 4.nvc | nvc concat 0.nvc - 8.nvc -o - | cmp - whole.nvc)");
  fails("printf 123456 | nvc encode - --size 2x2 -o b.nvc --quiet; nvc concat 0.nvc b.nvc -o x.nvc", 1,
        "b.nvc: cannot follow");
  fails("head -c -1 4.nvc > cut.nvc; nvc concat 0.nvc cut.nvc -o x.nvc", 1, "cut.nvc: damaged");
  fails("nvc concat 0.nvc 4.nvc -y -o 4.nvc", 1, "is the input");
  EXPECT_FALSE(names().contains("x.nvc"));
}

TEST_F(Cli, SegmentsWithSceneCutsJoinIntoTheEncodeWithTheirKeyframes) {
  Random random(4);
  std::string text = "YUV4MPEG2 W32 H32 F25:1\n";
  for (const int frames : {5, 34, 1, 7}) {
    for (const Frame& frame : make_clip(random, {32, 32}, frames).frames)
      text.append("FRAME\n").append(frame.data(), frame.data() + frame.layout.bytes());
  }
  write("cuts.y4m", text);
  succeeds(R"(nvc encode cuts.y4m --keyframe-every 38 -o whole.nvc
              for first in 0 38; do nvc encode cuts.y4m --keyframe-every 38 --seek $first --frames 38 -o $first.nvc; done
              nvc concat 0.nvc 38.nvc -o - | cmp - whole.nvc)");
  const std::vector<int> keyframes =
      json::parse(output_of("nvc info --json whole.nvc")).at("keyframe_numbers");
  EXPECT_THAT(keyframes, testing::IsSupersetOf({0, 5, 38}));
}

TEST_F(Cli, EmbeddedModelOutlivesItsFile) {
  Model model = *default_model();
  for (float& step : std::get<std::vector<float>>(model.arrays.at("steps"))) step *= 1.25F;
  const std::vector<std::uint8_t> file = serialise_model(model);
  write("own.nvm", {file.begin(), file.end()});
  succeeds(R"(nvc encode in.y4m --model own.nvm --keyint 4 --embed-model -o a.nvc --recon r.yuv
              nvc encode in.y4m --model own.nvm --keyint 4 -o bare.nvc
              cat a.nvc | nvc decode - -o a.yuv; cmp a.yuv r.yuv
              nvc concat a.nvc bare.nvc -o both.nvc; nvc decode both.nvc --seek 10 -o b.yuv; cmp b.yuv r.yuv)");
  EXPECT_EQ(json::parse(output_of("nvc info --json a.nvc")).at("embedded_model_bytes"), file.size());
  fails("nvc verify bare.nvc", 1, "needs model");

  std::string damaged = read("a.nvc");
  damaged[1000] ^= 1;
  write("bad.nvc", damaged);
  fails("nvc verify bad.nvc", 1, "embedded model is damaged");
  fails("nvc decode bad.nvc --model own.nvm -o c.yuv", 3, "no frame is lost");
  EXPECT_EQ(read("c.yuv"), read("r.yuv"));
}

TEST_F(Cli, ExtremeFrameRatesWork) {
  for (const std::string rate : {"2147483647/1", "1/2147483647"}) {
    succeeds("nvc encode in.y4m --frames 3 -y -o a.nvc --fps " + rate + "; nvc verify a.nvc");
    EXPECT_EQ(json::parse(output_of("nvc info --json a.nvc")).at("frame_rate"), rate);
  }
  fails("nvc encode in.y4m -o b.nvc --fps 2147483648", 2, "--fps");
}

TEST_F(CliWithLibav, AudioIsCopiedInStep) {
  const std::pair<std::string, std::string> films[] = {{"-c:a aac a.mp4", ""},
                                                       {"-c:a aac a.mkv", "-itsoffset 0.3"},
                                                       {"-c:a libopus a.mkv", ""},
                                                       {"-c:a ac3 -c:v libx264 a.ts", "-itsoffset -0.3"}};
  for (const auto& [output, tone_options] : films) {
    SCOPED_TRACE(output);
    make_film("-metadata:s:a language=fra " + output, tone_options);
    const std::string input = output.substr(output.rfind(' ') + 1);
    succeeds("nvc encode " + input +
             " -y -o a.nvc; nvc decode a.nvc -y -o b.mp4; nvc decode a.nvc -y -o b.mkv");
    for (const std::string copy : {"b.mp4", "b.mkv"}) {
      expect_same_sound_and_times(input, copy);
      EXPECT_THAT(output_of("ffprobe -v error -show_streams " + copy), HasSubstr("language=fra"));
    }
  }
}

TEST_F(CliWithLibav, SegmentsShareOutTheAudioAndTheTimes) {
  make_film("-c:a pcm_s16le a.mkv");
  succeeds(R"(for first in 0 10 20; do nvc encode a.mkv --seek $first --frames 10 -o $first.nvc; done
              nvc concat 0.nvc 10.nvc 20.nvc -o a.nvc; nvc decode a.nvc -o b.mkv
              nvc decode 10.nvc -o encoded.mkv; nvc decode a.nvc --seek 10 --frames 10 -o decoded.mkv)");
  expect_same_sound_and_times("a.mkv", "b.mkv");
  expect_same_sound_and_times("encoded.mkv", "decoded.mkv");
}

TEST_F(CliWithLibav, PcmReachesMp4WithoutLoss) {
  for (const std::string codec : {"pcm_s16le", "pcm_s24le -ac 2", "pcm_mulaw"}) {
    make_film("-c:a " + codec + " a.mov");
    succeeds(R"(nvc encode a.mov -y -o a.nvc; nvc decode a.nvc -y -o b.mp4
                ffmpeg -v error -y -i a.mov -f s32le a.pcm; ffmpeg -v error -i b.mp4 -f s32le - | cmp - a.pcm)");
    EXPECT_NEAR(times_of("b.mp4", "audio").at(0), 0, 0.002) << codec;
  }
}

TEST_F(CliWithLibav, AudioThatAnEditListHidesStaysOut) {
  make_film("-c:a aac a.mp4");
  succeeds(
      "ffmpeg -v error -ss 0.6 -i a.mp4 -c copy cut.mp4; nvc encode cut.mp4 -o a.nvc; nvc decode a.nvc -o "
      "b.mkv");
  EXPECT_NEAR(times_of("b.mkv", "audio").at(0), -0.03, 0.02);
}

TEST_F(CliWithLibav, AudioGoesThroughPipes) {
  make_film("-c:a aac a.mp4");
  const std::string piped = R"(-y -o a.nvc; rm -f p.mp4; mkfifo p.mp4
                               nvc decode a.nvc -o p.mp4 & cat p.mp4 > b.mp4; wait $!)";
  succeeds("nvc encode a.mp4 " + piped + "; ffmpeg -v error -i a.mp4 -c copy a.ts");
  EXPECT_TRUE(sound_of("a.mp4") == sound_of("b.mp4"));
  succeeds("nvc encode a.ts " + piped);
  EXPECT_TRUE(sound_of("a.mp4") == sound_of("b.mp4"));
}

TEST_F(CliWithLibav, DroppedAudioIsAnnounced) {
  make_film("-c:a wmav2 a.mkv");
  EXPECT_THAT(run("nvc encode a.mkv --fps 30 -o b.nvc").err, HasSubstr("dropping audio (--fps"));
  EXPECT_THAT(run("nvc encode a.mkv --no-audio -o c.nvc").err, HasSubstr("dropping audio"));
  EXPECT_EQ(json::parse(output_of("nvc info --json c.nvc")).at("audio").size(), 0);
  EXPECT_THAT(run("nvc encode a.mkv -o a.nvc; nvc decode a.nvc -o a.y4m").err, HasSubstr("audio; MP4"));
  EXPECT_THAT(run("nvc decode a.nvc -o a.mp4").err, HasSubstr("converting the wmav2 audio"));
}

}  // namespace
}  // namespace nvc::test
