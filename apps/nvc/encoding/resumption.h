// Goes on from the stream that a killed encode has left. Nothing crosses a keyframe, so the packets before
// the last one are copied, and a new encoder starts there.
#pragma once

#include <memory>

#include "apps/nvc/coding/stream_file.h"
#include "codec/container/stream_writer.h"
#include "io/part_file.h"

namespace nvc::cli {

// A file's size and some of its bytes, hashed.
[[nodiscard]] std::string file_fingerprint(const std::string& path);
[[nodiscard]] std::string modification_time_text(const std::string& path);

class Resumption {
 public:
  // `job` stands for the inputs and options.
  Resumption(OutputFile& file, const std::string& job, const StreamHeader& header);

  // How many need no coding.
  [[nodiscard]] std::int64_t kept_frames() const { return kept_frames_; }
  // Copies their packets, up to this number in all, and returns the bytes that it adds.
  std::int64_t copy_until(std::int64_t packets, StreamWriter& writer);
  // Takes the new encoder's packets, once all others have been copied.
  void write(const Packet& packet, StreamWriter& writer);
  // Whether a later run would find something to go on from.
  [[nodiscard]] bool is_possible() const { return part_.has_name() || kept_frames_ > 0; }
  // Before the encode starts again with other settings.
  void abandon() const { part_.remove(); }

 private:
  PartFile part_;
  std::unique_ptr<StreamFile> earlier_;
  std::int64_t kept_frames_ = 0;
};

}  // namespace nvc::cli
