#include <thread>

#include "codec/api/boundary.h"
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

TEST_F(Api, TheFirstPictureNeedsOnlyItsOwnPacket) {
  const Encoding encoding = encode(fastest_engine(), clip_);
  const auto decoder = make_decoder();
  const nvc_packet keyframe = view_of(encoding.packets[0]);
  nvc_frame frame{.struct_size = sizeof frame};
  ASSERT_EQ(nvc_decoder_send(decoder.get(), &keyframe), NVC_OK);
  ASSERT_EQ(nvc_decoder_receive(decoder.get(), &frame), NVC_OK);
  EXPECT_TRUE(copy_of(frame, clip_.format.layout) == encoding.pictures[0]);

  MemoryFile file = write_file(encoding.packets, nullptr);
  nvc_io io = file.io();
  io.seek = nullptr;
  const auto reader = make_reader(io);
  ASSERT_EQ(nvc_reader_select(reader.get(), engine_.get(), nullptr, 0, nullptr), NVC_OK);
  ASSERT_EQ(nvc_reader_receive(reader.get(), &frame), NVC_OK);
  const auto unread = std::span(file.bytes).subspan(file.position);
  const auto& second = encoding.packets[1].bytes;
  EXPECT_TRUE(std::search(unread.begin(), unread.end(), second.begin(), second.end()) != unread.end());
}

TEST_F(Api, RateOptionsReachTheEncoder) {
  const EncoderOptions options{
      .preset = Preset::kFast, .bitrate = 30000, .max_bitrate = 40000, .buffer_bits = 9000};
  EXPECT_EQ(encode_all("preset=fast bitrate=30000 maxrate=40000 bufsize=9000").stream(),
            encode(fastest_engine(), clip_, options).stream());
  nvc_encoder* none = nullptr;
  EXPECT_TRUE(is_error(nvc_encoder_create(engine_.get(), &format_, "quality=1 bitrate=9", nullptr, &none),
                       NVC_ERROR_USAGE, "not both"));
}

TEST_F(Api, FramesMayBeInCudaMemory) {
  if (!fastest_engine().device().is_gpu()) {
    EXPECT_TRUE(
        is_error(send(make_encoder(nullptr).get(), 0, NVC_MEMORY_CUDA), NVC_ERROR_USAGE, "on the GPU"));
    GTEST_SKIP() << "there is no GPU";
  }
  const Encoding expected = encode(fastest_engine(), clip_);
  EXPECT_EQ(encode_all(make_encoder(nullptr).get(), NVC_MEMORY_CUDA).stream(), expected.stream());
  EXPECT_TRUE(decode_all(expected.packets, NVC_MEMORY_CUDA) == expected.pictures);
}

TEST_F(Api, LentFramesAndCallbacksGiveTheSameResults) {
  const Encoding expected = encode(fastest_engine(), clip_);
  MemoryFile seen{.layout = clip_.format.layout};
  nvc_io io = seen.io();
  io.on_packet = [](void* user, const nvc_packet* packet) {
    std::copy_n(packet->data, packet->size, std::back_inserter(MemoryFile::of(user).bytes));
    return 0;
  };
  const auto encoder = make_encoder(nullptr, &io);
  for (const Frame& source : clip_.frames) {
    nvc_frame frame{.struct_size = sizeof frame, .timestamp = source.timestamp};
    ASSERT_EQ(nvc_encoder_lend(encoder.get(), &frame), NVC_OK);
    // The program relies on this.
    ASSERT_EQ(frame.planes[2], static_cast<char*>(frame.planes[0]) + source.layout.plane_offset(2));
    std::memcpy(frame.planes[0], source.data(), source.layout.bytes());
    EXPECT_EQ(nvc_encoder_send(encoder.get(), &frame), NVC_OK);
  }
  EXPECT_EQ(nvc_encoder_finish(encoder.get()), NVC_OK);
  EXPECT_EQ(seen.bytes, expected.stream());
  EXPECT_TRUE(std::exchange(seen.frames, {}) == expected.pictures);

  const auto decoder = make_decoder(nullptr, &io);
  for (const Packet& packet : expected.packets) {
    const nvc_packet view = view_of(packet);
    EXPECT_EQ(nvc_decoder_send(decoder.get(), &view), NVC_OK);
  }
  EXPECT_EQ(nvc_decoder_finish(decoder.get()), NVC_OK);
  EXPECT_TRUE(seen.frames == expected.pictures);
}

