// The reader with its search after damage, the index, and joining.
#include "codec/common/damage.h"
#include "codec/container/stream_joiner.h"
#include "tests/fuzz/fuzzer.h"

namespace nvc::test {

void fuzz(std::span<const std::uint8_t> input) {
  ByteSource source = memory_source(input);
  ContainerReader reader([&](auto bytes) { return source(bytes); });
  reader.set_audio_sink(
      [&](const TrackPacket& packet) { expect(packet.track < reader.header().audio.size()); });
  const auto read_to_end = [&] {
    // Each call gets at least a byte further.
    bool more = true;
    for (std::size_t calls = 0; more; ++calls) {
      expect(calls <= 2 * input.size());
      static_cast<void>(damage_in([&] { more = reader.read().has_value(); }));
    }
  };
  read_to_end();

  const auto end = find_stream_end(input);
  if (const auto keyframe = end ? end->keyframe_for(end->frames) : std::nullopt) {
    source = memory_source(input.subspan(std::min<std::size_t>(keyframe->offset, input.size())));
    reader.restart_at(*keyframe);
    read_to_end();
  }

  StreamJoiner joiner([](auto /*bytes*/) {}, reader.header(), reader.take_model());
  for (int copy = 0; copy < 2; ++copy) {
    ContainerReader stream(memory_source(input));
    joiner.append(stream);
  }
  joiner.finish();
}

}  // namespace nvc::test
