#include "codec/container/container.h"
#include "io/video_reader.h"
#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::span<const std::uint8_t> bytes_of(const std::string& text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

std::string with_model_hash(const std::string& stream, std::uint64_t hash) {
  ContainerReader reader(memory_source(bytes_of(stream)));
  std::string result;
  ContainerWriter writer([&](auto bytes) { result.append(bytes.begin(), bytes.end()); },
                         {hash, reader.header().format});
  while (const auto packet = reader.read()) writer.write(*packet);
  writer.finish(1);
  return result;
}

TEST_F(Cli, WrongUsageExitsWithTwo) {
  for (const std::string option :
       {"-q 50x", "-q 101", "--keyint 0", "--frames 0", "--device tpu", "--fps 0", "--size 64", "--fast",
        "--preset 6", "--bitrate 800", "--bitrate 1x", "--bitrate 1M -q 50", "--maxrate 1M", "--two-pass"})
    fails("nvc encode in.y4m -o a.nvc " + option, 2, option.substr(0, option.find(' ')));
  fails("nvc encode in.y4m", 2, "--output");
  fails("nvc transcode", 2, "transcode");
  fails("nvc encode in.y4m -o a.mp4", 2, ".nvc");
  fails("nvc encode in.y4m -o - --recon -", 2, "two outputs");
  fails("nvc encode in.y4m -o a.nvc --recon a.avi", 2, ".y4m");
  EXPECT_EQ(run("nvc").code, 2);
  EXPECT_THAT(names(), ElementsAre("in.y4m"));
}

TEST_F(Cli, TwoPassesNeedAFile) {
  fails("cat in.y4m | nvc encode - -o a.nvc --bitrate 50k --two-pass", 2, "needs a file");
  EXPECT_THAT(run("nvc encode in.y4m -o a.nvc --bitrate 0.05M --two-pass").err, HasSubstr("(target 50.0)"));
  EXPECT_EQ(run("nvc verify a.nvc").code, 0);
}

TEST_F(Cli, UnusableFilesExitWithOneAndLeaveNothing) {
  fails("nvc encode $'no\\nsuch.y4m' -o a.nvc", 1, "no\uFFFDsuch.y4m: cannot open");
  fails("nvc encode . -o a.nvc", 2, "need a folder");
  fails("nvc encode in.y4m -o no/a.nvc", 1, "no/a.nvc: cannot create");
  fails("nvc encode in.y4m -o a.nvc --model absent.nvcm", 1, "absent.nvcm");
  fails("head -1 in.y4m | nvc encode - -o a.nvc", 1, "no frames");
  fails("nvc decode in.y4m -o a.y4m", 1, "in.y4m: not an nvc stream");
  fails("CUDA_VISIBLE_DEVICES= nvc encode in.y4m -o a.nvc --device cuda", 1, "CUDA");
  EXPECT_THAT(names(), ElementsAre("in.y4m"));
}

TEST_F(Cli, NeverOverwritesUnaskedNorTheInput) {
  const std::string clip = read("in.y4m");
  write("a.nvc", "older");
  fails("nvc encode in.y4m -o a.nvc", 1, "-y");
  fails("ln in.y4m hard.nvc; nvc encode in.y4m -y -o hard.nvc", 1, "is the input");
  fails("ln -s in.y4m soft.y4m; nvc encode - -y -o a.nvc --recon soft.y4m < in.y4m", 1, "is the input");
  fails("nvc encode in.y4m --model a.nvc -y -o a.nvc", 1, "is the input");
  fails("nvc decode b.nvc --model in.y4m -y -o in.y4m", 1, "is the input");
  EXPECT_EQ(read("a.nvc"), "older");
  EXPECT_EQ(read("in.y4m"), clip);
}

TEST_F(Cli, FailedWritesNameTheFileAndSpareTheOlderOne) {
  fails("nvc encode in.y4m -o /dev/full --recon r.y4m", 1, "/dev/full: cannot write");
  succeeds("nvc encode in.y4m -o a.nvc; echo older > a.y4m");
  fails("ulimit -f 2; nvc decode a.nvc -y -o a.y4m", 1, "a.y4m: cannot write");
  fails("nvc info a.nvc > /dev/full", 1, "standard output");
  EXPECT_EQ(read("a.y4m"), "older\n");
  EXPECT_THAT(names(), ElementsAre("a.nvc", "a.partial.y4m", "a.y4m", "in.y4m"));
  succeeds("nvc decode a.nvc --frames 2 -o - | cmp - a.partial.y4m");
}

TEST_F(Cli, AFailedWriteDoesNotWaitForASilentInput) {
  write("three.y4m", y4m_text(kClipLayout, 3));
  // The shell holds the pipe open, so the reader's thread waits for a fourth frame.
  fails(
      "ln -s /dev/full full.yuv; mkfifo live; exec 3<>live; cat three.y4m >&3\n"
      "timeout -s KILL 60 nvc encode live --keyint 1 --preset fast --maxrate 1M --bufsize 1M -o a.nvc "
      "--recon full.yuv",
      1, "cannot write");
}