TEST_F(Api, AForcedKeyframeIsLikeOneThatIsDue) {
  forced_keyframe_ = 5;
  for (const std::string mode : {"", "low-delay=1", "preset=fast"}) {
    const Encoding forced = encode_all(mode.c_str());
    EXPECT_TRUE(forced.packets.at(5).keyframe) << mode;
    EXPECT_EQ(forced.stream(), encode_all((mode + " keyint=5").c_str()).stream()) << mode;
  }
}

TEST_F(Api, QualityAndBitrateChangeWithoutAKeyframe) {
  for (const auto& [start, change, other] :
       {std::tuple("low-delay=1 quality=10", "quality=90", "bitrate=9"),
        std::tuple("low-delay=1 bitrate=4000", "bitrate=400000", "quality=9")}) {
    const Encoding unchanged = encode_all(start);
    const auto encoder = make_encoder(start);
    std::vector<Packet> packets;
    for (int index = 0; index < kFrames; ++index) {
      EXPECT_EQ(nvc_encoder_change(encoder.get(), index == 5 ? change : nullptr), NVC_OK);
      EXPECT_EQ(send(encoder.get(), index), NVC_OK);
      EXPECT_EQ(receive(encoder.get(), packets), NVC_NEED_MORE);
      ASSERT_EQ(packets.size(), index + 1);
      EXPECT_EQ(packets.back().keyframe, index == 0);
      EXPECT_EQ(packets.back().bytes == unchanged.packets[index].bytes, index < 5);
    }
    EXPECT_GT(packets[5].bytes.size(), 2 * unchanged.packets[5].bytes.size());
    EXPECT_TRUE(is_error(nvc_encoder_change(encoder.get(), other), NVC_ERROR_USAGE, "cannot switch"));
    EXPECT_EQ(decode_all(packets).back().timestamp, clip_.frames.back().timestamp);
  }
  EXPECT_EQ(losses_, "");
}

TEST_F(Api, TheSecondPassUsesTheFirst) {
  Encoder first(fastest_engine(), clip_.format, {.bitrate = 30000, .record_first_pass = true},
                [](const Packet&) {});
  for (const Frame& frame : clip_.frames) first.send(frame);
  first.finish();
  const Encoding expected =
      encode(fastest_engine(), clip_, {.bitrate = 30000, .first_pass = first.first_pass()});

  const auto encoder = make_encoder("bitrate=30000 two-pass=1");
  for (int index = 0; index < kFrames; ++index) EXPECT_EQ(send(encoder.get(), index), NVC_OK);
  EXPECT_TRUE(is_error(nvc_encoder_finish(encoder.get()), NVC_ERROR_USAGE, "rewind"));
  EXPECT_EQ(nvc_encoder_rewind(encoder.get()), NVC_OK);
  EXPECT_TRUE(is_error(nvc_encoder_rewind(encoder.get()), NVC_ERROR_USAGE, "first of two"));
  EXPECT_EQ(encode_all(encoder.get()).stream(), expected.stream());
}

TEST_F(Api, DecodingGoesOnAfterDamage) {
  Encoding encoding = encode(fastest_engine(), clip_, {.keyint = 3});
  encoding.packets[3].bytes.resize(1);
  std::fill_n(encoding.pictures.begin() + 3, 3, ShownFrame{});
  EXPECT_TRUE(decode_all(encoding.packets) == encoding.pictures);
  EXPECT_THAT(losses_, HasSubstr("frames 3 to 5 are lost"));
}

TEST_F(Api, LostFramesAreConcealedOnlyOnRequest) {
  Encoding encoding = encode(fastest_engine(), clip_, {.keyint = 3});
  encoding.packets[5].bytes.resize(1);
  const auto decoder = make_decoder("conceal=1");
  for (const Packet& packet : encoding.packets) {
    const nvc_packet view = view_of(packet);
    EXPECT_EQ(nvc_decoder_send(decoder.get(), &view), NVC_OK);
  }
  const std::vector<ShownFrame> frames = drain(decoder.get());
  EXPECT_THAT(losses_, HasSubstr("frame 4 is lost"));
  EXPECT_TRUE(frames[4].samples == frames[3].samples && frames[5] == encoding.pictures[5]);
  EXPECT_THAT(concealed_, testing::ElementsAre(4));
}

