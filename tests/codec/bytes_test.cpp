#include "entropy/bytes.h"

#include <gtest/gtest.h>

#include <limits>

namespace nvc {
namespace {

using Bytes = std::vector<std::uint8_t>;

TEST(Bytes, FieldsHaveTheDocumentedSpelling) {
  ByteWriter out;
  out.u16(0x0102);
  out.varint(300);
  out.signed_varint(-2);
  EXPECT_EQ(out.release(), (Bytes{0x02, 0x01, 0xAC, 0x02, 0x03}));
}

TEST(Bytes, ExtremesRoundTrip) {
  using Limits = std::numeric_limits<std::int64_t>;
  for (const std::int64_t value : {Limits::min(), std::int64_t{-1}, std::int64_t{0}, Limits::max()}) {
    ByteWriter out;
    out.signed_varint(value);
    out.varint(value);
    out.u64(value);
    ByteReader in(out.bytes());
    EXPECT_EQ(in.signed_varint(), value);
    EXPECT_EQ(in.varint(), static_cast<std::uint64_t>(value));
    EXPECT_EQ(in.u64(), static_cast<std::uint64_t>(value));
    EXPECT_THROW(in.u8(), Error);
  }
}

TEST(Bytes, MalformedVarintsAreDamage) {
  for (const Bytes& bytes : {Bytes{0x80}, Bytes{0x80, 0x00}, Bytes(11, 0xFF)})
    EXPECT_THROW(ByteReader(bytes).varint(), Error);
  EXPECT_THROW(ByteReader(Bytes{5}).varint_up_to(4), Error);
}

}  // namespace
}  // namespace nvc
