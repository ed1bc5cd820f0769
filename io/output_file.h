// An output that appears whole or not at all.
#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>

namespace nvc {

struct OutputOptions {
  bool overwrite = false;
  bool text = false;  // only text may go to a terminal
};

// The reader of a pipe has gone, which ends a program quietly.
struct ClosedPipe : std::exception {};

// Writes a temporary beside the target, which commit() renames and the destructor otherwise removes.
// "-" (standard output), pipes and devices are written directly. Writes are not buffered.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path, const OutputOptions& options = {});
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool seekable() const { return !temporary_.empty(); }
  // Up to the last byte written.
  [[nodiscard]] std::int64_t size() const { return size_; }

  void write(std::span<const std::uint8_t> bytes);
  void write(std::string_view text);
  void seek(std::int64_t position);
  // Throws now if the disk has no room for a file of this size. commit() frees what stays unused.
  void reserve(std::int64_t bytes);
  // Both need a seekable file. `text` is at least as long as what it replaces, and the rest moves up.
  void replace_start(std::size_t bytes, std::string_view text);
  void replace_end(std::int64_t position, std::span<const std::uint8_t> bytes);
  // The output is incomplete: if the target exists, commit() takes a free name beside it, which name() gives.
  void spare_older_file() { spares_older_ = true; }
  void commit();

  // Removes the temporaries of all open outputs. Safe in a signal handler that then ends the process.
  static void remove_temporaries() noexcept;

 private:
  void open_temporary(const std::string& path);
  void start_writeback();
  void choose_free_name();
  void discard() noexcept;

  std::string name_;
  bool overwrite_;
  bool spares_older_ = false;
  int descriptor_ = -1;
  std::string target_;
  std::string temporary_;
  std::int64_t position_ = 0;
  std::int64_t size_ = 0;
  std::int64_t reserved_ = 0;
  std::size_t unsynced_bytes_ = 0;
};

// Throws if `output` is the file that `input` names, by any path or link. "-" is standard output or input.
void refuse_same_file(const std::string& input, const std::string& output);
// Throws if both outputs would go to one place.
void refuse_same_output(const std::string& first, const std::string& second);

}  // namespace nvc
