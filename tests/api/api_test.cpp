#include <thread>

#include "tests/api/fixture.h"
#include "tests/support/scratch_folder.h"

namespace nvc::test {
namespace {

using testing::HasSubstr;

TEST_F(Api, ThreadsShareAnEngineAndCodeAsTheCoreDoes) {
  const Encoding expected = encode(fastest_engine(), clip_, {.quality = 70, .keyint = 4});
  std::jthread other([&] { EXPECT_EQ(encode_all(" quality=70  keyint=4").stream(), expected.stream()); });
  EXPECT_TRUE(decode_all(expected.packets) == expected.pictures);
  EXPECT_EQ(losses_, "");
}

TEST_F(Api, RateOptionsReachTheEncoder) {
  const EncoderOptions options{
      .preset = Preset::kFast, .bitrate = 30000, .max_bitrate = 40000, .buffer_bits = 9000};
  EXPECT_EQ(encode_all("preset=fast bitrate=30000 maxrate=40000 bufsize=9000").stream(),
            encode(fastest_engine(), clip_, options).stream());
  nvc_encoder* none = nullptr;
  EXPECT_TRUE(is_error(nvc_encoder_create(engine_.get(), &format_, "quality=1 bitrate=9", &none),
                       NVC_ERROR_USAGE, "not both"));
}

TEST_F(Api, FramesMayBeInCudaMemory) {
  if (!fastest_engine().device().is_gpu()) {
    EXPECT_TRUE(
        is_error(send(make_encoder(nullptr).get(), 0, NVC_MEMORY_CUDA), NVC_ERROR_USAGE, "on the GPU"));
    GTEST_SKIP() << "there is no GPU";
  }
  const Encoding expected = encode(fastest_engine(), clip_);
  EXPECT_EQ(encode_all(nullptr, NVC_MEMORY_CUDA).stream(), expected.stream());
  EXPECT_TRUE(decode_all(expected.packets, NVC_MEMORY_CUDA) == expected.pictures);
}

TEST_F(Api, RestartForcesAKeyframeAndChangesTheQuality) {
  const auto encoder = make_encoder("low-delay=1 quality=10");
  std::vector<Packet> packets;
  for (int index = 0; index < kFrames; ++index) {
    EXPECT_EQ(index == 5 ? nvc_encoder_restart(encoder.get(), "quality=90") : NVC_OK, NVC_OK);
    EXPECT_EQ(send(encoder.get(), index), NVC_OK);
    EXPECT_EQ(receive(encoder.get(), packets), NVC_NEED_MORE);
    ASSERT_EQ(packets.size(), index + 1);
    EXPECT_EQ(packets.back().keyframe, index % 5 == 0);
  }
  EXPECT_GT(packets[5].bytes.size(), 2 * packets[0].bytes.size());
  EXPECT_EQ(decode_all(packets).back().timestamp, clip_.frames.back().timestamp);
  EXPECT_EQ(losses_, "");
}

TEST_F(Api, DecodingGoesOnAfterDamage) {
  Encoding encoding = encode(fastest_engine(), clip_, {.keyint = 3});
  encoding.packets[3].bytes.resize(1);
  std::fill_n(encoding.pictures.begin() + 3, 3, ShownFrame{});
  EXPECT_TRUE(decode_all(encoding.packets) == encoding.pictures);
  EXPECT_THAT(losses_, HasSubstr("frames 3 to 5 are lost"));
}

TEST_F(Api, StreamsKeepTheirFormatAndModelAndCanSeek) {
  Encoding encoding = encode(fastest_engine(), clip_, {.keyint = 3});
  format_.primaries = 9;
  format_.quarter_turns = 3;
  format_.mastering_xy[7] = 16450;
  format_.max_fall = 400;
  MemoryFile file = write_file(encoding.packets, "embed-model=1");
  const auto reader =
      make(nvc_reader_destroy, nvc_reader_create, nullptr, MemoryFile::read, MemoryFile::seek, &file);
  ASSERT_EQ(nvc_reader_format(reader.get(), &(format_ = {.struct_size = sizeof format_})), NVC_OK);
  EXPECT_EQ(std::tuple(format_.primaries, format_.quarter_turns, format_.mastering_xy[7], format_.max_fall),
            std::tuple(9, 3, 16450, 400));
  const void* model = nullptr;
  std::size_t size = 0;
  ASSERT_EQ(nvc_reader_model(reader.get(), &model, &size), NVC_OK);
  EXPECT_EQ(size, default_model_file().size());
  engine_ = make(nvc_engine_destroy, nvc_engine_create, model, size, nullptr);
  const auto decoder = make_decoder();
  engine_.reset();

  for (const int first : {0, 3, 6}) {
    ASSERT_EQ(nvc_reader_seek(reader.get(), first + 1), NVC_OK);
    ASSERT_EQ(nvc_decoder_reset(decoder.get()), NVC_OK);
    for (nvc_packet packet{.struct_size = sizeof packet}; nvc_reader_read(reader.get(), &packet) == NVC_OK;)
      EXPECT_EQ(nvc_decoder_send(decoder.get(), &packet), NVC_OK);
    std::fill_n(encoding.pictures.begin(), first, ShownFrame{});
    EXPECT_TRUE(drain(decoder.get()) == encoding.pictures) << first;
  }
  EXPECT_EQ(losses_, "");
  EXPECT_TRUE(is_error(nvc_reader_seek(reader.get(), kFrames), NVC_ERROR_USAGE, "no such frame"));
}

TEST_F(Api, CancellingEndsEveryCall) {
  const auto encoder = make_encoder(nullptr);
  EXPECT_EQ(send(encoder.get(), 0), NVC_OK);
  std::thread(nvc_encoder_cancel, encoder.get()).join();
  EXPECT_EQ(nvc_encoder_finish(encoder.get()), NVC_ERROR_CANCELLED);
  const auto decoder = make_decoder();
  nvc_decoder_cancel(decoder.get());
  EXPECT_EQ(nvc_decoder_finish(decoder.get()), NVC_ERROR_CANCELLED);
}

TEST_F(Api, MistakesAreNamedAndChangeNothing) {
  nvc_encoder* none = nullptr;
  for (const char* option : {"quality=101", "quality=5x", "quality", "speed=1", "preset=slower"})
    EXPECT_TRUE(
        is_error(nvc_encoder_create(engine_.get(), &format_, option, &none), NVC_ERROR_USAGE, option));
  EXPECT_TRUE(is_error(nvc_encoder_create(nullptr, &format_, nullptr, &none), NVC_ERROR_USAGE, "NULL"));
  EXPECT_TRUE(is_error(nvc_format_defaults(&format_, 8193, 1), NVC_ERROR_USAGE, "8192"));

  const auto encoder = make_encoder(nullptr);
  nvc_frame frame{};
  EXPECT_TRUE(is_error(nvc_encoder_send(encoder.get(), &frame), NVC_ERROR_USAGE, "struct_size"));
  frame.struct_size = sizeof frame;
  EXPECT_TRUE(is_error(nvc_encoder_send(encoder.get(), &frame), NVC_ERROR_USAGE, "plane"));
  clip_.frames[1].data()[1] = 4;
  EXPECT_TRUE(is_error(send(encoder.get(), 1), NVC_ERROR_USAGE, "1023"));
  EXPECT_EQ(send(encoder.get(), 0), NVC_OK);
  EXPECT_EQ(nvc_encoder_finish(encoder.get()), NVC_OK);
  EXPECT_TRUE(is_error(send(encoder.get(), 0), NVC_ERROR_USAGE, "finished"));
}

TEST_F(Api, UnusableModelsAndStreamsAreRefused) {
  nvc_decoder* decoder = nullptr;
  EXPECT_TRUE(is_error(nvc_decoder_create(engine_.get(), &format_, "max-pixels=664", &decoder),
                       NVC_ERROR_FAILED, "35x19"));
  format_.model_hash = 0xABC;
  EXPECT_TRUE(
      is_error(nvc_decoder_create(engine_.get(), &format_, nullptr, &decoder), NVC_ERROR_FAILED, "0abc"));

  const ScratchFolder folder;
  folder.write("good.nvm", {default_model_file().begin(), default_model_file().end()});
  EXPECT_NE(
      make(nvc_engine_destroy, nvc_engine_create_from_file, folder.path("good.nvm").c_str(), "device=cpu"),
      nullptr);
  nvc_engine* engine = nullptr;
  EXPECT_TRUE(is_error(nvc_engine_create_from_file(folder.path("no.nvm").c_str(), "", &engine),
                       NVC_ERROR_FAILED, "no.nvm"));
  EXPECT_TRUE(is_error(nvc_engine_create("text", 4, "", &engine), NVC_ERROR_FAILED, "not an nvc model"));

  MemoryFile text{{'t', 'e', 'x', 't'}};
  nvc_reader* reader = nullptr;
  EXPECT_TRUE(is_error(nvc_reader_create("", MemoryFile::read, nullptr, &text, &reader), NVC_ERROR_FAILED,
                       "not an nvc"));
  const auto full = [](void* /*user*/, const std::uint8_t* /*bytes*/, std::size_t /*size*/) {
    return std::int64_t{-1};
  };
  nvc_writer* writer = nullptr;
  EXPECT_TRUE(is_error(nvc_writer_create(engine_.get(), &format_, "", full, nullptr, &writer),
                       NVC_ERROR_FAILED, "write"));
}

// Programs that are already built depend on these.
static_assert(sizeof(void*) != 8 ||
              (sizeof(nvc_format) == 88 && sizeof(nvc_frame) == 80 && sizeof(nvc_packet) == 40));

}  // namespace
}  // namespace nvc::test
