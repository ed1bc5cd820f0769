#include "codec/container/crc16.h"

#include <array>
#include <vector>

namespace nvc {
namespace {

constexpr std::uint16_t times_x(unsigned value) {
  return static_cast<std::uint16_t>((value << 1) ^ ((value & 0x8000) != 0 ? 0x1021 : 0));
}

// Slicing: table n gives the CRC of a byte that n zeros follow.
constexpr std::size_t kSlice = 8;
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint16_t, 256>, kSlice> tables{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    auto crc = static_cast<std::uint16_t>(byte << 8);
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = times_x(crc);
      table[byte] = crc;
    }
  }
  return tables;
}();

// x^(8n) modulo the polynomial, for n up to the order of x.
std::vector<std::uint16_t> byte_shifts() {
  std::vector<std::uint16_t> powers(32767, 1);
  for (std::size_t n = 1; n < powers.size(); ++n)
    powers[n] = crc16(std::array<std::uint8_t, 1>{}, powers[n - 1]);
  return powers;
}

}  // namespace

std::uint16_t crc16(std::span<const std::uint8_t> bytes, std::uint16_t crc) {
  for (; bytes.size() >= kSlice; bytes = bytes.subspan(kSlice)) {
    std::uint16_t rest = 0;
    for (std::size_t at = 2; at < kSlice; ++at) rest ^= kCrcTables[kSlice - 1 - at][bytes[at]];
    crc = rest ^ kCrcTables[kSlice - 1][(crc >> 8) ^ bytes[0]] ^
          kCrcTables[kSlice - 2][(crc & 0xFF) ^ bytes[1]];
  }
  for (const std::uint8_t byte : bytes)
    crc = static_cast<std::uint16_t>((crc << 8) ^ kCrcTables[0][(crc >> 8) ^ byte]);
  return crc;
}

// A CRC is linear over GF(2): its start value only adds itself times x^(8 count).
std::uint16_t crc16_between(std::uint16_t before, std::uint16_t after, std::uint64_t count) {
  static const std::vector<std::uint16_t> shifts = byte_shifts();
  const std::uint16_t shift = shifts[count % shifts.size()];
  std::uint16_t product = 0;
  for (int bit = 15; bit >= 0; --bit)
    product = times_x(product) ^ ((shift >> bit & 1) != 0 ? before ^ kCrcStart : 0);
  return after ^ product;
}

}  // namespace nvc
