// How large a stream may be: by quality, PSNR, bitrate or size, without loss, and under a buffer's limit.
#pragma once

#include "apps/nvc/encoding/encode_job.h"

namespace nvc::cli {

// `arguments` must be recorded in the settings' `given`.
void declare_rate(Arguments& arguments, EncodeSettings& settings);
// Throws ErrorKind::kUsage if the flags contradict each other or the input.
void check_rate(const EncodeSettings& settings, const std::string& input);

}  // namespace nvc::cli
