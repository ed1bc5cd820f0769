// What a program needs of a command, and how it runs one.
#pragma once

#include <memory>
#include <span>

#include "apps/common/arguments.h"

namespace nvc::cli {

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  // Fails by throwing an Error, whose kind picks the exit code. After an interruption it may return or throw.
  virtual void run() = 0;
};

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*make)();
};

// The command that was named, with its arguments stored; null if help or the version was printed instead.
std::unique_ptr<Command> parse_command_line(int argc, const char* const* argv,
                                            std::span<const CommandEntry> commands,
                                            const std::string& version);

// The same for a program that is one command.
std::unique_ptr<Command> parse_sole_command(int argc, const char* const* argv, const CommandEntry& entry);

std::vector<CommandDescription> describe_commands(std::span<const CommandEntry> commands);

using CommandParser = std::function<std::unique_ptr<Command>()>;
// Handles signals, runs the command and reports its errors. Returns the exit code.
int run_program(const CommandParser& parse);
std::string version_text(const std::string& program);

}  // namespace nvc::cli
