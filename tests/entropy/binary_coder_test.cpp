#include "entropy/binary_coder.h"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/random.h"

namespace nvc::test {
namespace {

struct Bit {
  bool value;
  int chance;
};

// Now and then the unlikely bit, which makes long carries.
std::vector<Bit> random_message(Random& random, int length) {
  std::vector<Bit> message;
  for (const int chance : random.integers<int>(length, 1, kCertain - 1)) {
    message.push_back({random.one_in(20) ? random.one_in(2) : random.between(1, kCertain) <= chance, chance});
  }
  return message;
}

std::vector<std::uint8_t> encode(const std::vector<Bit>& message) {
  BinaryEncoder encoder;
  for (const Bit& bit : message) encoder.code(bit.value, bit.chance);
  return std::move(encoder).finish();
}

bool decodes_to(std::span<const std::uint8_t> bytes, const std::vector<Bit>& message) {
  BinaryDecoder decoder(bytes);
  return std::all_of(message.begin(), message.end(),
                     [&](const Bit& bit) { return decoder.code(false, bit.chance) == bit.value; });
}

TEST(BinaryCoder, RoundTripsInAtMostTheInformationRoundedUp) {
  Random random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const std::vector<Bit> message = random_message(random, random.between(0, trial % 100 == 0 ? 5000 : 60));
    double bits = 0;
    for (const Bit& bit : message)
      bits += kChanceBits - std::log2(bit.value ? bit.chance : kCertain - bit.chance);
    const std::vector<std::uint8_t> bytes = encode(message);
    ASSERT_TRUE(decodes_to(bytes, message)) << "trial " << trial;
    ASSERT_LE(bytes.size(), std::ceil(bits * 1.001 / 8)) << "trial " << trial;
    ASSERT_TRUE(bytes.empty() || !decodes_to(std::span(bytes).first(bytes.size() - 1), message));
  }
}

TEST(BinaryCoder, ZerosNeedNoBytes) {
  EXPECT_TRUE(encode(std::vector<Bit>(1000, {false, kEvenChance})).empty());
}

TEST(BinaryCoder, CarriesThroughLongRunsOfOnes) {
  // The bits that lie just either side of one half.
  for (const std::uint8_t first : {0x7F, 0x80}) {
    std::vector<std::uint8_t> bytes(40, first == 0x7F ? 0xFF : 0);
    bytes.front() = first;
    BinaryDecoder decoder(bytes);
    std::vector<Bit> message(300, {false, kCertain / 3});
    for (Bit& bit : message) bit.value = decoder.code(false, bit.chance);
    EXPECT_TRUE(decodes_to(encode(message), message));
  }
}

}  // namespace
}  // namespace nvc::test
