#include "io/packet_spool.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "io/file_error.h"

namespace nvc {
namespace {

constexpr std::size_t kMaxHeldBytes = std::size_t{4} << 20;
constexpr const char* kName = "a temporary file for waiting packets (TMPDIR sets its folder)";

std::shared_ptr<std::FILE> open_nameless_file() {
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "nvc-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) throw errno_error(kName, "create");
  unlink(path.c_str());
  std::FILE* file = fdopen(descriptor, "w+");
  if (file == nullptr) throw errno_error(kName, "open");
  return {file, [](std::FILE* open) { std::fclose(open); }};
}

// Writes or reads a packet, as `copy` does with bytes, and moves `position` past it.
template <class Copy>
void transfer(TrackPacket& packet, std::FILE* file, std::int64_t& position, const Copy& copy) {
  const auto bytes = [&](void* data, std::size_t size) {
    if (size > 0 && copy(data, size, 1, file) != 1) throw errno_error(kName, "use");
    position += static_cast<std::int64_t>(size);
  };
  const auto numbers = [&](auto&... value) { (bytes(&value, sizeof value), ...); };
  const auto length = [&](auto& list) {
    std::size_t size = list.size();
    numbers(size);
    list.resize(size);
  };
  const auto text = [&](auto& list) {
    length(list);
    bytes(list.data(), list.size());
  };
  if (fseeko(file, position, SEEK_SET) != 0) throw errno_error(kName, "write");
  numbers(packet.track, packet.timestamp, packet.duration, packet.skip_start, packet.skip_end);
  text(packet.bytes);
  length(packet.side_data);
  for (SideData& entry : packet.side_data) {
    text(entry.type);
    text(entry.bytes);
  }
}

}  // namespace

std::size_t footprint(const TrackPacket& packet) {
  std::size_t bytes = sizeof packet + packet.bytes.size();
  for (const SideData& entry : packet.side_data) bytes += sizeof entry + entry.bytes.size();
  return bytes;
}

void PacketSpool::push(TrackPacket packet) {
  held_bytes_ < kMaxHeldBytes ? hold(std::move(packet)) : spill(packet);
}

TrackPacket PacketSpool::pop() {
  TrackPacket packet = std::move(held_.front());
  held_.pop_front();
  held_bytes_ -= footprint(packet);
  // Memory stays full while the file has packets, so that push() keeps their order.
  while (held_bytes_ < kMaxHeldBytes && read_position_ < write_position_) {
    TrackPacket next;
    transfer(next, file_.get(), read_position_, std::fread);
    hold(std::move(next));
  }
  if (read_position_ == write_position_) read_position_ = write_position_ = 0;
  return packet;
}

void PacketSpool::hold(TrackPacket packet) {
  held_bytes_ += footprint(packet);
  held_.push_back(std::move(packet));
}

void PacketSpool::spill(TrackPacket& packet) {
  if (!file_) file_ = open_nameless_file();
  transfer(packet, file_.get(), write_position_, std::fwrite);
}

}  // namespace nvc
