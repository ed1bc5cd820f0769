// Shields normative arithmetic from a host program's floating-point settings.
#pragma once

#include <cfenv>

namespace nvc {

// While it lives, this thread rounds to nearest, keeps denormals and traps nothing.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment();
  ~DefaultFloatEnvironment();
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace nvc
