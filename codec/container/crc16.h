// CRC-16/IBM-3740: polynomial 0x1021, highest bit first.
#pragma once

#include <cstdint>
#include <span>

namespace nvc {

constexpr std::uint16_t kCrcStart = 0xFFFF;

[[nodiscard]] std::uint16_t crc16(std::span<const std::uint8_t> bytes, std::uint16_t crc = kCrcStart);
// The CRC of `count` bytes in constant time, from a running CRC's values before and after them.
[[nodiscard]] std::uint16_t crc16_between(std::uint16_t before, std::uint16_t after, std::uint64_t count);

}  // namespace nvc
