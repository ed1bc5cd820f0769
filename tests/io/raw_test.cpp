#include <gmock/gmock.h>

#include "codec/common/packet_spool.h"
#include "io/output_file.h"
#include "io/parse.h"
#include "io/video_writer.h"
#include "tests/io/read_all.h"
#include "tests/support/expect_error.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/y4m_text.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr FrameLayout kLayout{17, 9};

Video read_text(const std::string& name, const std::string& text, const ReaderOptions& options = {}) {
  const ScratchFolder folder;
  folder.write(name, text);
  return read_all(folder.path(name), options);
}

TEST(Parse, FrameRates) {
  const std::pair<const char*, Rational> cases[] = {{"25", {25, 1}},          {"30000/1001", {30000, 1001}},
                                                    {"29.97", {30000, 1001}}, {"23.976", {24000, 1001}},
                                                    {"12.5", {25, 2}},        {"30.00", {30, 1}}};
  for (const auto& [text, rate] : cases) EXPECT_EQ(parse_frame_rate(text), rate) << text;
  for (const char* text : {"", ".", "0", "-25", "25x", "1/0", "1.2.3", "1e3", "99999999999"})
    EXPECT_FALSE(parse_frame_rate(text)) << text;
}

TEST(Y4m, ComesBackByteForByte) {
  for (const std::string& text : {y4m_text({1, 1}, 2, "F2997:125 A0:0"), y4m_text({130, 70, 10}, 3),
                                  y4m_text(kLayout, 3, "F30000:1001 Ib A59:54 C420paldv XCOLORRANGE=FULL"),
                                  y4m_text(kLayout, 1, "F50:1 It A1:1 C420mpeg2 XCOLORRANGE=LIMITED")}) {
    const Video video = read_text("named_wrongly.yuv", text);
    const ScratchFolder folder;
    const auto writer = open_video_writer(folder.path("OUT.Y4M"), video.format);
    for (std::size_t i = 0; i < video.samples.size(); ++i)
      writer->write(frame_of(video.format.layout, video.samples[i], video.timestamps[i]));
    writer->finish(1, false);
    EXPECT_EQ(folder.read("OUT.Y4M"), text);
  }
}

TEST(Y4m, SkipsUnknownTagsAndFrameParameters) {
  const Video video =
      read_text("a", "YUV4MPEG2 W1 H1 I? XNOTE=" + std::string(200, 'x') + "\nFRAME XTAKE=1\nabc");
  EXPECT_THAT(video.samples, ElementsAre("abc"));
  EXPECT_THAT(video.notices, HasSubstr("25 fps"));
}

TEST(Y4m, SeveralThreadsReadALargeFrame) {
  const FrameLayout layout{1001, 703};
  std::string samples(2 * layout.bytes(), '\0');
  for (std::size_t at = 0; at < samples.size(); ++at) samples[at] = static_cast<char>(at % 251);
  const std::string first = samples.substr(0, layout.bytes());
  const std::string second = samples.substr(layout.bytes());
  const Video video = read_text(
      "cut.y4m", y4m_text(layout, 0) + "FRAME\n" + first + "FRAME X\n" + second + "FRAME\n" + first.substr(1),
      {.threads = 3});
  EXPECT_TRUE(video.samples == (std::vector{first, second}));
  EXPECT_THAT(video.damage, HasSubstr("cut short: frame 2"));
}

TEST(Y4m, CutFileKeepsWholeFrames) {
  const std::string text = y4m_text(kLayout, 3);
  for (const std::size_t missing : {std::size_t{1}, kLayout.bytes(), kLayout.bytes() + 3}) {
    const Video video = read_text("cut.y4m", text.substr(0, text.size() - missing));
    EXPECT_THAT(video.samples, ElementsAre(wave_samples(kLayout, 0), wave_samples(kLayout, 1)));
    EXPECT_THAT(video.damage, HasSubstr("frame 2"));
  }
  EXPECT_EQ(read_text("cut.y4m", text.substr(0, text.size() - 1), {.max_frames = 2}).damage, "");
}

TEST(Y4m, RefusesBadHeaders) {
  const std::pair<const char*, const char*> cases[] = {{"", "is empty"},
                                                       {"YUV4MPEG2 W4 H4", "cut short"},
                                                       {"YUV4MPEG2 W4\n", "width and height"},
                                                       {"YUV4MPEG2 W4 H4 F1:x\n", "'F1:x'"},
                                                       {"YUV4MPEG2 W4 H4 C4\n", "'C4'"},
                                                       {"YUV4MPEG2 W-4 H4\n", "1 to 8192"},
                                                       {"YUV4MPEG2 W1000000 H1000000\n", "1 to 8192"},
                                                       {"YUV4MPEG2 W4 H4\n", "no frames"}};
  for (const auto& row : cases)
    EXPECT_TRUE(fails_with(ErrorKind::kFailed, row.second, [&] { read_text("a.y4m", row.first); }));
}

