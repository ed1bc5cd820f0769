#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/json.h"
#include "codec/common/damage.h"
#include "codec/decoder/decoder.h"
#include "io/pixel_format.h"
#include "io/printable.h"

namespace nvc::cli {
namespace {

// In the order of their enumerations.
constexpr const char* kKindNames[] = {"I", "P", "B"};
constexpr const char* kChromaNames[] = {"4:0:0", "4:2:0", "4:2:2", "4:4:4", "rgb"};
constexpr const char* kRangeNames[] = {"unspecified", "limited", "full"};
constexpr const char* kSitingNames[] = {"unspecified", "left",        "center", "top_left",
                                        "top",         "bottom_left", "bottom"};
constexpr const char* kFieldOrderNames[] = {"unspecified", "progressive", "top_first", "bottom_first"};
constexpr const char* kTrackKindNames[] = {"audio", "subtitle", "data", "attachment", "video", "frame_data"};

struct KindTotals {
  std::int64_t frames = 0;
  std::size_t bytes = 0;
  std::size_t motion_bytes = 0;
  double qp_sum = 0;
};

struct TrackTotals {
  std::int64_t packets = 0;
  std::size_t bytes = 0;
};

struct Survey {
  std::int64_t frames = 0;  // that are shown
  std::int64_t hidden_frames = 0;
  std::int64_t halved_frames = 0;
  std::int64_t start = kMaxTime;  // in the time base
  std::int64_t last = -kMaxTime;
  std::array<KindTotals, std::size(kKindNames)> kinds;
  std::vector<TrackTotals> tracks;
  std::vector<std::int64_t> keyframe_numbers;
  std::optional<std::string> damage;  // the first

