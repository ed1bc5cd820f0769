// Pictures of any kind keep their colours, also where the kind changes part way.
#include "tests/io/libav_fixture.h"

namespace nvc::test {
namespace {

using testing::HasSubstr;

class Colour : public Libav {
 protected:
  void paint(const std::string& colour, const std::string& outputs) const {
    run("ffmpeg -v error -y -f lavfi -i color=" + colour + ":s=64x48:d=0.04,format=rgb24 " + outputs);
  }
};

TEST_F(Colour, PaletteAndRgbImagesComeBackThroughY4m) {
  paint("0x00ff00",
        "f1.png -filter_complex '[0]split[a][b];[a]palettegen[p];[b][p]paletteuse[out]' -map 0 f2.png -map "
        "'[out]' f3.png");
  save(read_all(path("f%d.png")), "a.y4m");
  std::string green;
  for (int pixel = 0; pixel < 3 * 64 * 48; ++pixel) green.append("\0\xFF\0", 3);
  EXPECT_LT(mean_difference(run("ffmpeg -v error -i a.y4m -pix_fmt rgb24 -f rawvideo -"), green), 1.1);
}

TEST_F(Colour, GreyAndColourImagesMixInEitherOrder) {
  paint("0xdddddd", "a1.png -pix_fmt gray a2.png && cp a2.png b1.png && cp a1.png b2.png");
  for (const char* name : {"a%d.png", "b%d.png"}) {
    const Video video = read_all(path(name));
    EXPECT_LT(mean_difference(video.samples.at(0), video.samples.at(1)), 1) << name;
  }
}

TEST_F(Colour, FieldsKeepTheirOwnChroma) {
  for (const int height : {8, 10}) {
    std::string chroma;
    for (int row = 0; row < 2 * height; ++row) chroma.append(4, row % 2 == 0 ? 'x' : '0');
    write("a.y4m", "YUV4MPEG2 W8 H" + std::to_string(height) + " F25:1 Ib C422\nFRAME\n" +
                       std::string(8 * height, 'y') + chroma);
    EXPECT_EQ(read_all(path("a.y4m"), {.convert = kBasicFormat}).samples.at(0).substr(8 * height, 2 * height),
              chroma.substr(0, 2 * height));
  }
}

TEST_F(Colour, ALaterMatrixRangeOrGamutIsConvertedToTheFirst) {
  const auto part = [](const std::string& matrix, const std::string& tags, const std::string& name) {
    return " -vf scale=out_color_matrix=" + matrix + ",format=yuv420p,setparams=" + tags + " -qp 1 " + name;
  };
  paint("0xc02020",
        part("bt709", "colorspace=bt709:color_primaries=bt709", "a.h264") +
            part("bt601:out_range=pc", "colorspace=smpte170m:color_primaries=smpte170m:range=pc", "b.h264"));
  // That red with BT.2020's primaries.
  paint("0x9f442c",
        part("bt2020", "colorspace=bt2020nc:color_primaries=bt2020", "c.h264") + " && cat ?.h264 > all");
  const Video video = read_all(path("all"));
  EXPECT_LT(mean_difference(video.samples.at(0), video.samples.at(1)), 1.5);
  EXPECT_LT(mean_difference(video.samples.at(0), video.samples.at(2)), 3);
  EXPECT_THAT(video.notices, HasSubstr("colour tags change at frame 1"));
}

TEST_F(Colour, ALaterAspectRatioIsFittedIn) {
  paint("white",
        "-pix_fmt yuv420p -aspect 4:3 a.h264 -pix_fmt yuv420p -aspect 16:9 b.h264 && cat ?.h264 > all");
  const Video video = read_all(path("all"));
  const std::string bar(6 * 64, 16);
  EXPECT_LT(mean_difference(video.samples.at(1).substr(0, 48 * 64), bar + std::string(36 * 64, '\xEB') + bar),
            1);
  EXPECT_THAT(video.notices, HasSubstr("aspect ratio changes at frame 1; fitting"));
}

}  // namespace
}  // namespace nvc::test
