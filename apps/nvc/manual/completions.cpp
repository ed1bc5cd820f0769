#include <fmt/format.h>

#include <algorithm>

#include "apps/nvc/manual/manual.h"

namespace nvc::cli {
namespace {

// Bash splits "--name=value" into three words. Where nothing matches, it completes file names.
constexpr const char* kBash = R"(_nvc() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} option=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  [[ $option == = ]] && option=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word == = ]] && word=
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case "${{COMP_WORDS[1]}} $option" in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _nvc nvc
)";

constexpr const char* kZsh = R"(#compdef nvc
if ((CURRENT == 2)); then
  local -a names=(
{}  )
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)";

// "auto cpu cuda" for "auto|cpu|cuda". A value name in lower case is the value itself.
std::string choices_of(const OptionDescription& option) {
  std::string words = option.value_name;
  if (words.find_first_not_of("abcdefghijklmnopqrstuvwxyz|") != std::string::npos) return "";
  std::replace(words.begin(), words.end(), '|', ' ');
  return words;
}

bool takes_path(const OptionDescription& option) {
  const std::string& name = option.value_name;
  return name == "FILE" || name == "DIR" || name == "PATH" || (option.is_positional() && name.empty());
}

std::string zsh_quoted(const std::string& text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string zsh_specifications(const OptionDescription& option) {
  const std::string choices = choices_of(option);
  std::string action = takes_path(option) ? "_files" : " ";
  if (!choices.empty()) action = "(" + choices + ")";
  if (option.is_positional())
    return " \\\n    " +
           zsh_quoted(fmt::format("{}:{}:{}", option.repeats ? "*" : "", option.names.front(), action));
  const std::string value =
      option.value_name.empty() ? "" : ":" + escaped(option.value_name, ":") + ":" + action;
  std::string lines;
  for (const std::string& name : option.names) {
    const char* joint = !value.empty() && name.starts_with("--") ? "=" : "";
    lines +=
        " \\\n    " + zsh_quoted(fmt::format("{}{}[{}]{}", name, joint, escaped(option.help, "[]\\"), value));
  }
  return lines;
}

std::string fish_quoted(const std::string& text) { return "'" + escaped(text, "'\\") + "'"; }

std::string fish_line(const std::string& command, const OptionDescription& option) {
  const std::string choices = choices_of(option);
  if (option.is_positional() && choices.empty()) return "";
  std::string line = fmt::format("complete -c nvc -n '__fish_seen_subcommand_from {}'", command);
  if (!option.is_positional()) {
    for (const std::string& name : option.names)
      line += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    if (!option.value_name.empty()) line += takes_path(option) ? " -r" : " -x";
  }
  if (!choices.empty()) line += " -a " + fish_quoted(choices);
  return line + " -d " + fish_quoted(option.help) + "\n";
}

}  // namespace

std::string bash_completion(const Manual& manual) {
  std::string commands;
  std::string options;
  std::string values;
  for (const CommandDescription& command : manual) {
    commands += command.name + " ";
    std::vector<std::string> names;
    for (const OptionDescription& option : command.options) {
      if (!option.is_positional()) names.insert(names.end(), option.names.begin(), option.names.end());
      if (const std::string choices = choices_of(option); !choices.empty()) {
        values += fmt::format("      '{} {}') words='{}' ;;\n", command.name,
                              option.is_positional() ? command.name : option.names.back(), choices);
      }
    }
    options += fmt::format("      {}) words='{} --help' ;;\n", command.name, fmt::join(names, " "));
  }
  return fmt::format(kBash, commands, options, values);
}

std::string zsh_completion(const Manual& manual) {
  std::string names;
  std::string cases;
  for (const CommandDescription& command : manual) {
    names += "    " + zsh_quoted(command.name + ":" + command.summary) + "\n";
    cases += "  " + command.name + ") _arguments -S";
    for (const OptionDescription& option : command.options) cases += zsh_specifications(option);
    cases += " ;;\n";
  }
  return fmt::format(kZsh, names, cases);
}

std::string fish_completion(const Manual& manual) {
  std::string text;
  for (const CommandDescription& command : manual) {
    text += fmt::format("complete -c nvc -f -n __fish_use_subcommand -a {} -d {}\n", command.name,
                        fish_quoted(command.summary));
    for (const OptionDescription& option : command.options) text += fish_line(command.name, option);
  }
  return text;
}

}  // namespace nvc::cli
