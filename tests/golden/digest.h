// What a golden stream decodes to, as a line of data/golden/hashes.txt.
#pragma once

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

#include <fstream>

#include "codec/container/stream_decoder.h"
#include "kernels/runtime/error.h"

namespace nvc::test {

using Bytes = std::vector<std::uint8_t>;

inline const std::filesystem::path kGoldenFolder = NVC_GOLDEN_FOLDER;

inline Bytes read_golden(const std::string& name) {
  std::ifstream file(kGoldenFolder / name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// That of v2_cut.nvc, with every kind of field.
inline Metadata golden_metadata() {
  return {.file = {{{"title", "Été"}, {"location", "+01.5-002.5/"}}},
          .video = {.roles = {"default"}, .side_data = {{"icc_profile", {1, 2, 3}}}},
          .chapters = {{{1, 10}, -1, 3, {{"title", "One"}}}},
          .tracks = {{.properties = {{{"language", "fra"}}, {"comment"}},
                      .codec = "pcm_u8",
                      .time_base = {1, 1000},
                      .sample_rate = 1000,
                      .channels = 1,
                      .bits_per_sample = 8},
                     {.kind = TrackKind::kVideo,
                      .properties = {.roles = {"attached_pic"}},
                      .codec = "pgm",
                      .time_base = {1, 1},
                      .width = 1,
                      .height = 1,
                      .codec_tag = 7,
                      .setup = {'P', '5', ' ', '1', ' ', '1', ' ', '9', ' ', 4}},
                     {.kind = TrackKind::kFrameData, .time_base = {1, 1000}}}};
}

// With the stream's embedded model, or else a built-in one.
inline std::string digest(const std::string& name, const std::shared_ptr<Device>& device) {
  const Bytes stream = read_golden(name);
  ContainerReader reader(memory_source(stream));
  const Bytes& model = reader.model();
  const auto loaded = model.empty() ? built_in_model(reader.header().model_hash) : load_model(model);
  if (!loaded) throw Error(ErrorKind::kFailed, name + " needs a released model that is no longer built in");
  const Engine engine(device, loaded);

  Bytes pictures;
  std::vector<std::int64_t> times;
  Bytes audio;
  const auto show = [&](const Frame& frame, std::int64_t /*number*/, bool /*concealed*/) {
    pictures.insert(pictures.end(), frame.data(), frame.data() + frame.layout.bytes());
    times.push_back(frame.timestamp);
  };
  const auto refuse = [&](const Loss& loss) {
    throw Error(ErrorKind::kFailed, name + ": " + loss.describe());
  };
  const auto hear = [&](const TrackPacket& packet) {
    audio.insert(audio.end(), packet.bytes.begin(), packet.bytes.end());
    for (const SideData& data : packet.side_data)
      audio.insert(audio.end(), data.bytes.begin(), data.bytes.end());
  };
  decode_stream(engine, reader, {}, {show, refuse, hear});
  const auto hash = [](const auto& values) {
    return XXH3_64bits(values.data(), values.size() * sizeof values[0]);
  };
  return fmt::format("{:016x} {:016x} {:016x} {}", hash(pictures), hash(times), hash(audio), name);
}

}  // namespace nvc::test
