// Tags, roles and chapters from and to libav.
#pragma once

#include "io/libav/common.h"

namespace nvc::libav {

// Without those that only describe the old file's packaging or encoder.
[[nodiscard]] std::vector<Tag> tags_of(const AVDictionary* dictionary);
[[nodiscard]] Properties properties_of(const AVStream& stream);
// All but the tracks.
[[nodiscard]] Metadata describe_file(AVFormatContext& context, const AVStream& video);
// Adds what only the first picture tells: EXIF, a timecode, an ICC profile or a 3D layout.
void describe_picture(const AVFrame& first, bool is_image, Metadata& metadata);
// For a video that has lost this many frames at its start.
void advance_timecodes(Metadata& metadata, std::int64_t frames, Rational frame_rate);

void set_tags(AVDictionary*& dictionary, const std::vector<Tag>& tags);
void set_properties(AVStream& stream, const Properties& properties);
void add_chapter(AVFormatContext& context, const Chapter& chapter);

}  // namespace nvc::libav
