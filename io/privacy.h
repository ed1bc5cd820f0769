// What --no-metadata leaves. All that is not known to be needed for showing the video counts as private.
#pragma once

#include "codec/common/track.h"

namespace nvc {

void strip_private(std::vector<SideData>& side_data);
// Tags and side data only, so that tracks keep their numbers.
void strip_private(Metadata& metadata);
// Such as a GPS log, or a picture with EXIF inside.
[[nodiscard]] bool is_private(const Track& track);

}  // namespace nvc
