// A queue of packets whose memory is bounded: hours of sound may lie between two frames.
// It is all in the header, since io does not link the codec.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <memory>
#include <span>

#include "codec/common/track.h"
#include "kernels/runtime/error.h"

namespace nvc {

// A nameless file in TMPDIR.
class TemporaryFile {
 public:
  TemporaryFile() {
    std::error_code ignored;
    std::string path = std::filesystem::temp_directory_path(ignored) / "nvc-XXXXXX";
    descriptor_ = static_cast<int>(checked(mkostemp(path.data(), O_CLOEXEC)));
    unlink(path.c_str());
  }
  ~TemporaryFile() { close(descriptor_); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  [[nodiscard]] bool empty() const { return size_ == 0; }
  void append(std::span<const std::uint8_t> bytes) {
    while (!bytes.empty()) {
      const ssize_t count = checked(pwrite(descriptor_, bytes.data(), bytes.size(), size_));
      bytes = bytes.subspan(count);
      size_ += count;
    }
  }
  // Goes on after the last read. Returns the count, which is less only at the end.
  std::size_t read(void* bytes, std::size_t count) {
    const ssize_t filled = checked(pread(descriptor_, bytes, count, position_));
    position_ += filled;
    return filled;
  }
  [[nodiscard]] bool is_read() const { return position_ == size_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  void seek(std::int64_t position) { position_ = position; }

 private:
  static ssize_t checked(ssize_t result) {
    if (result >= 0) return result;
    throw Error(ErrorKind::kFailed, "cannot use a temporary file (TMPDIR names the folder): " +
                                        std::generic_category().message(errno));
  }

  int descriptor_ = -1;
  std::int64_t size_ = 0;
  std::int64_t position_ = 0;
};

// About the memory that it takes, and at least what it takes in a stream.
[[nodiscard]] inline std::size_t footprint(const TrackPacket& packet) {
  std::size_t bytes = sizeof packet + packet.bytes.size();
  for (const SideData& data : packet.side_data) bytes += sizeof data + data.type.size() + data.bytes.size();
  return bytes;
}

// First in, first out. What does not fit in memory waits in a temporary file.
class PacketSpool {
 public:
  static constexpr std::size_t kMemoryBytes = std::size_t{4} << 20;

  PacketSpool() = default;
  explicit PacketSpool(std::size_t memory_bytes) : memory_bytes_(memory_bytes) {}

  [[nodiscard]] bool empty() const { return held_.empty(); }
  [[nodiscard]] const TrackPacket& front() const { return held_.front(); }
  void push(TrackPacket packet) { held_bytes_ < memory_bytes_ ? hold(std::move(packet)) : spill(packet); }

  TrackPacket pop() {
    TrackPacket packet = std::move(held_.front());
    held_.pop_front();
    held_bytes_ -= footprint(packet);
    // Memory stays full while the file has packets, so that push() keeps their order.
    while (file_ && held_bytes_ < memory_bytes_) {
      hold(load());
      if (file_->is_read()) file_.reset();
    }
    return packet;
  }

 private:
  // Gives `copy` the address and size of each field, to write or to fill it.
  template <class Copy>
  static void transfer(TrackPacket& packet, const Copy& copy) {
    const auto numbers = [&](auto&... value) {
      (copy(reinterpret_cast<std::uint8_t*>(&value), sizeof value), ...);
    };
    const auto length = [&](auto& list) {
      std::size_t size = list.size();
      numbers(size);
      list.resize(size);
    };
    const auto text = [&](auto& list) {
      length(list);
      copy(reinterpret_cast<std::uint8_t*>(list.data()), list.size());
    };
    numbers(packet.track, packet.timestamp, packet.duration, packet.skip_start, packet.skip_end);
    text(packet.bytes);
    length(packet.side_data);
    for (SideData& entry : packet.side_data) {
      text(entry.type);
      text(entry.bytes);
    }
  }

  void hold(TrackPacket packet) {
    held_bytes_ += footprint(packet);
    held_.push_back(std::move(packet));
  }

  // A record starts with the size of its rest.
  void spill(TrackPacket& packet) {
    std::vector<std::uint8_t> record(sizeof(std::size_t));
    transfer(packet, [&](const std::uint8_t* field, std::size_t size) {
      record.resize(record.size() + size);
      std::copy_n(field, size, record.data() + record.size() - size);
    });
    const std::size_t size = record.size() - sizeof size;
    std::copy_n(reinterpret_cast<const std::uint8_t*>(&size), sizeof size, record.data());
    if (!file_) file_ = std::make_shared<TemporaryFile>();
    file_->append(record);
  }

  TrackPacket load() {
    std::size_t record_size = 0;
    file_->read(&record_size, sizeof record_size);
    std::vector<std::uint8_t> record(record_size);
    file_->read(record.data(), record.size());
    TrackPacket packet;
    const std::uint8_t* next = record.data();
    transfer(packet, [&](std::uint8_t* field, std::size_t size) {
      std::copy_n(next, size, field);
      next += size;
    });
    return packet;
  }

  std::size_t memory_bytes_ = kMemoryBytes;
  std::deque<TrackPacket> held_;
  std::size_t held_bytes_ = 0;
  std::shared_ptr<TemporaryFile> file_;
};

}  // namespace nvc
