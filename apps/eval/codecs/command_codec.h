// Any other codec, run by the commands in a user's file. docs/evaluation.md gives its keys.
#pragma once

#include <memory>

#include "apps/eval/codecs/codec.h"

namespace nvc::eval {

struct CommandSpec {
  std::string name;
  std::vector<double> settings;
  // A word may hold places such as {source}.
  Words encode;
  Words decode;
  std::string extension = "bin";
  int decoded_bit_depth = 0;  // 0: the clip's
  std::filesystem::path folder;
};

// Throws ErrorKind::kUsage.
[[nodiscard]] CommandSpec read_command_spec(const std::string& path);

// Throws if a program is missing. 0 threads means all processors.
[[nodiscard]] std::unique_ptr<Codec> open_command_codec(const CommandSpec& spec, int threads,
                                                        const std::string& hardware, const Monitor& monitor);

}  // namespace nvc::eval
