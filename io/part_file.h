// The name under which an unfinished output waits for a later run of the same job.
#pragma once

#include <string>

#include "io/output_file.h"

namespace nvc {

// A lock on whichever file has the name keeps two runs apart.
class PartFile {
 public:
  // `key` stands for all that decides the output's bytes.
  PartFile(OutputFile& output, const std::string& key);
  ~PartFile();
  PartFile(const PartFile&) = delete;
  PartFile& operator=(const PartFile&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  // Whether an earlier run has left a file there.
  [[nodiscard]] bool is_left_over() const { return is_left_over_; }
  // Gives the output's temporary the name, in place of that file. Only the first call counts.
  void take_name();
  [[nodiscard]] bool has_name() const { return has_name_; }
  // Deletes the temporary, if it has the name.
  void remove() const;

 private:
  bool lock(const std::string& path, int flags);

  OutputFile& output_;
  std::string path_;
  int descriptor_ = -1;
  bool is_left_over_ = false;
  bool has_tried_ = false;
  bool has_name_ = false;
};

}  // namespace nvc
