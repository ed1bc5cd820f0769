// Release 0.1.0's model, for tests that need a single graph or name its layers. It is built in for good.
#pragma once

#include "codec/common/engine.h"

namespace nvc::test {

inline std::shared_ptr<const Model> first_model() { return built_in_model(kFirstModelHash); }

}  // namespace nvc::test
