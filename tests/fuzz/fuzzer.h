// Each fuzzer defines fuzz(). It may throw an Error; anything else that goes wrong is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <span>

#include "kernels/runtime/error.h"

namespace nvc::test {

void fuzz(std::span<const std::uint8_t> input);

inline void expect(bool holds) {
  if (!holds) std::abort();
}

}  // namespace nvc::test

// libFuzzer's entry. Each program includes this file once.
// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    nvc::test::fuzz({data, size});
  } catch (const nvc::Error&) {
    return 0;
  }
  return 0;
}
