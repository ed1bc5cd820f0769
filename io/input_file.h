// Buffered reading from a file, a pipe or standard input.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

namespace nvc {

[[nodiscard]] inline std::string input_name(const std::string& path) {
  return path == "-" ? "standard input" : path;
}

class InputFile {
 public:
  // "-" is standard input. Once `*cancel` is set or `stop` is requested, a wait for more input ends as if the
  // input had.
  explicit InputFile(const std::string& path, const std::atomic<bool>* cancel = nullptr,
                     std::stop_token stop = {});
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  // For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  // Known for regular files only.
  [[nodiscard]] std::optional<std::int64_t> size() const { return size_; }
  [[nodiscard]] std::int64_t position() const { return position_; }

  // Fills `bytes` and returns its size; less only at the end. Large reads bypass the buffer.
  std::size_t read(std::span<std::uint8_t> bytes);
  // Returns as soon as it has any bytes; 0 is the end.
  std::size_t read_available(std::span<std::uint8_t> bytes);
  // The next `count` bytes, or all that are left, without consuming them. Valid until the next call.
  [[nodiscard]] std::string_view peek(std::size_t count);
  // Whether a pipe has nothing to read just now.
  [[nodiscard]] bool would_wait() const;
  // These need a regular file. Many threads may call the second, which says whether it filled `bytes`.
  void seek(std::int64_t position);
  [[nodiscard]] bool read_at(std::int64_t position, std::span<std::uint8_t> bytes) const;

 private:
  std::size_t read_descriptor(void* bytes, std::size_t count);

  std::string name_;
  const std::atomic<bool>* cancel_;
  std::stop_token stop_;
  int descriptor_;
  std::optional<std::int64_t> size_;
  std::int64_t position_ = 0;
  std::string buffer_;
  std::size_t consumed_ = 0;  // of buffer_
};

}  // namespace nvc
