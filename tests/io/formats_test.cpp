// Every pixel format comes in and goes out with its samples, or with a notice or a refusal.
#include "io/pixel_format.h"
#include "tests/io/libav_fixture.h"
#include "tests/support/expect_error.h"
#include "tests/support/random.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Formats : public Libav {
 protected:
  static Video noise(const FrameLayout& layout) {
    Random random(layout.bytes());
    Video video{converted_format({.layout = layout}, layout), {}, {0, 1}};
    for (int frame = 0; frame < 2; ++frame) {
      std::string& bytes = video.samples.emplace_back();
      while (bytes.size() < layout.bytes()) {
        const int sample = random.between(0, layout.max_value());
        bytes += static_cast<char>(sample);
        if (layout.bit_depth > 8) bytes += static_cast<char>(sample >> 8);
      }
    }
    return video;
  }

  static std::vector<FrameLayout> all_layouts() {
    std::vector<FrameLayout> layouts;
    for (int code = 0; code < 10; ++code) {
      for (const int depth : {8, 10, 12, 16}) {
        const FrameLayout layout{18, 16, depth, static_cast<ChromaFormat>(code / 2), code % 2 == 1};
        if (depth < 16 || !layout.is_chroma(1)) layouts.push_back(layout);
      }
    }
    return layouts;
  }

  void expect_same(const Video& video, const std::string& name, const WriterOptions& options = {}) const {
    SCOPED_TRACE(name + " " + options.codec + " " + pixel_format_name(video.format.layout));
    save(video, name, options);
    const Video back = read_all(path(name), {.lossless = true});
    EXPECT_EQ(back.format.layout, video.format.layout);
    EXPECT_TRUE(back.samples == video.samples);
    EXPECT_THAT(back.notices, IsEmpty());
  }
};

TEST_F(Formats, EachOutputKeepsTheLayoutsThatItHolds) {
  for (const FrameLayout& layout : all_layouts()) {
    const Video video = noise(layout);
    if (layout.chroma != ChromaFormat::kRgb && !layout.alpha) expect_same(video, "a.y4m", {.lossless = true});
    if (!layout.is_chroma(1) && layout.bit_depth % 8 == 0) expect_same(video, "f%d.png", {.lossless = true});
    // FFmpeg has no such formats, or FFV1 does not take them.
    if (layout.alpha && (layout.bit_depth == 12 || layout.planes() == 2)) continue;
    expect_same(video, "a.mkv", {.lossless = true});
    expect_same(video, "a.mkv", {.codec = "raw"});
  }
}

TEST_F(Formats, EachCodecCanBeLossless) {
  for (const char* codec : {"h264", "hevc", "av1", "vp9"})
    expect_same(noise({16, 16}), "a.mp4", {.codec = codec, .lossless = true});
  expect_same(noise({17, 9, 8, ChromaFormat::kRgb}), "a.mp4", {.lossless = true});
  const Video rgba = noise({16, 16, 8, ChromaFormat::kRgb, true});
  for (const char* name : {"a.mp4", "a.y4m", "a.jpg"})
    EXPECT_THROW(save(rgba, name, {.lossless = true}), Error) << name;
  EXPECT_THAT(save(rgba, "a.mp4"), HasSubstr("converting gbrap to yuv420p, dropping alpha"));
}

TEST_F(Formats, PackedFormatsAgreeWithFfmpeg) {
  for (const std::string name : {"rgba", "rgb48be", "ya8", "ya16be"}) {
    const Video video = noise(named_layout(name, {5, 3}));
    EXPECT_THAT(save(video, "a.yuv", {.pixel_format = name}), HasSubstr("raw frames of 5x3 " + name));
    save(video, "f%d.png");
    EXPECT_TRUE(run("ffmpeg -v error -i f%d.png -f rawvideo -") == read("a.yuv")) << name;
    EXPECT_TRUE(
        read_all(path("a.yuv"), {.raw_size = PictureSize{5, 3}, .raw_pixel_format = name, .lossless = true})
            .samples == video.samples);
  }
  write("red.rgb", "\xC8\x01\x02");
  EXPECT_THAT(read_all(path("red.rgb"), {PictureSize{1, 1}, "rgb24"}).samples, ElementsAre("\x01\x02\xC8"));
}