// Packets have no checksum of their own, so this damage reaches the kernels.
TEST_F(Api, TwoThousandDamagedPayloadsAreSafeAndRenumberNoFrame) {
  const bool on_gpu = fastest_engine().device().is_gpu();
  Random random(5);
  clip_ = make_clip(random, on_gpu ? FrameLayout{200, 120, 10} : FrameLayout{16, 16, 10}, kFrames, 6);
  format_ = api::export_format(clip_.format);
  const Encoding good = encode(fastest_engine(), clip_, {.quality = 85, .keyint = 5});
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Packet> packets = good.packets;
    Bytes& bytes = packets[random.between(0, kFrames - 1)].bytes;
    const int last = static_cast<int>(bytes.size()) - 1;
    const int at = random.between(1, trial % 2 == 0 ? last : std::min(last, 60));
    if (trial % 3 == 0) bytes[at] ^= 1 << random.between(0, 7);
    if (trial % 3 == 1) bytes.resize(at);
    if (trial % 3 == 2)
      std::generate(bytes.begin() + at, bytes.end(), [&] { return random.between(0, 255); });
    losses_.clear();
    const std::vector<ShownFrame> frames = decode_all(packets, on_gpu ? NVC_MEMORY_CUDA : NVC_MEMORY_HOST);
    for (int index = 0; index < kFrames; ++index) {
      const Bytes& samples = frames[index].samples;
      ASSERT_TRUE(samples.empty() ? !losses_.empty() : samples == good.pictures[index].samples)
          << "trial " << trial;
    }
  }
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
  for (const char* option : {"quality=101", "quality=5x", "quality", "speed=1", "preset=placebo"})
    EXPECT_TRUE(is_error(nvc_encoder_create(engine_.get(), &format_, option, nullptr, &none), NVC_ERROR_USAGE,
                         option));
  EXPECT_TRUE(
      is_error(nvc_encoder_create(nullptr, &format_, nullptr, nullptr, &none), NVC_ERROR_USAGE, "NULL"));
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
  EXPECT_TRUE(is_error(nvc_decoder_create(engine_.get(), &format_, "max-pixels=664", nullptr, &decoder),
                       NVC_ERROR_FAILED, "35x19"));
  format_.model_hash = 0xABC;
  EXPECT_TRUE(is_error(nvc_decoder_create(engine_.get(), &format_, nullptr, nullptr, &decoder),
                       NVC_ERROR_FAILED, "0abc"));

  const ScratchFolder folder;
  folder.write("good.nvm", {default_model_file().begin(), default_model_file().end()});
  EXPECT_NE(
      make(nvc_engine_destroy, nvc_engine_create_from_file, folder.path("good.nvm").c_str(), "device=cpu"),
      nullptr);
  nvc_engine* engine = nullptr;
  EXPECT_TRUE(is_error(nvc_engine_create_from_file(folder.path("no.nvm").c_str(), "", &engine),
                       NVC_ERROR_FAILED, "no.nvm"));
  EXPECT_TRUE(
      is_error(nvc_engine_create(nullptr, 0, "device=cuda card=1000", &engine), NVC_ERROR_FAILED, "CUDA"));
  EXPECT_TRUE(
      is_error(nvc_engine_create_built_in(0xABC, "", &engine), NVC_ERROR_FAILED, "0abc is not built in"));
  EXPECT_NE(make(nvc_engine_destroy, nvc_engine_create_built_in, fastest_engine().model_hash(), "device=cpu"),
            nullptr);
  EXPECT_TRUE(is_error(nvc_engine_create("text", 4, "", &engine), NVC_ERROR_FAILED, "not an nvc model"));
}

// Programs that are already built depend on these.
static_assert(sizeof(void*) != 8 ||
              (api::kFirstSize<nvc_format> == 88 && api::kFirstSize<nvc_frame> == 80 &&
               api::kFirstSize<nvc_packet> == 48 && api::kFirstSize<nvc_audio_track> == 104 &&
               api::kFirstSize<nvc_audio_packet> == 56 && sizeof(nvc_io) == 80 &&
               sizeof(nvc_engine_info) == 32 && api::kFirstSize<nvc_stream_info> == 48));

}  // namespace
}  // namespace nvc::test
