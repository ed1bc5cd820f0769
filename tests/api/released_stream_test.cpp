// A program that names no model still opens what 0.1.0 wrote, whichever model is the newest.
#include "tests/api/fixture.h"
#include "tests/golden/digest.h"
#include "tests/support/first_model.h"

namespace nvc::test {
namespace {

class ApiReleased : public Api {
 protected:
  ApiReleased() {
    MemoryFile file{read_golden("pyramid.nvc")};
    const auto reader = make_reader(file.io());
    EXPECT_EQ(nvc_reader_format(reader.get(), &format_), NVC_OK);
    clip_.format = api::import_format(format_);
    for (nvc_packet packet{.struct_size = sizeof packet}; nvc_reader_read(reader.get(), &packet) == NVC_OK;)
      packets_.push_back({{packet.data, packet.data + packet.size}, packet.keyframe != 0});
    pictures_ = decode(first_engine_, clip_.format, packets_);
  }

  [[nodiscard]] std::vector<ShownFrame> decode_file(Bytes bytes) const {
    MemoryFile file{.bytes = std::move(bytes), .layout = clip_.format.layout};
    EXPECT_EQ(nvc_reader_decode(make_reader(file.io()).get(), engine_.get(), nullptr), NVC_OK)
        << nvc_last_error();
    return file.frames;
  }

  Engine first_engine_{fastest_engine().shared_device(), first_model()};
  std::vector<Packet> packets_;
  std::vector<ShownFrame> pictures_;
};

TEST_F(ApiReleased, AReaderDecodesAndSelectsItsFrames) {
  MemoryFile file{read_golden("pyramid.nvc")};
  EXPECT_TRUE(decode_file(file.bytes) == pictures_);
  const auto reader = make_reader(file.io());
  const std::int64_t number = 5;
  ASSERT_EQ(nvc_reader_select(reader.get(), engine_.get(), &number, 1, nullptr), NVC_OK);
  nvc_frame frame{.struct_size = sizeof frame};
  ASSERT_EQ(nvc_reader_receive(reader.get(), &frame), NVC_OK);
  EXPECT_TRUE(copy_of(frame, clip_.format.layout) == pictures_.at(number));
}

TEST_F(ApiReleased, ItsPacketsAreDecodedAndWrittenWithOrWithoutTheHash) {
  for (const std::uint64_t hash : {kFirstModelHash, std::uint64_t{0}}) {
    format_.model_hash = hash;
    EXPECT_TRUE(decode_all(packets_) == pictures_) << hash;
    for (const char* options : {"embed-model=0", "embed-model=1"})
      EXPECT_TRUE(decode_file(write_file(packets_, options).bytes) == pictures_) << hash << options;
  }
}

TEST_F(ApiReleased, ItsFormatServesToEncodeAgain) {
  Random random(1);
  clip_.frames = make_clip(random, clip_.format.layout, kFrames).frames;
  const Encoding expected = encode(first_engine_, clip_, {});
  EXPECT_TRUE(decode_file(write_file(encode_all("").packets, nullptr).bytes) == expected.pictures);
}

}  // namespace
}  // namespace nvc::test
