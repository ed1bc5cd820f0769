#include "apps/eval/codecs/point_cache.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "apps/eval/report/crop.h"
#include "apps/eval/system/files.h"
#include "apps/eval/system/text.h"
#include "io/pixel_format.h"

namespace nvc::eval {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

// Raise it when a metric, the crop or an entry's layout changes.
constexpr int kScoresVersion = 1;

double number_or_missing(const Json& value) { return value.is_null() ? kMissing : value.get<double>(); }

// An entry that is absent or damaged is simply made again.
bool load(const fs::path& path, const std::function<bool(const Json&)>& read) {
  try {
    return read(Json::parse(read_file(path)));
  } catch (const Json::exception&) {
    return false;
  } catch (const Error&) {
    return false;
  }
}

bool load_encoding(const fs::path& stream, Point& point) {
  return load(stream.string() + ".json", [&](const Json& entry) {
    point.bytes = entry.at("bytes");
    point.encode_seconds = number_or_missing(entry.at("seconds"));
    point.hardware = entry.at("hardware");
    for (const Json& frame : entry.at("frames")) point.coded.push_back({frame.at(0), frame.at(1)});
    return entry.at("hash") == hash_file(stream);
  });
}

void store_encoding(const fs::path& made, const fs::path& stream, const Point& point) {
  Json entry{{"hash", hash_file(made)},
             {"bytes", point.bytes},
             {"seconds", point.encode_seconds},
             {"hardware", point.hardware},
             {"command", point.encode_command}};
  for (const CodedFrame& frame : point.coded) entry["frames"].push_back({frame.bytes, frame.keyframe});
  fs::rename(made, stream);
  write_file(stream.string() + ".json", entry.dump());
}

bool load_scores(const fs::path& path, Point& point) {
  return load(path, [&](const Json& entry) {
    point.decode_seconds = number_or_missing(entry.at("seconds"));
    point.crop = entry.at("crop");
    for (const Json& frame : entry.at("frames")) {
      Scores& scores = point.scores.emplace_back();
      for (int metric = 0; metric < kMetricCount; ++metric)
        scores[metric] = number_or_missing(frame.at(metric));
    }
    return point.scores.size() == point.coded.size();
  });
}

void store_scores(const fs::path& path, const Point& point) {
  Json entry{{"seconds", point.decode_seconds}, {"crop", point.crop}};
  for (const std::array<double, kMetricCount>& scores : point.scores) entry["frames"].push_back(scores);
  write_file(path, entry.dump());
}

void encode(const Codec& codec, const Source& source, Point& point) {
  const fs::path made = source.folder / codec.traits().stream_file;
  fs::remove(made);
  Encoding encoding = codec.encode(source, point.setting);
  if (!fs::exists(made) || std::ssize(encoding.frames) != source.clip.frames) {
    throw Error(ErrorKind::kFailed,
                fmt::format("the encoder wrote {} of {} frames", encoding.frames.size(), source.clip.frames));
  }
  point.bytes = static_cast<std::int64_t>(fs::file_size(made));
  point.encode_seconds = encoding.seconds;
  point.hardware = printable(codec.traits().hardware);
  point.coded = std::move(encoding.frames);
}

}  // namespace

PointCache::PointCache(fs::path folder, const Meter& meter)
    : folder_(std::move(folder)), meter_(meter), methods_(std::to_string(kScoresVersion)) {
  for (const MetricMethod& method : meter.methods()) methods_ += method.measured ? "\n" + method.text : "\n";
}

Point PointCache::get(const Codec& codec, const Source& source, double setting) const {
  const CodecTraits& traits = codec.traits();
  const Clip& clip = source.clip;
  Point point{.setting = setting,
              .encode_command = command_line(codec.encode_command(clip, setting)),
              .decode_command = command_line(codec.decode_command(clip))};
  const std::string key = hash_of_text(fmt::format("{}\n{}\n{}\n{}", clip.hash, layout_text(clip.layout),
                                                   point.encode_command, traits.fingerprint));
  const std::string scores_key = hash_of_text(
      fmt::format("{}\n{} {}", methods_, source.color.matrix, static_cast<int>(source.color.range)));
  const fs::path made = source.folder / traits.stream_file;
  const fs::path stream = folder_ / (key + made.extension().string());
  const fs::path scores = fmt::format("{}.{}.json", stream.string(), scores_key.substr(0, 12));

  if (load_encoding(stream, point)) {
    point.cached = load_scores(scores, point);
    if (point.cached) return point;
    fs::copy_file(stream, made, fs::copy_options::overwrite_existing);
    measure(codec, source, point);
  } else {
    // Scores of an earlier stream must not outlive it: an encoder need not be deterministic.
    for (const fs::path& entry : fs::directory_iterator(folder_)) {
      if (entry.filename().string().starts_with(key)) fs::remove(entry);
    }
    encode(codec, source, point);
    measure(codec, source, point);
    store_encoding(made, stream, point);
  }
  store_scores(scores, point);
  return point;
}

void PointCache::measure(const Codec& codec, const Source& source, Point& point) const {
  const Clip& clip = source.clip;
  const FrameLayout stored = codec.coded_layout(clip);
  fs::remove(source.folder / kDecodedFile);
  point.decode_seconds = codec.decode(source);
  point.scores = meter_.measure(clip.layout, source.open(), source.open(kDecodedFile, stored), clip.frames);
  point.crop =
      crop_url(source.frame_at(kDecodedFile, stored, source.window.frame), source.window, source.color);
  fs::remove(source.folder / kDecodedFile);
}

}  // namespace nvc::eval
