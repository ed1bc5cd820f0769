#include "codec/container/crc16.h"

#include <array>
#include <vector>

namespace nvc {
namespace {

constexpr std::uint16_t times_x(unsigned value) {
  return static_cast<std::uint16_t>((value << 1) ^ ((value & 0x8000) != 0 ? 0x1021 : 0));
}

constexpr auto kCrcTable = [] {
  std::array<std::uint16_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    table[byte] = static_cast<std::uint16_t>(byte << 8);
    for (int bit = 0; bit < 8; ++bit) table[byte] = times_x(table[byte]);
  }
  return table;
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
  for (const std::uint8_t byte : bytes)
    crc = static_cast<std::uint16_t>((crc << 8) ^ kCrcTable[(crc >> 8) ^ byte]);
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
