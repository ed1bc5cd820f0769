#include "codec/decoder/picture_check.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace nvc {

std::uint64_t picture_hash(const Frame& frame) { return XXH3_64bits(frame.data(), frame.layout.bytes()); }

std::uint64_t picture_check(std::uint64_t context, std::uint64_t hash) {
  const std::uint64_t words[] = {context, hash};
  return XXH3_64bits(words, sizeof words);
}

}  // namespace nvc
