// Whether checksums are compared.
#pragma once

namespace nvc {

// A fuzzer cannot guess them, and would never reach the code behind them.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kCompareChecksums = false;
#else
constexpr bool kCompareChecksums = true;
#endif

}  // namespace nvc
