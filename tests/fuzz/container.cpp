// The reader with its search after damage, the index, and joining.
#include "codec/common/damage.h"
#include "codec/container/stream_joiner.h"
#include "tests/fuzz/fuzzer.h"

namespace nvc::test {

void fuzz(std::span<const std::uint8_t> input) {
  ByteSource source = memory_source(input);
  const auto move_to = [&](std::int64_t offset) { source = memory_source(input.subspan(offset)); };
  ContainerReader reader([&](auto bytes) { return source(bytes); }, {std::ssize(input), move_to});
  reader.set_track_sink(
      [&](const TrackPacket& packet) { expect(packet.track < reader.header().metadata.tracks.size()); });
  const auto read_to_end = [&] {
    // Each call gets at least a byte further.
    bool more = true;
    for (std::size_t calls = 0; more; ++calls) {
      expect(calls <= 2 * input.size());
      static_cast<void>(damage_in([&] { more = reader.read().has_value(); }));
    }
  };
  read_to_end();

  reader.seek(reader.frames_passed(), true);
  read_to_end();

  StreamJoiner joiner;
  const auto twice = [&](auto step) {
    for (int copy = 0; copy < 2; ++copy) {
      ContainerReader stream(memory_source(input));
      (joiner.*step)(stream);
    }
  };
  twice(&StreamJoiner::plan);
  joiner.start([](auto /*bytes*/) {});
  twice(&StreamJoiner::copy);
  joiner.finish();
}

}  // namespace nvc::test
