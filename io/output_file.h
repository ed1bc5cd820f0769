// An output that appears whole or not at all.
#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
  // These three need a seekable file.
  void read_at(std::int64_t position, std::span<std::uint8_t> bytes) const;
  // `text` is at least as long as what it replaces, and the rest moves up.
  void replace_start(std::size_t bytes, std::string_view text);
  void replace_end(std::int64_t position, std::span<const std::uint8_t> bytes);
  // A shorter output than was asked for never replaces a file. It takes a free name beside it, which name()
  // then gives.
  void commit(bool is_shorter = false);

  // Both are empty if the output is written directly.
  [[nodiscard]] const std::string& target() const { return target_; }
  [[nodiscard]] const std::string& temporary() const { return temporary_; }
  // Renames the temporary. From then on it stays, whatever happens, until the whole output is committed.
  void keep_temporary_as(const std::string& path);
  void set_modification_time(std::filesystem::file_time_type time) { modified_ = time; }

  // Removes the temporaries of all open outputs. Safe in a signal handler that then ends the process.
  static void remove_temporaries() noexcept;

 private:
  void open_temporary(const std::string& path);
  void start_writeback();
  void choose_free_name();
  void discard() noexcept;

  std::string name_;
  bool overwrite_;
  bool keeps_temporary_ = false;
  std::optional<std::filesystem::file_time_type> modified_;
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
void refuse_same_files(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);
// Throws if both outputs would go to one place.
void refuse_same_output(const std::string& first, const std::string& second);

}  // namespace nvc
