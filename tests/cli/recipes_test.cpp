// Runs the commands of docs/recipes.md.
#include <fstream>

#include "io/video_reader.h"
#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

TEST_F(Cli, TheRecipesWork) {
  if (!libav_version()) GTEST_SKIP() << "built without libav";
  succeeds(R"(mkdir -p DCIM/100APPLE footage; head -c 5000 in.y4m > DCIM/100APPLE/IMG_0002.JPG
      ffmpeg -v error -i in.y4m -f lavfi -i sine=r=8000:d=0.12 -frames:v 3 DCIM/100APPLE/IMG_0001.MOV \
        -frames:v 3 -c:v prores_ks master.mov -frames:v 3 -c:v libx264rgb -c:a aac recording.mkv \
        -vf setpts=2*PTS footage/walk.mp4 -frames:v 2 -s 32x32 clip.y4m
      ffmpeg -v error -f lavfi -i testsrc2=s=16x16:r=1/2:d=100 -f lavfi -i sine=r=8000:d=100 talk.mp4)");
  std::ifstream page(NVC_RECIPES);
  int commands = 0;
  std::string printed;
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("    ")) continue;
    printed += output_of(line);
    ++commands;
  }
  EXPECT_GE(commands, 6);
  EXPECT_THAT(printed, testing::HasSubstr("All samples are identical"));
  EXPECT_THAT(names(), testing::IsSupersetOf({"IMG_0001.mp4", "live.nvc", "walk_003.png", "poster.jpg"}));
}

}  // namespace
}  // namespace nvc::test
