// A command is one file with a class derived from Command, a factory here, and a row in main.cpp.
#pragma once

#include <memory>

#include "apps/nvc/arguments.h"

namespace nvc::cli {

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  // Fails by throwing an Error, whose kind picks the exit code. After an interruption it may return or throw.
  virtual void run() = 0;
};

std::unique_ptr<Command> make_encode_command();
std::unique_ptr<Command> make_decode_command();
std::unique_ptr<Command> make_info_command();
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_demo_command();

}  // namespace nvc::cli
