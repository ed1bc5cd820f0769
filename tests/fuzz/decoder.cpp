// Whole streams, from bytes to pictures. The fuzzers' build compares no checksums.
#include "codec/container/stream_decoder.h"
#include "tests/fuzz/fuzzer.h"

namespace nvc::test {

void fuzz(std::span<const std::uint8_t> input) {
  // Larger pictures only take longer.
  constexpr int kMaxSide = 64;
  // The default model would take most of the time, and have the same few paths.
  static const auto* const engine =
      new Engine(open_device({DeviceChoice::kCpu, 1}), load_model(NVC_TINY_MODEL));
  ContainerReader reader(memory_source(input));
  const FrameLayout layout = reader.header().format.layout;
  if (std::max(layout.width, layout.height) > kMaxSide) return;

  const std::int64_t first = input.back() % 4;
  const FrameRange range{first, first + 1 + input.back() / 4 % 16};
  std::int64_t next = first;
  const auto show = [&](const Frame& frame, std::int64_t number, bool /*concealed*/) {
    expect(frame.layout == layout && number >= next && number < range.end);
    next = number + 1;
  };
  decode_stream(*engine, reader, range,
                {show, [](const Loss& loss) { expect(!loss.describe().empty()); }, [](const TrackPacket&) {}},
                {.conceal = true});
}

}  // namespace nvc::test