  void add(const StreamPacket& packet, const FrameInfo& frame) {
    ++(packet.hidden ? hidden_frames : frames);
    if (!packet.hidden) {
      halved_frames += frame.halved ? 1 : 0;
      start = std::min(start, std::clamp(frame.timestamp, -kMaxTime, kMaxTime));
      last = std::max(last, std::clamp(frame.timestamp, -kMaxTime, kMaxTime));
    }
    if (packet.keyframe) keyframe_numbers.push_back(packet.number - packet.hidden_before);
    KindTotals& totals = kinds.at(static_cast<std::size_t>(frame.kind));
    ++totals.frames;
    totals.bytes += frame.bytes;
    totals.motion_bytes += frame.motion_bytes;
    totals.qp_sum += frame.qp;
  }
};

Survey survey_stream(ContainerReader& container) {
  Survey survey;
  survey.tracks.resize(container.header().metadata.tracks.size());
  container.set_track_sink([&](const TrackPacket& packet) {
    TrackTotals& totals = survey.tracks[packet.track];
    ++totals.packets;
    totals.bytes += packet.bytes.size();
    for (const SideData& data : packet.side_data) totals.bytes += data.bytes.size();
  });
  auto inspect = make_packet_inspector(container.header().format);
  for (bool more = true; more;) {
    const auto damage = damage_in([&] {
      const std::optional<StreamPacket> packet = container.read();
      more = packet.has_value();
      if (packet && packet->keyframe) inspect = make_packet_inspector(container.header().format);
      if (packet) survey.add(*packet, inspect(*packet));
    });
    if (!survey.damage) survey.damage = damage;
    throw_if_interrupted();
  }
  container.set_track_sink(nullptr);
  return survey;
}

double seconds_of(std::int64_t time, Rational time_base) {
  return static_cast<double>(time) * time_base.value();
}

double duration_of(const ContainerReader& container, const Survey& survey) {
  const VideoFormat& format = container.header().format;
  const std::int64_t last = container.end() ? container.end()->last_duration : 0;
  if (survey.frames == 0) return 0;
  return seconds_of(survey.last - survey.start, format.time_base) +
         (last > 0 ? seconds_of(last, format.time_base) : 1 / format.frame_rate.value());
}

std::string ratio_text(Rational value) { return fmt::format("{}/{}", value.num, value.den); }

Json describe_display(const MasteringDisplay& display) {
  Json json;
  const char* const names[] = {"red", "green", "blue", "white"};
  for (std::size_t i = 0; i < std::size(names); ++i)
    json[names[i]] = {display.chromaticities[2 * i] / 50000.0, display.chromaticities[2 * i + 1] / 50000.0};
  json["min_luminance"] = display.min_luminance / 10000.0;
  json["max_luminance"] = display.max_luminance / 10000.0;
  return json;
}

Json describe_format(const VideoFormat& format) {
  const auto& light = format.content_light;
  return {
      {"width", format.layout.width},
      {"height", format.layout.height},
      {"bit_depth", format.layout.bit_depth},
      {"chroma_format", kChromaNames[static_cast<int>(format.layout.chroma)]},
      {"alpha", format.layout.alpha},
      {"pixel_format", pixel_format_name(format.layout)},
      {"chroma_siting", kSitingNames[static_cast<int>(format.chroma_siting)]},
      {"field_order", kFieldOrderNames[static_cast<int>(format.field_order)]},
      {"frame_rate", ratio_text(format.frame_rate)},
      {"time_base", ratio_text(format.time_base)},
      {"sample_aspect", format.sample_aspect.num > 0 ? Json(ratio_text(format.sample_aspect)) : Json()},
      {"rotation", format.orientation.quarter_turns * 90},
      {"mirrored", format.orientation.mirrored},
      {"color",
       {{"range", kRangeNames[static_cast<int>(format.color.range)]},
        {"primaries", format.color.primaries},
        {"transfer", format.color.transfer},
        {"matrix", format.color.matrix}}},
      {"mastering_display", format.mastering_display ? describe_display(*format.mastering_display) : Json()},
      {"content_light", light ? Json{{"max_cll", light->max_cll}, {"max_fall", light->max_fall}} : Json()}};
}

Json describe_tags(const std::vector<Tag>& tags) {
  Json json = Json::object();
  for (const Tag& tag : tags) json[tag.key] = tag.value;
  return json;
}

Json describe_properties(const Properties& properties) {
  Json side_data = Json::object();
  for (const SideData& data : properties.side_data) side_data[data.type] = data.bytes.size();
  return {{"tags", describe_tags(properties.tags)}, {"roles", properties.roles}, {"side_data", side_data}};
}

Json describe_metadata(const StreamHeader& header, const Survey& survey, double duration) {
  const Metadata& metadata = header.metadata;
  Json json{{"tags", describe_tags(metadata.file.tags)},
            {"video", describe_properties(metadata.video)},
            {"audio", Json::array()},
            {"tracks", Json::array()},
            {"chapters", Json::array()}};
  for (std::size_t index = 0; index < metadata.tracks.size(); ++index) {
    const Track& track = metadata.tracks[index];
    const TrackTotals& totals = survey.tracks[index];
    Json entry{{"kind", kTrackKindNames[static_cast<int>(track.kind)]}, {"codec", track.codec}};
    if (track.kind == TrackKind::kAudio) {
      const std::string language = track.properties.tag("language");
      const Json sound{
          {"codec", track.codec}, {"sample_rate", track.sample_rate}, {"channels", track.channels}};
      entry.update(sound);
      json["audio"].push_back(sound);
      json["audio"].back().update(
          {{"language", language.empty() ? "und" : language}, {"bytes", totals.bytes}});
    }
    entry.update({{"packets", totals.packets}, {"bytes", totals.bytes + track.setup.size()}});
    entry.update(describe_properties(track.properties));
    json["tracks"].push_back(entry);
  }
  const Rational base = header.format.time_base;
  const auto length =
      static_cast<std::int64_t>(std::min(std::round(duration / base.value()), 1.0 * kMaxTime));
  for (const Chapter& chapter :
       chapters_within(metadata.chapters, survey.start, survey.start + length, base)) {
    json["chapters"].push_back({{"start_seconds", seconds_of(chapter.start, chapter.time_base)},
                                {"end_seconds", seconds_of(chapter.end, chapter.time_base)},
                                {"tags", describe_tags(chapter.tags)}});
  }
  return json;
}

Json describe(const std::string& name, const ContainerReader& container, const Survey& survey) {
  const StreamHeader& header = container.header();
  const std::int64_t bytes = container.bytes_read();
  const double duration = duration_of(container, survey);
  Json json{{"file", name},
            {"container_version", container.version()},
            {"model_hash", hash_text(header.model_hash)},
            {"embedded_model_bytes", container.model().empty() ? Json() : Json(container.model().size())}};
  json.update(describe_format(header.format));
  const FrameLayout& layout = header.format.layout;
  const double pixels = static_cast<double>(survey.frames) * layout.width * layout.height;
  json.update({{"frames", survey.frames},
               {"hidden_frames", survey.hidden_frames},
               {"half_size_frames", survey.halved_frames},
               {"keyframes", survey.keyframe_numbers.size()},
               {"keyframe_numbers", survey.keyframe_numbers},
               {"duration_seconds", duration},
               {"bytes", bytes},
               {"kilobits_per_second", kilobits_per_second(bytes, duration)},
               {"bits_per_pixel", pixels > 0 ? 8 * static_cast<double>(bytes) / pixels : 0},
               {"frame_kinds", Json::object()},
               {"damage", survey.damage ? Json(name + ": " + *survey.damage) : Json()}});
  json.update(describe_metadata(header, survey, duration));
  for (std::size_t kind = 0; kind < survey.kinds.size(); ++kind) {
    const KindTotals& totals = survey.kinds[kind];
    if (totals.frames == 0) continue;
    json["frame_kinds"][kKindNames[kind]] = {{"frames", totals.frames},
                                             {"bytes", totals.bytes},
                                             {"motion_bytes", totals.motion_bytes},
                                             {"mean_qp", totals.qp_sum / static_cast<double>(totals.frames)}};
  }
  return json;
}

std::string spaced(std::string key) {
  std::replace(key.begin(), key.end(), '_', ' ');
  return key;
}

std::string scalar_text(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  return value.is_string() ? printable(value.get<std::string>()) : value.dump();
}

// Users' keys stay as they are, and empty lists are left out.
// NOLINTNEXTLINE(misc-no-recursion): the description is three levels deep
std::string value_text(const Json& value, bool own_keys = true) {
  if (!value.is_structured()) return scalar_text(value);
  std::string text;
  for (const auto& field : value.items()) {
    if (field.value().empty() || field.value() == "") continue;
    const std::string key =
        value.is_array() ? "" : (own_keys ? spaced(field.key()) : printable(field.key())) + " ";
    const std::string inner = value_text(field.value(), false);
    text += (text.empty() ? "" : ", ") + key + (field.value().is_structured() ? "[" + inner + "]" : inner);
  }
  return text;
}

std::string row_text(const std::string& label, const Json& value) {
  const std::string text = value.is_null() ? "" : value_text(value, label != "tags");
  return text.empty() ? "" : fmt::format("{:<21}{}\n", label, text);
}

// The same facts as the JSON, so that the two cannot drift apart.
std::string table_text(const Json& json) {
  Json rows = json;
  for (const char* key : {"file", "keyframe_numbers", "audio", "tracks", "chapters", "frame_kinds", "damage"})
    rows.erase(key);
  std::string text;
  for (const auto& row : rows.items()) text += row_text(spaced(row.key()), row.value());
  for (const auto& kind : json["frame_kinds"].items()) text += row_text("kind " + kind.key(), kind.value());
  for (Json track : json["tracks"]) {
    const std::string kind = spaced(track["kind"]);
    track.erase("kind");
    text += row_text(kind, track);
  }
  for (const Json& chapter : json["chapters"]) text += row_text("chapter", chapter);
  return text;
}

class Info final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_stream(arguments, input_);
    declare_json(arguments, json_);
  }

  void run() override {
    StreamFile stream(input_);
    Survey survey;
    stream.with_name([&] { survey = survey_stream(stream.container()); });
    const Json description = describe(stream.name(), stream.container(), survey);
    json_ ? print_json(description) : print(table_text(description));
    if (survey.damage) throw Error(ErrorKind::kDamaged, stream.name() + ": " + *survey.damage);
  }

 private:
  std::string input_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<Info>(); }

}  // namespace nvc::cli
