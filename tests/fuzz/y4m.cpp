// The Y4M reader, on a file in memory.
#include <sys/mman.h>
#include <unistd.h>

#include "io/video_reader.h"
#include "io/y4m_header.h"
#include "tests/fuzz/fuzzer.h"

namespace nvc::test {

void fuzz(std::span<const std::uint8_t> input) {
  static const int descriptor = memfd_create("y4m", 0);
  const std::string text = std::string(kY4mMagic).append(input.begin(), input.end());
  expect(ftruncate(descriptor, 0) == 0 &&
         pwrite(descriptor, text.data(), text.size(), 0) == std::ssize(text));

  VideoReader reader("/proc/self/fd/" + std::to_string(descriptor),
                     {.first_frame = static_cast<std::int64_t>(input.size() % 2)});
  const std::string header = make_y4m_header(reader.format());
  expect(parse_y4m_header("", header.substr(0, header.size() - 1)).format.frame_rate ==
         reader.format().frame_rate);
  while (const auto frame = reader.read()) expect(frame->layout == reader.format().layout);
}

}  // namespace nvc::test
