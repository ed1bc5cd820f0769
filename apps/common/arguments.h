// How a command declares its arguments. Only arguments.cpp includes CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): CLI11's name
namespace CLI {
class App;
}  // namespace CLI

namespace nvc::cli {

// Stores a value. If the text is invalid it throws an Error saying what was expected.
using ValueParser = std::function<void(const std::string&)>;

enum class Count { kOptional, kRequired, kAny, kOneOrMore, kList };

struct OptionDescription {
  std::vector<std::string> names;  // the short one first
  std::string value_name;          // empty for a flag
  std::string help;
  bool required = false;
  bool repeats = false;

  [[nodiscard]] bool is_positional() const { return !names.front().starts_with('-'); }
};

struct CommandDescription {
  std::string name;
  std::string summary;
  std::string footer;
  std::vector<OptionDescription> options;
};

// The targets of these calls must outlive parsing.
class Arguments {
 public:
  explicit Arguments(CLI::App& app) : app_(app) {}

  // Names are like "-q,--quality"; one without a dash, like "INPUT", is positional. `value_name` is for
  // the help. With Count::kAny or kOneOrMore, `parse` is called for each occurrence; with kList, for each
  // of the values that follow the option.
  void value(const std::string& names, const std::string& value_name, const std::string& help,
             const ValueParser& parse, Count count = Count::kOptional);
  void flag(const std::string& names, const std::string& help, bool& target);
  // Text below the options in the help.
  void footer(const std::string& text);
  // Options declared through the result are also added to `given` as "--name=value" when they are used.
  [[nodiscard]] Arguments recorded_in(std::vector<std::string>& given) const;

 private:
  CLI::App& app_;
  std::vector<std::string>* given_ = nullptr;
};

// Refuses empty text.
[[nodiscard]] ValueParser text_into(std::string& target);

// `choices` is like "a|b|c".
[[nodiscard]] ValueParser choice_into(std::string& target, const std::string& choices);

[[nodiscard]] std::int64_t integer_between(const std::string& text, std::int64_t low, std::int64_t high);

template <class T>
[[nodiscard]] ValueParser integer_into(T& target, int low, int high) {
  return [&target, low, high](const std::string& text) {
    target = static_cast<int>(integer_between(text, low, high));
  };
}

}  // namespace nvc::cli
