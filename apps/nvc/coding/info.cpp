#include <fmt/core.h>

#include <algorithm>

#include "apps/common/command.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/json.h"
#include "codec/decoder/decoder.h"

namespace nvc::cli {
namespace {

// In the order of their enumerations.
constexpr const char* kKindNames[] = {"I", "P", "B"};
constexpr const char* kRangeNames[] = {"unspecified", "limited", "full"};
constexpr const char* kSitingNames[] = {"unspecified", "left",        "center", "top_left",
                                        "top",         "bottom_left", "bottom"};
constexpr const char* kFieldOrderNames[] = {"unspecified", "progressive", "top_first", "bottom_first"};

struct KindTotals {
  std::int64_t frames = 0;
  std::size_t bytes = 0;
  std::size_t motion_bytes = 0;
  double qp_sum = 0;
};

struct Survey {
  std::int64_t frames = 0;
  std::int64_t bytes = 0;
  double duration = 0;
  std::array<KindTotals, std::size(kKindNames)> kinds;
  std::size_t model_bytes = 0;
  std::vector<std::size_t> audio_bytes;  // of each track
  std::vector<std::int64_t> keyframe_numbers;
  std::optional<Error> damage;
};

Survey survey_stream(StreamFile& stream) {
  Survey survey;
  survey.model_bytes = stream.container().take_model().size();
  survey.audio_bytes.resize(stream.container().header().audio.size());
  stream.container().set_audio_sink(
      [&](const TrackPacket& packet) { survey.audio_bytes[packet.track] += packet.bytes.size(); });
  const auto inspect = make_packet_inspector(stream.format());
  double first = 0;
  double last = 0;
  survey.damage = stream.read_packets([&](const Packet& packet) {
    const FrameInfo frame = inspect(packet);
    const double time = static_cast<double>(frame.timestamp) * stream.format().time_base.value();
    if (survey.frames++ == 0) first = last = time;
    last = std::max(last, time);
    if (packet.keyframe) survey.keyframe_numbers.push_back(frame.index);
    KindTotals& totals = survey.kinds.at(static_cast<std::size_t>(frame.kind));
    ++totals.frames;
    totals.bytes += frame.bytes;
    totals.motion_bytes += frame.motion_bytes;
    totals.qp_sum += frame.qp;
  });
  stream.container().set_audio_sink(nullptr);
  const auto& end = stream.container().end();
  const double last_duration = end && end->last_duration > 0 ? static_cast<double>(end->last_duration) *
                                                                   stream.format().time_base.value()
                                                             : 1 / stream.format().frame_rate.value();
  if (survey.frames > 0) survey.duration = last - first + last_duration;
  survey.bytes = stream.container().bytes_read();
  return survey;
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
      {"chroma_format", "4:2:0"},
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

Json describe_audio(const std::vector<Track>& tracks, const Survey& survey) {
  Json json = Json::array();
  for (const Track& track : tracks) {
    json.push_back({{"codec", track.codec},
                    {"sample_rate", track.sample_rate},
                    {"channels", track.channels},
                    {"language", track.language.empty() ? "und" : track.language},
                    {"bytes", survey.audio_bytes[json.size()]}});
  }
  return json;
}

Json describe(const StreamFile& stream, const Survey& survey) {
  Json json{{"file", stream.name()},
            {"container_version", kContainerVersion},
            {"model_hash", hash_text(stream.container().header().model_hash)},
            {"embedded_model_bytes", survey.model_bytes > 0 ? Json(survey.model_bytes) : Json()}};
  json.update(describe_format(stream.format()));
  const FrameLayout& layout = stream.format().layout;
  const double pixels = static_cast<double>(survey.frames) * layout.width * layout.height;
  json.update({{"frames", survey.frames},
               {"keyframes", survey.keyframe_numbers.size()},
               {"keyframe_numbers", survey.keyframe_numbers},
               {"duration_seconds", survey.duration},
               {"bytes", survey.bytes},
               {"kilobits_per_second", kilobits_per_second(survey.bytes, survey.duration)},
               {"bits_per_pixel", pixels > 0 ? 8 * static_cast<double>(survey.bytes) / pixels : 0},
               {"audio", describe_audio(stream.container().header().audio, survey)},
               {"frame_kinds", Json::object()},
               {"damage", survey.damage ? Json(survey.damage->what()) : Json()}});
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

std::string row_text(const std::string& label, const Json& value) {
  if (value.is_null()) return "";
  if (!value.is_object()) return fmt::format("{:<21}{}\n", label, scalar_text(value));
  std::string fields;
  for (const auto& field : value.items())
    fields +=
        fmt::format("{}{} {}", fields.empty() ? "" : ", ", spaced(field.key()), scalar_text(field.value()));
  return fmt::format("{:<21}{}\n", label, fields);
}

// The same facts as the JSON, so that the two cannot drift apart.
std::string table_text(Json json) {
  const Json kinds = json["frame_kinds"];
  const Json audio = json["audio"];
  for (const char* key : {"file", "keyframe_numbers", "audio", "frame_kinds", "damage"}) json.erase(key);
  std::string text;
  for (const auto& row : json.items()) text += row_text(spaced(row.key()), row.value());
  for (const auto& kind : kinds.items()) text += row_text("kind " + kind.key(), kind.value());
  for (const Json& track : audio) text += row_text("audio", track);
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
    const Survey survey = survey_stream(stream);
    throw_if_interrupted();
    const Json description = describe(stream, survey);
    json_ ? print_json(description) : print(table_text(description));
    if (survey.damage) throw Error(*survey.damage);
  }

 private:
  std::string input_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<Info>(); }

}  // namespace nvc::cli
