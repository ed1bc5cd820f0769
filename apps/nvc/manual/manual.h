// The man page and the shell completions, made from what the commands declare.
#pragma once

#include <string>
#include <vector>

#include "apps/nvc/commands.h"

namespace nvc::cli {

using Manual = std::vector<CommandDescription>;

[[nodiscard]] std::string man_page(const Manual& manual);
[[nodiscard]] std::string bash_completion(const Manual& manual);
[[nodiscard]] std::string zsh_completion(const Manual& manual);
[[nodiscard]] std::string fish_completion(const Manual& manual);

// With a backslash before each of the special characters.
[[nodiscard]] std::string escaped(std::string_view text, std::string_view special);

}  // namespace nvc::cli
