#include "kernels/runtime/float_environment.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace nvc {

DefaultFloatEnvironment::DefaultFloatEnvironment() {
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
#ifdef __SSE2__
  // Not every C library clears FTZ and DAZ above.
  constexpr unsigned kPowerOnControl = 0x1F80;
  _mm_setcsr(kPowerOnControl);
#endif
}

DefaultFloatEnvironment::~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

}  // namespace nvc
