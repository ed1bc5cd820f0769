// Frames in other layouts than the stream's own.
#include "codec/api/pixels.h"

#include "tests/api/fixture.h"

namespace nvc::test {
namespace {

using testing::ElementsAre;

class ApiPixels : public Api {
 protected:
  [[nodiscard]] nvc_frame frame_in(void* memory, int pixels) const {
    return api::PixelFormat(api::import_format(format_), pixels)
        .placed_at(static_cast<std::uint8_t*>(memory), {.struct_size = sizeof(nvc_frame)});
  }

  [[nodiscard]] Bytes packed(const nvc_frame& from, int pixels) const {
    Bytes bytes(api::PixelFormat(api::import_format(format_), pixels).bytes());
    const nvc_frame to = frame_in(bytes.data(), pixels);
    EXPECT_EQ(nvc_frame_convert(engine_.get(), &format_, &from, &to, nullptr), NVC_OK) << nvc_last_error();
    return bytes;
  }
  [[nodiscard]] Bytes converted(Bytes bytes, int from, int to) const {
    return packed(frame_in(bytes.data(), from), to);
  }
};

// The samples are the colour bars' of BT.601, BT.709, BT.2020 and JFIF.
TEST_F(ApiPixels, RedHasItsStandardValuesInEachMatrixAndRange) {
  ASSERT_EQ(nvc_format_defaults(&format_, 1, 1), NVC_OK);
  for (const auto& [matrix, range, red] :
       {std::tuple(2, 0, Bytes{81, 90, 240}), std::tuple(1, 1, Bytes{63, 102, 240}),
        std::tuple(9, 1, Bytes{74, 97, 240}), std::tuple(5, 2, Bytes{76, 85, 255})}) {
    format_.matrix = matrix;
    format_.color_range = range;
    EXPECT_EQ(converted({255, 0, 0}, NVC_PIXELS_RGB24, NVC_PIXELS_PLANES), red) << matrix;
    EXPECT_THAT(converted(red, NVC_PIXELS_NV12, NVC_PIXELS_RGBA),
                ElementsAre(testing::Ge(254), testing::Le(1), testing::Le(1), 255));
  }
  format_.matrix = 14;
  Bytes bytes(3);
  const nvc_frame from = frame_in(bytes.data(), NVC_PIXELS_PLANES);
  const nvc_frame to = frame_in(bytes.data(), NVC_PIXELS_RGB24);
  EXPECT_TRUE(is_error(nvc_frame_convert(engine_.get(), &format_, &from, &to, nullptr), NVC_ERROR_USAGE,
                       "matrix 14"));
}

TEST_F(ApiPixels, UntaggedVideoIsBt709From720LinesOn) {
  for (const auto& [height, luma] : {std::pair(719, 81), std::pair(720, 63)}) {
    ASSERT_EQ(nvc_format_defaults(&format_, 1, height), NVC_OK);
    Bytes red;
    for (int row = 0; row < height; ++row) red.insert(red.end(), {255, 0, 0});
    EXPECT_EQ(converted(red, NVC_PIXELS_RGB24, NVC_PIXELS_PLANES).at(0), luma);
  }
}

TEST_F(ApiPixels, SamplesLieWhereTheHeaderSays) {
  ASSERT_EQ(nvc_format_defaults(&format_, 3, 1), NVC_OK);
  EXPECT_THAT(converted({1, 2, 3, 4, 5, 6, 7}, NVC_PIXELS_PLANES, NVC_PIXELS_NV12),
              ElementsAre(1, 2, 3, 4, 6, 5, 7));
  EXPECT_THAT(converted({1, 2, 3, 4, 5, 6, 7}, NVC_PIXELS_PLANES, NVC_PIXELS_P010),
              ElementsAre(0, 1, 0, 2, 0, 3, 0, 4, 0, 6, 0, 5, 0, 7));
  nvc_planes planes{.struct_size = sizeof planes};
  ASSERT_EQ(nvc_format_planes(&format_, NVC_PIXELS_P010, &planes), NVC_OK);
  EXPECT_THAT(planes.row_bytes, ElementsAre(6, 8, 0, 0));

  format_.width = format_.has_alpha = 1;
  format_.chroma = NVC_CHROMA_RGB;
  EXPECT_THAT(converted({1, 2, 3, 4}, NVC_PIXELS_PLANES, NVC_PIXELS_RGBA), ElementsAre(3, 1, 2, 4));
  EXPECT_THAT(converted({1, 2, 3, 4}, NVC_PIXELS_RGBP, NVC_PIXELS_RGB48), ElementsAre(1, 1, 2, 2, 3, 3));
  format_.chroma = NVC_CHROMA_GREY;
  EXPECT_THAT(converted({9, 4}, NVC_PIXELS_PLANES, NVC_PIXELS_RGBA), ElementsAre(9, 9, 9, 4));
  ASSERT_EQ(nvc_format_planes(&format_, NVC_PIXELS_PLANES, &planes), NVC_OK);
  EXPECT_THAT(planes.rows, ElementsAre(1, 0, 0, 1));
  EXPECT_TRUE(is_error(nvc_format_planes(&format_, 9, &planes), NVC_ERROR_USAGE, "pixels"));
}

TEST_F(ApiPixels, P010GoesInAndComesOutWithoutLoss) {
  const Encoding expected = encode(fastest_engine(), clip_, {.low_delay = true});
  const auto encoder = make_encoder("low-delay=1");
  const auto decoder =
      make_decoder(fastest_engine().device().is_gpu() ? "pixels=p010 memory=cuda" : "pixels=p010");
  std::vector<Packet> packets;
  for (const Frame& source : clip_.frames) {
    Bytes bytes = packed(api::export_frame(source), NVC_PIXELS_P010);
    nvc_frame frame = frame_in(bytes.data(), NVC_PIXELS_P010);
    frame.timestamp = source.timestamp;
    ASSERT_EQ(nvc_encoder_send(encoder.get(), &frame), NVC_OK) << nvc_last_error();
    receive(encoder.get(), packets);
    const nvc_packet view = view_of(packets.back());
    ASSERT_EQ(nvc_decoder_send(decoder.get(), &view), NVC_OK);
  }
  EXPECT_EQ(Encoding{packets}.stream(), expected.stream());
  ASSERT_EQ(nvc_decoder_finish(decoder.get()), NVC_OK);
  for (const ShownFrame& picture : expected.pictures) {
    nvc_frame frame{.struct_size = sizeof frame};
    ASSERT_EQ(nvc_decoder_receive(decoder.get(), &frame), NVC_OK);
    EXPECT_EQ(frame.pixels, NVC_PIXELS_P010);
    EXPECT_EQ(packed(frame, NVC_PIXELS_PLANES), picture.samples);
  }
}

// A flat picture, and its samples in 4:2:0.
struct FlatCase {
  FrameLayout layout;
  std::vector<int> own;
  std::vector<int> basic;
};

Bytes flat_picture(const FrameLayout& layout, const std::vector<int>& values) {
  Bytes bytes(layout.bytes());
  for (int plane = 0; plane < layout.planes(); ++plane) {
    for (std::size_t at = layout.plane_offset(plane); at < layout.plane_offset(plane + 1);
         at += layout.sample_bytes())
      std::memcpy(&bytes[at], &values.at(plane), layout.sample_bytes());
  }
  return bytes;
}

class ApiFormats : public ApiPixels, public testing::WithParamInterface<FlatCase> {
 protected:
  ApiFormats() {
    metadata_ = {};
    format_ = api::export_format({GetParam().layout});
    const auto encoder = make_encoder("lossless=1");
    const nvc_frame frame = frame_in(own_.data(), NVC_PIXELS_PLANES);
    EXPECT_EQ(nvc_encoder_send(encoder.get(), &frame), NVC_OK) << nvc_last_error();
    EXPECT_EQ(nvc_encoder_finish(encoder.get()), NVC_OK);
    receive(encoder.get(), packets_);
    file_ = write_file(packets_, nullptr);
  }

