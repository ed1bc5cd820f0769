// A nameless file in TMPDIR, for bytes that must wait and may be too many for memory.
#pragma once

#include <cstdint>
#include <span>

namespace nvc {

class TemporaryFile {
 public:
  TemporaryFile();
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  [[nodiscard]] std::int64_t size() const { return size_; }
  void append(std::span<const std::uint8_t> bytes);
  // Returns the count, which is less only at the end.
  [[nodiscard]] std::size_t read(std::int64_t offset, std::span<std::uint8_t> bytes) const;

 private:
  int descriptor_ = -1;
  std::int64_t size_ = 0;
};

}  // namespace nvc
