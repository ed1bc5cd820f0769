#include "io/libav/tags.h"

extern "C" {
#include <libavutil/timecode.h>
}

#include <algorithm>
#include <array>
#include <limits>

#include "io/libav/side_data.h"
#include "io/parse.h"
#include "io/track_cutter.h"

namespace nvc::libav {
namespace {

constexpr std::string_view kPackagingKeys =
    " major_brand minor_version compatible_brands vendor_id itunsmpb rotate orientation encoder alpha_mode"
    " duration bps number_of_frames number_of_bytes _statistics_tags _statistics_writing_app"
    " _statistics_writing_date_utc variant_bitrate wmfsdkversion wmfsdkneeded isvbr deviceconformancetemplate"
    " hasaudio hasvideo hasmetadata haskeyframes hascuepoints canseektoend datasize videosize audiosize"
    " lasttimestamp lastkeyframetimestamp lastkeyframelocation metadatacreator ";

// `key` is in lower case and has no language.
bool is_packaging(const std::string& key, std::string_view value) {
  if (key == "language") return value == "und";
  if (key == "handler_name") {
    return value.ends_with("Handler") || value.ends_with("Handle") || value.ends_with("handler") ||
           value.starts_with("Core Media") || value.starts_with("ISO Media file");
  }
  if (key == "service_name") return value.starts_with("Service0");
  return value.empty() || value.starts_with("Lavf") || value.starts_with("Lavc") || value == "FFmpeg" ||
         kPackagingKeys.find(' ' + key + ' ') != std::string_view::npos;
}

void add_missing(Properties& properties, const std::vector<Tag>& tags) {
  for (const Tag& tag : tags) {
    if (properties.tag(tag.key).empty()) properties.tags.push_back(tag);
  }
}

void advance_timecode(std::string& text, std::int64_t frames, Rational frame_rate) {
  AVTimecode timecode;
  if (frames <= 0 || frames > std::numeric_limits<int>::max() / 4 ||
      av_timecode_init_from_string(&timecode, to_av(frame_rate), text.c_str(), nullptr) < 0)
    return;
  timecode.flags |= AV_TIMECODE_FLAG_24HOURSMAX;
  std::array<char, AV_TIMECODE_STR_SIZE> buffer{};
  text = av_timecode_make_string(&timecode, buffer.data(), static_cast<int>(frames));
}

}  // namespace

std::vector<Tag> tags_of(const AVDictionary* dictionary) {
  std::vector<Tag> tags;
  for (const AVDictionaryEntry* entry = nullptr;
       (entry = av_dict_get(dictionary, "", entry, AV_DICT_IGNORE_SUFFIX)) != nullptr;) {
    // libav gives a tag that has a language a second time, as "title-eng".
    std::string key = lowercase(entry->key);
    if (key.size() > 4 && key[key.size() - 4] == '-') {
      key.resize(key.size() - 4);
      const AVDictionaryEntry* plain = av_dict_get(dictionary, key.c_str(), nullptr, 0);
      if (plain != nullptr && std::string_view(plain->value) == entry->value) continue;
    }
    if (!is_packaging(key, entry->value)) tags.push_back({entry->key, entry->value});
  }
  return tags;
}

Properties properties_of(const AVStream& stream) {
  Properties properties{.tags = tags_of(stream.metadata), .side_data = side_data_of(stream)};
  for (int bit = 0; bit < 31; ++bit) {
    const char* role = av_disposition_to_string(stream.disposition & (1 << bit));
    if (role != nullptr) properties.roles.emplace_back(role);
  }
  return properties;
}

Metadata describe_file(AVFormatContext& context, const AVStream& video) {
  Metadata metadata{.file = {tags_of(context.metadata)}, .video = properties_of(video)};
  if (const AVProgram* programme = av_find_program_from_stream(&context, nullptr, video.index))
    add_missing(metadata.file, tags_of(programme->metadata));
  // Writers restore these: the coded video is the default one, and as old as its file.
  std::erase(metadata.video.roles, "default");
  std::erase(metadata.video.tags, Tag{"creation_time", metadata.file.tag("creation_time")});
  for (const AVChapter* chapter : std::span(context.chapters, context.nb_chapters)) {
    if (!is_positive(chapter->time_base) || !is_known(chapter->start)) continue;
    metadata.chapters.push_back({from_av(chapter->time_base), chapter->start,
                                 std::clamp(chapter->end, chapter->start, kMaxTime),
                                 tags_of(chapter->metadata)});
  }
  return metadata;
}

void describe_picture(const AVFrame& first, bool is_image, Metadata& metadata) {
  std::vector<Tag> tags = tags_of(first.metadata);
  // Every MPEG-2 stream has a timecode, which is zero unless somebody set it.
  std::erase_if(tags, [&](const Tag& tag) {
    if (tag.key != "timecode") return !is_image;
    return tag.value.starts_with("00:00:00") || !metadata.file.tag("timecode").empty();
  });
  add_missing(metadata.video, tags);
  for (SideData& entry : side_data_of(first, Scope::kTrack)) {
    if (find_side_data(metadata.video.side_data, entry.type) == nullptr)
      metadata.video.side_data.push_back(std::move(entry));
  }
}

void advance_timecodes(Metadata& metadata, std::int64_t frames, Rational frame_rate) {
  for (Properties* properties : {&metadata.file, &metadata.video}) {
    for (Tag& tag : properties->tags) {
      if (lowercase(tag.key) == "timecode") advance_timecode(tag.value, frames, frame_rate);
    }
  }
}

void set_tags(AVDictionary*& dictionary, const std::vector<Tag>& tags) {
  for (const Tag& tag : tags) {
    // The flag spares a search for each tag.
    if (av_dict_set(&dictionary, tag.key.c_str(), tag.value.c_str(), AV_DICT_MULTIKEY) < 0)
      throw std::bad_alloc();
  }
}

void set_properties(AVStream& stream, const Properties& properties) {
  set_tags(stream.metadata, properties.tags);
  for (const std::string& role : properties.roles)
    stream.disposition |= std::max(av_disposition_from_string(role.c_str()), 0);
  for (const SideData& entry : properties.side_data) add_side_data(stream, entry);
}

void add_chapter(AVFormatContext& context, const Chapter& chapter) {
  auto* added = static_cast<AVChapter*>(av_mallocz(sizeof(AVChapter)));
  int count = static_cast<int>(context.nb_chapters);
  if (added == nullptr || av_dynarray_add_nofree(&context.chapters, &count, added) < 0) {
    av_free(added);
    throw std::bad_alloc();
  }
  context.nb_chapters = count;
  *added = {.id = count, .time_base = to_av(chapter.time_base), .start = chapter.start, .end = chapter.end};
  set_tags(added->metadata, chapter.tags);
}

}  // namespace nvc::libav
