// Small pictures for the report.
#pragma once

#include "apps/eval/results.h"

namespace nvc::eval {

// The window with the most luma detail, where coding losses show best.
[[nodiscard]] CropWindow choose_crop(const Frame& frame, std::int64_t index);

// A data: URL of the window as a BMP, which is lossless and needs no library.
[[nodiscard]] std::string crop_url(const Frame& frame, const CropWindow& window,
                                   const ColorDescription& color);

}  // namespace nvc::eval