TEST(Raw, NamesOfTestSequencesGiveTheirFormats) {
  const std::tuple<const char*, int, Rational, const char*> cases[] = {
      {"a_1x1/Beauty_1920x1080_120fps_420_8bit_YUV.yuv", 1920, {120, 1}, "yuv420p"},
      {"BQMall_832x480_60.yuv", 832, {60, 1}, "yuv420p"},
      {"Tango_3840X2160_420_10bit.YUV", 3840, {}, "yuv420p10le"},
      {"a_64x48_29.97_yuv444p12le.yuv", 64, {30000, 1001}, "yuv444p12le"}};
  for (const auto& [name, width, rate, pixel_format] : cases) {
    const ReaderOptions named = parse_raw_name(name);
    EXPECT_EQ(named.raw_size.value_or(PictureSize{}).width, width) << name;
    EXPECT_EQ(named.frame_rate.value_or(Rational{}), rate) << name;
    EXPECT_EQ(named.raw_pixel_format, pixel_format) << name;
  }
}

TEST(Raw, TakesItsFormatFromOptionsOrItsName) {
  const FrameLayout layout{6, 4, 10};
  const std::string text = wave_samples(layout, 0) + wave_samples(layout, 1);
  const Video guessed = read_text("clip_6x4_59.94_10bit.yuv", text);
  EXPECT_THAT(guessed.notices, HasSubstr("6x4 yuv420p10le at 59.94 fps"));
  const Video told =
      read_text("clip_2x2.bin", text, {PictureSize{6, 4}, "yuv420p10le", Rational{60000, 1001}});
  EXPECT_EQ(told.format, guessed.format);
  EXPECT_THAT(told.samples, ElementsAre(wave_samples(layout, 0), wave_samples(layout, 1)));
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "--size", [&] { read_text("clip.yuv", text); }));
}

TEST(Raw, ReportsSpareBytesAndSamplesOutOfRange) {
  EXPECT_THAT(read_text("a_1x1.yuv", "abcde").damage, HasSubstr("2 spare bytes"));
  const Video video = read_text("a_1x1_10bit.yuv", "\xFF\xFF\x01\x01\x01\x04");
  EXPECT_THAT(video.samples, ElementsAre("\xFF\x03\x01\x01\xFF\x03"));
  EXPECT_THAT(video.notices, HasSubstr("clamped"));
}

TEST(Raw, WriterSaysWhatItCannotHold) {
  const ScratchFolder folder;
  std::vector<std::string> notices;
  const auto writer =
      open_video_writer(folder.path("a.y4m"), {.layout = {1, 1}, .orientation = {1}},
                        {.on_notice = [&](const std::string& line) { notices.push_back(line); }});
  for (const int timestamp : {0, 1, 5, 9}) writer->write(frame_of({1, 1}, "abc", timestamp));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("rotation"), HasSubstr("uneven")));
}

TEST(Y4m, UnevenTimesKeepTheFramesAndTheLength) {
  const ScratchFolder folder;
  const auto writer = open_video_writer(folder.path("a.y4m"), {.layout = {1, 1}});
  for (const int timestamp : {7, 8, 20}) writer->write(frame_of({1, 1}, "abc", timestamp));
  writer->finish(4, false);
  EXPECT_EQ(folder.read("a.y4m"), "YUV4MPEG2 W1 H1 F75:17 A0:0 C420jpeg\nFRAME\nabcFRAME\nabcFRAME\nabc");
}

TEST(PacketSpool, KeepsItsOrderThroughItsFile) {
  const auto packet = [](int number) {
    const std::vector<std::uint8_t> bytes(300000 + number, number);
    return TrackPacket{1, number, 2, 3, 4, bytes, {{"note", {5, 6}}}};
  };
  PacketSpool spool;
  int pushed = 0;
  int popped = 0;
  for (const auto& [pushes, pops] : {std::pair(30, 5), std::pair(5, 28), std::pair(20, 22)}) {
    for (int count = 0; count < pushes; ++count) spool.push(packet(pushed++));
    for (int count = 0; count < pops; ++count) ASSERT_TRUE(spool.pop() == packet(popped++));
  }
  EXPECT_TRUE(spool.empty());
}

TEST(OutputFile, ReplacesOnlyOnCommitAndKeepsLinks) {
  const ScratchFolder folder;
  folder.write("file", "old");
  std::filesystem::create_symlink("file", folder.path("link"));
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "-y", [&] { const OutputFile refused(folder.path("file")); }));
  OutputFile(folder.path("file"), {.overwrite = true}).write("abandoned");
  EXPECT_THAT(folder.names(), ElementsAre("file", "link"));

  OutputFile output(folder.path("link"), {.overwrite = true});
  output.write("new");
  EXPECT_EQ(folder.read("file"), "old");
  output.commit();
  EXPECT_EQ(folder.read("file"), "new");
  EXPECT_THAT(folder.names(), ElementsAre("file", "link"));
}

TEST(OutputFile, LosesNeitherFileIfTheTargetAppearsMeanwhile) {
  const ScratchFolder folder;
  OutputFile output(folder.path("file"));
  output.write("ours");
  folder.write("file", "theirs");
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "the output is in", [&] { output.commit(); }));
  EXPECT_EQ(folder.read("file"), "theirs");
  EXPECT_EQ(folder.read(*folder.names().begin()), "ours");
}

}  // namespace
}  // namespace nvc::test
