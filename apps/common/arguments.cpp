#include "apps/common/arguments.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>
#include <sstream>

#include "apps/common/command.h"
#include "apps/common/console.h"
#include "io/parse.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

std::string long_name(const std::string& names) { return names.substr(names.rfind(',') + 1); }

}  // namespace

void Arguments::value(const std::string& names, const std::string& value_name, const std::string& help,
                      const ValueParser& parse, Count count) {
  const auto parse_all = [parse, name = long_name(names), given = given_](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      try {
        parse(text);
        if (given != nullptr) given->emplace_back(name).append("=").append(text);
      } catch (const Error& error) {
        throw CLI::ValidationError(fmt::format("{} '{}'", name, text), error.what());
      }
    }
    return true;
  };
  CLI::Option* option = app_.add_option(names, CLI::callback_t(parse_all), help)->type_name(value_name);
  option->required(count == Count::kRequired || count == Count::kOneOrMore);
  if (count != Count::kOptional && count != Count::kRequired)
    option->expected(1, -1)->allow_extra_args(option->get_positional() || count == Count::kList)->take_all();
}

void Arguments::flag(const std::string& names, const std::string& help, bool& target) {
  const auto set = [&target, name = long_name(names), given = given_] {
    target = true;
    if (given != nullptr) given->push_back(name);
  };
  app_.add_flag_callback(names, set, help)->disable_flag_override();
}

void Arguments::footer(const std::string& text) { app_.footer(text); }

Arguments Arguments::recorded_in(std::vector<std::string>& given) const {
  Arguments recorded(app_);
  recorded.given_ = &given;
  return recorded;
}

ValueParser text_into(std::string& target) {
  return [&target](const std::string& text) {
    if (text.empty()) throw Error(ErrorKind::kUsage, "must not be empty");
    target = text;
  };
}

ValueParser choice_into(std::string& target, const std::string& choices) {
  return [&target, choices](const std::string& text) {
    if (std::ranges::count(split_words(choices, "|"), text) == 0)
      throw Error(ErrorKind::kUsage, "expected one of " + choices);
    target = text;
  };
}

std::int64_t integer_between(const std::string& text, std::int64_t low, std::int64_t high) {
  if (const auto value = parse_integer(text); value && *value >= low && *value <= high) return *value;
  throw Error(ErrorKind::kUsage,
              "expected a whole number from " + std::to_string(low) + " to " + std::to_string(high));
}

namespace {

constexpr const char* kQuietHelp = "Print only errors on standard error";

OptionDescription describe(const CLI::Option& option) {
  OptionDescription description{.value_name = option.get_type_name(),
                                .help = option.get_description(),
                                .required = option.get_required(),
                                .repeats = option.get_expected_max() > 1};
  for (const std::string& name : option.get_snames()) description.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) description.names.push_back("--" + name);
  if (description.names.empty()) description.names.push_back(option.get_name());
  return description;
}

// False if help or the version was printed instead.
bool parse(CLI::App& app, int argc, const char* const* argv, const std::string& version) {
  app.set_version_flag("--version", version, "Print the version and exit");
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return false;
  } catch (const CLI::ParseError& error) {
    const std::string name = app.get_subcommands().empty() ? "" : " " + app.get_subcommands()[0]->get_name();
    throw Error(ErrorKind::kUsage,
                std::string(error.what()) + "; see '" + app.get_name() + name + " --help'");
  }
}

}  // namespace

std::vector<CommandDescription> describe_commands(std::span<const CommandEntry> commands) {
  std::vector<CommandDescription> descriptions;
  for (const CommandEntry& entry : commands) {
    CLI::App app;
    app.set_help_flag();
    Arguments arguments(app);
    const std::unique_ptr<Command> command = entry.make();
    command->declare(arguments);
    bool quiet = false;
    arguments.flag("--quiet", kQuietHelp, quiet);
    descriptions.push_back({entry.name, entry.summary, app.get_footer()});
    for (const CLI::Option* option : app.get_options())
      descriptions.back().options.push_back(describe(*option));
  }
  return descriptions;
}

std::unique_ptr<Command> parse_sole_command(int argc, const char* const* argv, const CommandEntry& entry) {
  CLI::App app(entry.summary, entry.name);
  Arguments arguments(app);
  std::unique_ptr<Command> command = entry.make();
  command->declare(arguments);
  bool quiet = false;
  arguments.flag("--quiet", kQuietHelp, quiet);
  if (!parse(app, argc, argv, version_text(entry.name))) return nullptr;
  set_quiet(quiet);
  return command;
}

std::unique_ptr<Command> parse_command_line(int argc, const char* const* argv,
                                            std::span<const CommandEntry> commands,
                                            const std::string& version) {
  CLI::App app("nvc, a neural video codec that decodes to the same bytes on every CPU and GPU.", "nvc");
  app.require_subcommand(0, 1);
  bool quiet = false;
  std::map<const CLI::App*, std::unique_ptr<Command>> by_parser;
  for (const CommandEntry& entry : commands) {
    CLI::App* parser = app.add_subcommand(entry.name, entry.summary)->group("Commands");
    Arguments arguments(*parser);
    (by_parser[parser] = entry.make())->declare(arguments);
    arguments.flag("--quiet", kQuietHelp, quiet);
  }
  app.footer("'nvc COMMAND --help' lists a command's options.");

  if (!parse(app, argc, argv, version)) return nullptr;
  if (app.get_subcommands().empty())
    throw Error(ErrorKind::kUsage, "name a command, such as encode or decode; see 'nvc --help'");
  set_quiet(quiet);
  return std::move(by_parser.at(app.get_subcommands()[0]));
}

}  // namespace nvc::cli
