// An open container, or a list of images, as raw packets.
#pragma once

#include <deque>
#include <set>
#include <vector>

#include "io/input_file.h"
#include "io/libav/common.h"

namespace nvc::libav {

struct Arrival {
  Owned<AVPacket> packet;  // null at the end
  std::string damage;      // the cause, if data was missing or skipped on the way
};

class Input {
 public:
  // Without a file, the input is these images.
  Input(const std::string& path, std::unique_ptr<InputFile> file, std::vector<std::string> images = {});
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] AVFormatContext& context() const { return *context_; }
  // Whether its path may not give the same bytes again.
  [[nodiscard]] bool is_pipe() const { return io_ != nullptr; }
  [[nodiscard]] const std::vector<std::string>& images() const { return images_; }
  // Those that it lists, or has opened so far.
  [[nodiscard]] const std::set<std::string>& files() const { return files_; }

  Arrival read();
  // read() gives these again.
  void put_back(std::deque<Arrival> arrivals) { again_ = std::move(arrivals); }

 private:
  void open(const std::string& path);
  void attach_file();
  void watch_files(AVFormatContext& context);
  void probe_streams();
  Arrival read_image();

  std::string name_;
  std::unique_ptr<InputFile> file_;
  std::vector<std::string> images_;
  std::size_t images_read_ = 0;
  std::set<std::string> files_;
  CallbackGuard guard_;
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> context_;
  std::deque<Arrival> again_;
  std::string probe_error_;
};

// Whether it is a broadcast format, whose clock may jump and whose recordings start and stop anywhere.
[[nodiscard]] inline bool is_broadcast(const AVFormatContext& context) {
  return (context.iformat->flags & AVFMT_TS_DISCONT) != 0;
}

}  // namespace nvc::libav
