// Encodes many inputs into a folder.
#pragma once

#include "apps/nvc/encoding/encode_job.h"

namespace nvc::cli {

// Passes over what an earlier run has finished, and goes on after an input that fails. Throws at the end if
// any did.
void encode_batch(const std::vector<std::string>& inputs, const std::string& folder,
                  const EncodeSettings& settings, const EngineArguments& engine);

}  // namespace nvc::cli