  Bytes own_ = flat_picture(GetParam().layout, GetParam().own);
  std::vector<Packet> packets_;
  MemoryFile file_;
};

TEST_P(ApiFormats, ThoseWhoAskGetTheStreamsOwn) {
  const auto reader = make_reader(file_.io(), "formats=all");
  ASSERT_EQ(nvc_reader_format(reader.get(), &format_), NVC_OK);
  EXPECT_EQ(api::import_format(format_).layout, GetParam().layout);
  nvc_frame frame{.struct_size = sizeof frame};
  ASSERT_EQ(nvc_reader_select(reader.get(), engine_.get(), nullptr, 0, nullptr), NVC_OK);
  ASSERT_EQ(nvc_reader_receive(reader.get(), &frame), NVC_OK) << nvc_last_error();
  EXPECT_EQ(packed(frame, NVC_PIXELS_PLANES), own_);
}

TEST_P(ApiFormats, AProgramOfTheFirstReleaseGets420AndCopiesWithoutLoss) {
  const auto reader = make_reader(file_.io());
  format_ = {.struct_size = api::kFirstSize<nvc_format>};
  ASSERT_EQ(nvc_reader_format(reader.get(), &format_), NVC_OK);
  file_.layout = clip_.format.layout = {format_.width, format_.height, format_.bit_depth};
  const Bytes expected = flat_picture(file_.layout, GetParam().basic);
  ASSERT_EQ(nvc_reader_decode(reader.get(), engine_.get(), nullptr), NVC_OK) << nvc_last_error();
  EXPECT_EQ(file_.frames.at(0).samples, expected);
  EXPECT_EQ(decode_all(packets_).at(0).samples, expected);

  MemoryFile copy = write_file(packets_, nullptr);
  format_.struct_size = sizeof format_;
  ASSERT_EQ(nvc_reader_format(make_reader(copy.io(), "formats=all").get(), &format_), NVC_OK);
  EXPECT_EQ(api::import_format(format_).layout, GetParam().layout);
}

TEST_P(ApiFormats, AKeyframeThatCannotBeReadCostsOnlyItself) {
  ASSERT_EQ(nvc_reader_format(make_reader(file_.io()).get(), &format_), NVC_OK);
  clip_.format.layout = {format_.width, format_.height, format_.bit_depth};
  EXPECT_EQ(decode_all({{{0}, true}, packets_.at(0)}).at(1).samples,
            flat_picture(clip_.format.layout, GetParam().basic));
  EXPECT_THAT(losses_, testing::HasSubstr("frame 0 is lost"));
}

INSTANTIATE_TEST_SUITE_P(
    Layouts, ApiFormats,
    testing::Values(FlatCase{{5, 3, 8, ChromaFormat::kRgb, true}, {0, 0, 255, 9}, {81, 90, 240}},
                    FlatCase{{5, 3, 16, ChromaFormat::kGrey, true}, {65535, 9}, {1023, 512, 512}},
                    FlatCase{{5, 3, 12, ChromaFormat::k422}, {400, 800, 1203}, {100, 200, 301}}));

}  // namespace
}  // namespace nvc::test
