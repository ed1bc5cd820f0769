#include "apps/nvc/encoding/resumption.h"

#include <fmt/core.h>

#include <filesystem>

#include "apps/common/interrupt.h"
#include "apps/eval/system/files.h"
#include "codec/encoder/gop.h"
#include "codec/syntax/packet_syntax.h"
#include "io/file_error.h"

namespace nvc::cli {
namespace {

// A clip that is no longer than this is coded as a whole.
constexpr std::int64_t kFewestKeptFrames = kMaxMiniGop / 2 + 1;

// The last keyframe before any damage. In a stream that was closed early, the encoder chose the last ones
// without seeing what follows them.
std::int64_t last_sure_keyframe(const std::string& path, const StreamHeader& header) {
  std::vector<std::int64_t> keyframes{0};
  try {
    StreamFile stream(path);
    if (stream.header().model_hash != header.model_hash || stream.header().format != header.format) return 0;
    while (const auto packet = stream.container().read()) {
      if (packet->keyframe) keyframes.push_back(packet->number);
    }
    while (keyframes.size() > 1 && keyframes.back() + kMaxMiniGop >= stream.container().frames_passed())
      keyframes.pop_back();
  } catch (const Error&) {
    throw_if_interrupted();
  }
  return keyframes.back() >= kFewestKeptFrames ? keyframes.back() : 0;
}

}  // namespace

std::string file_fingerprint(const std::string& path) {
  constexpr std::int64_t kBlockBytes = 64 << 10;
  InputFile file(path);
  const std::int64_t size = file.size().value_or(0);
  std::string text = std::to_string(size);
  std::vector<std::uint8_t> block(std::min(size, kBlockBytes));
  for (const int half : {0, 1, 2}) {
    file.seek((size - std::ssize(block)) * half / 2);
    text.append(reinterpret_cast<const char*>(block.data()), file.read(block));
  }
  return eval::hash_of_text(text);
}

std::string modification_time_text(const std::string& path) {
  std::error_code ignored;
  return std::to_string(std::filesystem::last_write_time(path, ignored).time_since_epoch().count());
}

Resumption::Resumption(OutputFile& file, const std::string& job, const StreamHeader& header)
    : part_(file, eval::hash_of_text(fmt::format("{}\n{}\n{}\n{}", NVC_VERSION, header.model_hash, job,
                                                 std::filesystem::path(file.target()).filename().string()))) {
  if (part_.is_left_over()) kept_frames_ = last_sure_keyframe(part_.path(), header);
  if (kept_frames_ > 0) {
    earlier_ = std::make_unique<StreamFile>(part_.path());
  } else if (part_.is_left_over()) {
    part_.take_name();
  }
}

std::int64_t Resumption::copy_until(std::int64_t packets, StreamWriter& writer) {
  std::int64_t bytes = 0;
  while (writer.container().frames_written() < std::min(packets, kept_frames_)) {
    std::optional<StreamPacket> packet;
    earlier_->with_name([&] { packet = earlier_->container().read(); });
    if (!packet) throw file_error(earlier_->name(), "changed while it was read");
    writer.write(*packet);
    bytes += std::ssize(packet->bytes);
  }
  return bytes;
}

void Resumption::write(const Packet& packet, StreamWriter& writer) {
  const bool is_start = packet.keyframe && writer.container().frames_written() >= kFewestKeptFrames;
  if (kept_frames_ == 0) {
    writer.write(packet);
  } else {
    CodedFrame frame = parse_packet(packet);
    frame.header.order = static_cast<int>((frame.header.order + kept_frames_) % kOrderModulus);
    writer.write(write_packet(frame));
  }
  // Only now does the new file hold all that the older one had to give.
  if (is_start) part_.take_name();
}

}  // namespace nvc::cli