TEST_F(Cli, WrongModelShowsBothHashesBeforeAnyOutput) {
  succeeds("nvc encode in.y4m -o a.nvc");
  write("b.nvc", with_model_hash(read("a.nvc"), 0xABCDEF));
  const std::string loaded = output_of("nvc info a.nvc | awk '/model hash/ { printf \"%s\", $3 }'");
  fails("nvc decode b.nvc -o -", 1, "needs model 0000000000abcdef, but the one loaded is " + loaded + ";");
}

TEST_F(Cli, CutInputGivesAValidShorterStream) {
  fails("head -c -100 in.y4m | nvc encode - -o a.nvc --recon r.yuv", 3, "9 frames kept in a.nvc");
  succeeds("nvc decode a.nvc -o a.yuv; cmp a.yuv r.yuv");
  EXPECT_EQ(read("a.yuv").size(), 9 * kClipLayout.bytes());
}

TEST_F(Cli, APlayerGetsItsFirstPictureWhileTheRestOfTheMiniGopIsAwaited) {
  succeeds("nvc encode in.y4m -o a.nvc --recon r.yuv");
  const std::string stream = read("a.nvc");
  ContainerReader reader(memory_source(bytes_of(stream)));
  // The keyframe, and the second picture with its ancestors.
  for (int packet = 0; packet < 5; ++packet) ASSERT_TRUE(reader.read());
  write("start.nvc", stream.substr(0, reader.bytes_read()));
  const std::string first = read("r.yuv").substr(0, kClipLayout.bytes());
  write("first.yuv", first);
  const auto shows_it = [&](const std::string& format) {
    const ShellResult result = run(
        ": > seen; rm -f live; mkfifo live; exec 3<>live; cat start.nvc >&3\n"
        "nvc decode live --quiet -o - --format " +
        format +
        " > seen 3>&- &\n"
        "for i in $(seq 600); do tail -c $(stat -c %s first.yuv) seen > last; cmp -s last first.yuv && break;"
        " cmp -s -n $(stat -c %s first.yuv) seen first.yuv && break; sleep 0.1; done\n"
        "cp seen early; exec 3>&-; wait $! || true");
    return result.code == 0 && read("early").find(first) != std::string::npos;
  };
  EXPECT_TRUE(shows_it("yuv"));
  // This is what `play` writes.
  EXPECT_TRUE(!libav_version() || shows_it("mkv --codec raw"));
}

TEST_F(Cli, CutStreamsKeepTheirGoodFrames) {
  succeeds("nvc encode in.y4m --keyint 6 -o a.nvc --recon r.yuv");
  const std::string stream = read("a.nvc");
  const std::size_t second_keyframe = find_stream_end(bytes_of(stream)).value().index.at(1).offset;
  const std::pair<std::string, std::size_t> cases[] = {
      {stream.substr(0, second_keyframe), 6}, {stream.substr(0, stream.size() - 1), 10}, {stream + "x", 10}};
  for (const auto& [bytes, frames] : cases) {
    write("bad.nvc", bytes);
    fails("nvc decode bad.nvc -y -o d.yuv", 3, std::to_string(frames) + " frames kept");
    EXPECT_EQ(read("d.yuv"), read("r.yuv").substr(0, frames * kClipLayout.bytes()));
    fails("nvc verify bad.nvc", 3, "bad.nvc: ");
    fails("nvc info bad.nvc > /dev/null", 3, "bad.nvc: ");
  }
  fails("head -c 45 a.nvc | nvc decode - -o none.yuv", 3, "no frame");
  EXPECT_FALSE(names().contains("none.yuv"));
}

TEST_F(Cli, TheLastGoodPictureStandsInForLostFrames) {
  succeeds("nvc encode in.y4m --keyint 4 -o a.nvc --recon r.yuv");
  std::string stream = read("a.nvc");
  stream[find_stream_end(bytes_of(stream)).value().index.at(1).offset + 9] ^= 0x10;
  write("bad.nvc", stream);
  fails("cat bad.nvc | nvc decode - -o d.yuv", 3,
        "frames 4 to 7 are lost; 10 frames kept in d.yuv, 4 of them");
  const std::size_t size = kClipLayout.bytes();
  std::string expected = read("r.yuv");
  for (int frame = 4; frame < 8; ++frame)
    expected.replace(frame * size, size, expected.substr(3 * size, size));
  EXPECT_TRUE(read("d.yuv") == expected);
  succeeds("nvc decode bad.nvc --seek 8 -o end.yuv");
}

