// Sound and pictures stay together, whatever the input's timestamps do.
#include "tests/io/libav_fixture.h"

namespace nvc::test {
namespace {

class Clock : public Libav {
 protected:
  void expect_even_frames(const Video& video, std::size_t frames) const {
    ASSERT_EQ(video.timestamps.size(), frames);
    for (std::size_t frame = 0; frame < frames; ++frame)
      EXPECT_NEAR(video.seconds(frame), 0.04 * frame, 0.001) << frame;
    EXPECT_EQ(video.damage, "");
  }

  // Each part must have all its frames and sound, as far apart as they are in the part alone.
  void expect_parts_in_step(const std::vector<std::string>& names) const {
    std::string bytes;
    for (const std::string& name : names) bytes += read(name);
    write("joined", bytes);
    const Video joined = read_tracks("joined");
    const std::vector<double> sound = times_of(joined);
    EXPECT_EQ(joined.damage, "");
    EXPECT_TRUE(std::ranges::is_sorted(sound));
    std::size_t frames = 0;
    std::size_t packets = 0;
    double length = 0;
    for (const std::string& name : names) {
      SCOPED_TRACE(name + " at frame " + std::to_string(frames));
      const Video part = read_tracks(name);
      const double start = joined.seconds(frames);
      EXPECT_NEAR(start, length, 0.1);
      for (std::size_t frame = 0; frame < part.timestamps.size(); ++frame)
        ASSERT_NEAR(joined.seconds(frames++) - start, part.seconds(frame), 0.01) << frame;
      length = joined.seconds(frames - 1) + 0.04;
      for (const double time : times_of(part)) {
        ASSERT_NEAR(sound.at(packets++) - start, time, 0.001);
        length = std::max(length, start + time);
      }
    }
    EXPECT_EQ(frames, joined.timestamps.size());
  }
};

TEST_F(Clock, RepeatedAndStrayTimesMoveNoOtherFrame) {
  film(2, 2,
       R"(-c:v libx264 -bf 0 -c:a mp2 -bsf:v 'setts=ts=if(eq(mod(N\,10)\,5)\,PREV_INPTS\,PTS)' repeated.mkv )"
       R"(-c:v libx264 -bf 0 -c:a mp2 -bsf:v 'setts=pts=PTS+between(N\,20\,22)*3600000:dts=DTS' run.mkv )"
       R"(-c:v libx264 -c:a mp2 -bsf:v 'setts=pts=PTS+eq(N\,20)*450000:dts=DTS' stray.ts)");
  for (const std::string name : {"repeated.mkv", "run.mkv", "stray.ts"}) {
    SCOPED_TRACE(name);
    const Video video = read_tracks(name);
    expect_even_frames(video, 50);
    EXPECT_NEAR(times_of(video).back(), 1.98, 0.03);
    EXPECT_EQ(video.format.frame_rate, (Rational{25, 1}));
  }
}

TEST_F(Clock, JoinedRecordingsKeepEveryFrameInStep) {
  film(1, 1.6,
       "-c:v libx264 -c:a mp2 long.ts -c:v libx264 -bf 0 -c:a mp2 -af atrim=end=0.5 short.ts "
       "-c:v libx264 -c:a mp2 -t 1 -output_ts_offset 3600 later.ts -c:v libx264 -an silent.ts "
       "-c:v libx264 -c:a mp2 -t 1 -output_ts_offset 95441.8 wraps.ts -c:v mpeg2video -bf 2 -c:a mp2 -t 1 "
       "a.vob");
  expect_parts_in_step({"short.ts", "short.ts", "long.ts", "short.ts"});
  expect_parts_in_step({"long.ts", "later.ts", "silent.ts", "short.ts", "wraps.ts"});
  expect_parts_in_step({"a.vob", "a.vob", "a.vob"});
}

TEST_F(Clock, APauseInOneStreamIsNoJump) {
  film(13, 13,
       R"(-vf 'select=not(between(n\,2\,320))' -fps_mode passthrough -c:v libx264 -bf 0 -c:a mp2 a.ts)");
  const Video video = read_tracks("a.ts");
  EXPECT_NEAR(video.seconds(2), 12.84, 0.001);
  EXPECT_NEAR(times_of(video).back(), 12.98, 0.03);
}

TEST_F(Clock, WhatAnEditListCutsOutLeavesBothTracks) {
  film(3, 3, "-c:v libx264 -bf 0 -g 10 -c:a aac a.mp4");
  // The index is at the end, so its boxes can grow. Each track's one edit becomes 0 to 1 s and 2.2 to 3 s.
  std::string file = read("a.mp4");
  const auto number = [&](std::size_t at) {
    std::uint32_t value = 0;
    for (const char byte : file.substr(at, 4)) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  };
  const auto set = [&](std::size_t at, std::uint32_t value) {
    for (int byte = 0; byte < 4; ++byte) file[at + byte] = static_cast<char>(value >> (24 - 8 * byte));
  };
  const std::size_t index = file.rfind("moov");
  const std::uint32_t second = number(file.find("mvhd", index) + 16);
  for (std::size_t list = index; (list = file.find("elst", list + 1)) != std::string::npos;) {
    file.insert(list + 12, file.substr(list + 12, 12));
    for (const char* box : {"moov", "trak", "edts", "elst"})
      set(file.rfind(box, list) - 4, number(file.rfind(box, list) - 4) + 12);
    set(list + 8, 2);
    set(list + 12, second);
    set(list + 24, second * 8 / 10);
    set(list + 28, number(list + 28) + number(file.find("mdhd", list) + 16) * 22 / 10);
  }
  write("cut.mp4", file);
  const Video video = read_tracks("cut.mp4");
  expect_even_frames(video, 45);
  EXPECT_TRUE(std::ranges::is_sorted(times_of(video)));
  EXPECT_NEAR(times_of(video).back(), 1.79, 0.03);
}

TEST_F(Clock, SoundLeadsAsMuchAfterAnAviWithBFrames) {
  film(1, 1, "-c:v libx264 -c:a mp3 -ar 8000 a.avi");
  const Video video = read_tracks("a.avi");
  expect_even_frames(video, 25);
  save(video, "b.mkv");
  EXPECT_NEAR(times_of(read_tracks("b.mkv")).at(0), times_of(video).at(0), 0.002);
}

TEST_F(Clock, TheRateComesFromTheTimesInAFileOrAPipe) {
  run(R"(ffmpeg -v error -r 1000 -i in.y4m -vf 'setpts=N*50+mod(N*N\,9)' -fps_mode passthrough )"
      "-c:v libvpx a.webm && mkfifo pipe");
  run("cat a.webm > pipe 2>&- &");
  for (const std::string name : {"pipe", "a.webm"}) {
    const Video video = read_all(path(name));
    EXPECT_NEAR(video.format.frame_rate.value(), 20, 0.2) << name;
    EXPECT_EQ(video.last_duration, 50) << name;
  }
}

TEST_F(Clock, SoundThatStartsLateIsFound) {
  run("ffmpeg -v error -f lavfi -i testsrc2=s=32x32:r=5:d=14 -itsoffset 12 -f lavfi -i sine=d=1 "
      "-c:v libx264 -c:a aac a.ts -c:v mpeg2video -c:a mp2 a.mpg && mkfifo pipe");
  run("cat a.ts > pipe 2>&- &");
  for (const std::string name : {"pipe", "a.ts", "a.mpg"}) {
    const Video video = read_tracks(name);
    EXPECT_NEAR(times_of(video).at(0), 12, 0.05) << name;
    EXPECT_NEAR(times_of(video).back(), 13, 0.05) << name;
    EXPECT_EQ(video.metadata.tracks.at(0).sample_rate, 44100);
  }
}

}  // namespace
}  // namespace nvc::test
