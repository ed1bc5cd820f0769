// Another program, started without a shell.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "apps/eval/system/monitor.h"

namespace nvc::eval {

class Process {
 public:
  // Runs in `folder`, with both of its outputs going to `log`. A name without a slash is looked up in PATH.
  // It gets only that many of the processors, or with 0 all.
  Process(std::vector<std::string> words, const std::filesystem::path& folder,
          const std::filesystem::path& log, int processors = 0);
  // Kills it if it still runs.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // To its standard input. False if it no longer reads.
  [[nodiscard]] bool write(std::span<const std::uint8_t> bytes, const Monitor& monitor) const;
  // Ends its input and waits. Returns how it failed, or nothing if it succeeded. If it stalls, `on_stall` is
  // told so once, and may throw.
  [[nodiscard]] std::string wait(const Monitor& monitor, const NoticeSink& on_stall);

 private:
  pid_t id_ = -1;
  int input_ = -1;
};

}  // namespace nvc::eval