TEST_F(Cli, ADamagedHeaderCostsNoFrame) {
  succeeds("nvc encode in.y4m --keyint 4 -o a.nvc --recon r.yuv");
  for (const auto& [at, count] : {std::pair(4, 1), std::pair(0, 30)}) {
    write("bad.nvc", read("a.nvc").replace(at, count, count, '\3'));
    fails("cat bad.nvc | nvc decode - -y -o d.yuv", 3, "damaged header");
    EXPECT_TRUE(read("d.yuv") == read("r.yuv"));
  }
  fails("nvc decode bad.nvc --seek 9 -y -o d.yuv", 3, "no frame is lost; 1 frame kept");
}

TEST_F(Cli, AFullDiskKeepsTheFramesCodedSoFar) {
  write("a.nvc", "older");
  write("long.y4m", y4m_text(kClipLayout, 40));
  fails("ulimit -f 2; nvc encode long.y4m --keyint 4 -q 100 -y -o a.nvc", 1, "frames kept in a.partial.nvc");
  EXPECT_EQ(read("a.nvc"), "older");
  succeeds("nvc verify a.partial.nvc");
}

TEST_F(Cli, ClosedStandardStreamsSpareTheOutput) {
  succeeds(R"(nvc encode in.y4m -o a.nvc; nvc encode in.y4m -o b.nvc <&- >&- 2>&-; cmp a.nvc b.nvc
              mkfifo fifo; exec 4<>fifo 3>fifo 4<&-; nvc encode in.y4m -o c.nvc 2>&3; cmp a.nvc c.nvc)");
  fails("exec >&-; nvc decode a.nvc -o -", 1, "standard output: cannot write");
}

TEST_F(Cli, KilledEncodeSparesTheOlderFileAndLeavesItsWholeFrames) {
  write("a.nvc", "older");
  const ShellResult result = run(R"(mkfifo in.fifo r.yuv
      nvc encode in.fifo -y -o a.nvc --low-delay --recon r.yuv &
      exec 3>in.fifo; cat in.y4m >&3; exec 4<r.yuv
      head -c )" + std::to_string(kClipFrames * kClipLayout.bytes()) +
                                 " <&4 >seen.yuv; kill -KILL $!; wait $!");
  EXPECT_EQ(result.code, 137);
  EXPECT_EQ(read("a.nvc"), "older");
  fails("nvc decode .nvc-*.part -o a.yuv", 3, "10 frames kept");
  EXPECT_EQ(read("a.yuv"), read("seen.yuv"));
}

TEST_F(Cli, ClosedPipeEndsTheRunQuietly) {
  // Descriptor 3 writes to a FIFO whose only reader has gone.
  const ShellResult result =
      run("mkfifo fifo; exec 4<>fifo 3>fifo 4<&-; nvc encode in.y4m -o - --recon r.y4m --device cpu >&3");
  EXPECT_EQ(result.code, 141);
  EXPECT_EQ(result.err, "");
  EXPECT_THAT(names(), ElementsAre("fifo", "in.y4m"));
}

TEST_F(Cli, InterruptionClosesAValidShorterStreamAndSparesOlderOnes) {
  for (const auto& [signal, code, name] :
       {std::tuple("INT", 130, "a.nvc"), std::tuple("TERM", 143, "a.partial.nvc"),
        std::tuple("HUP", 129, "a.partial2.nvc")}) {
    // The input stays open, and the signal comes once all its frames have come out as reconstruction.
    const ShellResult result = run(std::string(R"(rm -f *.fifo r.yuv; mkfifo in.fifo r.yuv
      env --default-signal=HUP nvc encode in.fifo -y -o a.nvc --low-delay --recon r.yuv &
      exec 3>in.fifo; cat in.y4m >&3; exec 4<r.yuv
      head -c )") + std::to_string(kClipFrames * kClipLayout.bytes()) +
                                   " <&4 >seen.yuv; kill -" + signal + " $!; wait $!");
    EXPECT_EQ(result.code, code) << result.err;
    EXPECT_THAT(result.err, HasSubstr(std::string("shorter stream is in ") + name));
    succeeds(std::string("nvc decode -y -o a.yuv ") + name + "; cmp a.yuv seen.yuv");
  }
}

TEST_F(Cli, SecondInterruptionQuitsAndCleansUp) {
  // Nobody empties the FIFO, so the encoder cannot finish.
  write("in.y4m", y4m_text({1024, 704}, 1));
  const ShellResult result = run(R"(mkfifo r.yuv; nvc encode in.y4m -o a.nvc --recon r.yuv &
      exec 4<r.yuv; head -c 1 <&4 >/dev/null; kill -INT $!; sleep 0.5; kill -INT $!; wait $!)");
  EXPECT_EQ(result.code, 130);
  EXPECT_THAT(names(), ElementsAre("in.y4m", "r.yuv"));
}

TEST_F(Cli, AStreamGivenAsAVideoIsNamedAsOne) {
  succeeds("nvc encode in.y4m --frames 1 -o a.nvc");
  fails("nvc compare in.y4m a.nvc", 1, "a.nvc: is an nvc stream");
}

}  // namespace
}  // namespace nvc::test
