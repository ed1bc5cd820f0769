// A command is one file with a class derived from Command, a factory here, and a row in main.cpp.
#pragma once

#include "apps/common/command.h"

namespace nvc::cli {

std::unique_ptr<Command> make_encode_command();
std::unique_ptr<Command> make_decode_command();
std::unique_ptr<Command> make_play_command();
std::unique_ptr<Command> make_info_command();
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_cut_command();
std::unique_ptr<Command> make_concat_command();
std::unique_ptr<Command> make_eval_command();
std::unique_ptr<Command> make_compare_command();
std::unique_ptr<Command> make_model_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_demo_command();
std::unique_ptr<Command> make_manual_command();

[[nodiscard]] std::span<const CommandEntry> all_commands();

}  // namespace nvc::cli
