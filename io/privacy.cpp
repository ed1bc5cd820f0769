#include "io/privacy.h"

#include <algorithm>
#include <string_view>

#include "io/parse.h"

namespace nvc {
namespace {

void strip_private(Properties& properties, bool attachment = false) {
  std::erase_if(properties.tags, [&](const Tag& tag) {
    const std::string key = lowercase(tag.key);
    return key != "language" && key != "stereo_mode" &&
           !(attachment && (key == "filename" || key == "mimetype"));
  });
  nvc::strip_private(properties.side_data);
}

}  // namespace

void strip_private(std::vector<SideData>& side_data) {
  std::erase_if(side_data, [](const SideData& entry) {
    return entry.type == "exif" || entry.type == "sei_unregistered";
  });
}

void strip_private(Metadata& metadata) {
  strip_private(metadata.file);
  strip_private(metadata.video);
  for (Track& track : metadata.tracks) strip_private(track.properties, track.kind == TrackKind::kAttachment);
  for (Chapter& chapter : metadata.chapters) chapter.tags.clear();
}

bool is_private(const Track& track) {
  if (track.kind == TrackKind::kAttachment) {
    const std::string extension = lowercase_extension(track.properties.tag("filename"));
    return extension != ".ttf" && extension != ".otf" && extension != ".ttc";
  }
  // These drones log their position as subtitles.
  if (track.kind == TrackKind::kSubtitle)
    return track.properties.tag("handler_name").find("DJI") != std::string::npos;
  return track.kind == TrackKind::kData || track.kind == TrackKind::kVideo;
}

}  // namespace nvc
