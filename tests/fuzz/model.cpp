// The model loader, and a frame of each kind through whatever it accepts.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "codec/encoder/encoder.h"
#include "tests/fuzz/fuzzer.h"

namespace nvc::test {
namespace {

constexpr std::size_t kVersionOffset = 4;
constexpr std::size_t kHashOffset = 8;
constexpr std::size_t kSizeOffset = 16;
constexpr std::size_t kHeaderBytes = 24;

// Most changes to a whole file only break its sizes. So the input is the tiny model's description, and after
// a zero byte, bytes that replace some of its arrays.
std::vector<std::uint8_t> model_file_for(std::span<const std::uint8_t> input) {
  static const std::vector<std::uint8_t> tiny = read_model_file(NVC_TINY_MODEL);
  const std::span original(tiny);
  std::uint64_t size = 0;
  std::memcpy(&size, &original[kSizeOffset], sizeof size);
  const auto arrays = original.subspan(kHeaderBytes + size);
  size = std::find(input.begin(), input.end(), 0) - input.begin();

  std::vector<std::uint8_t> file(kHeaderBytes + size + arrays.size());
  std::memcpy(file.data(), original.data(), kHashOffset);
  // Format 2 has "graphs" where format 1 has "graph".
  const std::string_view description(reinterpret_cast<const char*>(input.data()), size);
  file[kVersionOffset] = description.find("graphs") == std::string_view::npos ? 1 : 2;
  std::memcpy(&file[kSizeOffset], &size, sizeof size);
  std::copy_n(input.begin(), size, &file[kHeaderBytes]);
  std::memcpy(&file[kHeaderBytes + size], arrays.data(), arrays.size());
  // Three bytes of place, then a value.
  for (auto edits = input.subspan(std::min(size + 1, input.size())); edits.size() >= 4;
       edits = edits.subspan(4))
    file[kHeaderBytes + size + (edits[0] | edits[1] << 8 | edits[2] << 16) % arrays.size()] = edits[3];
  const std::uint64_t hash = XXH3_64bits(&file[kSizeOffset], file.size() - kSizeOffset);
  std::memcpy(&file[kHashOffset], &hash, sizeof hash);
  return file;
}

}  // namespace

void fuzz(std::span<const std::uint8_t> input) {
  static const auto* const device = new std::shared_ptr(open_device({DeviceChoice::kCpu, 1}));
  const bool is_description = !input.empty() && input.front() == '{';
  const Engine engine(*device, is_description ? load_model(model_file_for(input)) : load_model(input));
  Frame frame = Frame::allocate({16, 16});
  for (std::size_t i = 0; i < frame.layout.bytes(); ++i) frame.data()[i] = static_cast<std::uint8_t>(i * i);
  Encoder encoder(engine, {.layout = frame.layout}, {},
                  [](const Packet& packet) { expect(!packet.bytes.empty()); });
  for (; frame.timestamp < 3; ++frame.timestamp) encoder.send(frame);
  encoder.finish();
}

}  // namespace nvc::test