TEST_F(Formats, OthersAreConvertedOrRefusedByName) {
  write("a.raw", std::string(4 * 4 * 12, '\0'));
  for (const auto& [source, nearest] : {std::pair("gbrpf32le", "gbrp12le"),
                                        {"yuv411p", "yuv422p"},
                                        {"yuv444p16le", "yuv444p12le"},
                                        {"rgb565le", "gbrp"}}) {
    ReaderOptions options{.raw_size = PictureSize{4, 4}, .raw_pixel_format = source};
    EXPECT_THAT(read_all(path("a.raw"), options).notices,
                HasSubstr(std::string(source) + " to " + nearest + ","));
    options.lossless = true;
    EXPECT_TRUE(fails_with(ErrorKind::kFailed, std::string("cannot keep ") + source,
                           [&] { read_all(path("a.raw"), options); }));
  }
  write("deep.y4m", "YUV4MPEG2 W1 H1 F1:1 Cmono16\nFRAME\n\xFF\xFF");
  const Video deep = read_all(path("deep.y4m"));
  EXPECT_THAT(deep.samples, ElementsAre("\xFF\x0F"));
  EXPECT_THAT(deep.notices, HasSubstr("--lossless keeps all 16 bits"));
}

TEST_F(Formats, LosslessRefusesToClampOrScale) {
  write("a_1x1_10bit.yuv", "\xFF\xFF\x01\x01\x01\x01");
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "above 1023",
                         [&] { read_all(path("a_1x1_10bit.yuv"), {.lossless = true}); }));
  ffmpeg("-frames:v 1 f1.png -frames:v 1 -s 32x24 f2.png");
  EXPECT_TRUE(fails_with(ErrorKind::kFailed, "32x24 rgb24 at frame 1",
                         [&] { read_all(path("f%d.png"), {.lossless = true}); }));
}

TEST_F(Formats, LosslessRefusesToStretchGreyIntoAPng) {
  Video grey = noise({4, 4, 8, ChromaFormat::kGrey});
  grey.format.color.range = ColorRange::kLimited;
  EXPECT_TRUE(fails_with(ErrorKind::kUsage, "limited-range gray",
                         [&] { save(grey, "f%d.png", {.lossless = true}); }));
}

TEST_F(Formats, ASeriesGetsALayoutThatHoldsAllItsImages) {
  const Video grey = noise({4, 4, 8, ChromaFormat::kGrey});
  const Video rgba = noise({4, 4, 8, ChromaFormat::kRgb, true});
  save(grey, "f%d.png");
  save(rgba, "g%d.png");
  run("mv g2.png f2.png");
  const std::string& first = grey.samples[0];
  EXPECT_THAT(read_all(path("f%d.png"), {.lossless = true}).samples,
              ElementsAre(first + first + first + std::string(16, '\xFF'), rgba.samples[1]));
}

TEST_F(Formats, WebmKeepsItsAlpha) {
  ffmpeg("-frames:v 1 -pix_fmt yuva420p -c:v libvpx-vp9 a.webm");
  EXPECT_TRUE(read_all(path("a.webm")).format.layout.alpha);
}

TEST_F(Formats, ImagesHaveTheVideosColoursAndRotation) {
  // BT.709's red on the left and blue on the right, shown with red on top.
  const auto halves = [](int width, int height, char left, char right) {
    std::string plane;
    for (int y = 0; y < height; ++y) plane += std::string(width / 2, left) + std::string(width / 2, right);
    return plane;
  };
  const Video video{{.layout = {32, 16}, .color = {ColorRange::kLimited, 1, 1, 1}, .orientation = {1}},
                    {halves(32, 16, 63, 32) + halves(16, 8, 102, '\xF0') + halves(16, 8, '\xF0', 118)},
                    {0}};
  for (const std::string name : {"a.png", "a.jpg"}) {
    save(video, name);
    const std::string rgb = run("ffmpeg -v error -i " + name + " -pix_fmt rgb24 -f rawvideo -");
    ASSERT_EQ(rgb.size(), 16 * 32 * 3);
    EXPECT_LT(mean_difference(rgb.substr(15 * 3, 3), {'\xFF', 0, 0}), 2) << name;
    EXPECT_LT(mean_difference(rgb.substr(31 * 16 * 3, 3), {0, 0, '\xFF'}), 2) << name;
  }
}

TEST_F(Formats, Mp4HasItsIndexFirst) {
  save(noise({16, 16}), "a.mp4");
  EXPECT_LT(read("a.mp4").find("moov"), read("a.mp4").find("mdat"));
}

}  // namespace
}  // namespace nvc::test
