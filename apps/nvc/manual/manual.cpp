#include "apps/nvc/manual/manual.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "apps/common/console.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

constexpr const char* kManPageStart = R"(.TH NVC 1 "" "nvc {}"
.SH NAME
nvc \- a neural video codec that decodes to the same bytes on every CPU and GPU
.SH SYNOPSIS
.B nvc
.I COMMAND
.RI [ options ]
.SH DESCRIPTION
Options come in any order, and \fB\-\-\fR ends them.
As a file, \fB\-\fR is standard input or output.
Standard output carries only data; notices, progress and errors go to standard error.
An output appears whole or not at all, and replaces a file only with \fB\-y\fR.
.SH COMMANDS
)";

constexpr const char* kManPageEnd = R"(.SH EXIT STATUS
.IP 0 9
Complete; there may be notices.
.IP 1
An input, output, model or device cannot be used.
.IP 2
Wrong usage.
.IP 3
The input is damaged or cut short; the usable frames were kept.
.IP "130, 143"
Stopped by SIGINT or SIGTERM.
.SH ENVIRONMENT
.IP NVC_CPU 9
The highest instruction set to use: scalar, neon, avx2, avxvnni, avx512bw, avx512 or amx.
.IP NVC_CUDA
With sm80, use those kernels on a newer card.
.IP NVC_GPU_MEMORY
The most GPU memory to use, in MiB. The default is all that is free.
.SH EXAMPLES
.nf
nvc encode clip.mp4 \-o clip.nvc \-q 50
nvc decode clip.nvc \-o \- | mpv \-
.fi
.SH SEE ALSO
The full manual is installed in share/doc/nvc.
)";

// The empty character keeps a leading dot from starting a request.
std::string roff(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  return "\\&" + escaped(text, "-\\");
}

std::string man_section(const CommandDescription& command) {
  std::string usage = command.name;
  std::string items;
  for (const OptionDescription& option : command.options) {
    const std::string names = fmt::format("{}", fmt::join(option.names, ", "));
    if (option.is_positional() || option.required) {
      const std::string word =
          option.is_positional() ? names : option.names.front() + " " + option.value_name;
      usage += option.required ? " " + word : " [" + word + "]";
    }
    items += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(names), roff(option.value_name),
                         roff(option.help));
  }
  return fmt::format(".SS nvc {} [options]\n{}. {}\n{}", roff(usage), roff(command.summary),
                     roff(command.footer), items);
}

class ManualCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    const auto choose = [this](const std::string& text) {
      const std::map<std::string, Maker> makers{
          {"man", man_page}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}};
      if (!makers.contains(text)) throw Error(ErrorKind::kUsage, "expected man, bash, zsh or fish");
      make_ = makers.at(text);
    };
    arguments.value("KIND", "man|bash|zsh|fish", "The man page, or a shell's completions", choose,
                    Count::kRequired);
  }

  void run() override { print(make_(describe_commands(all_commands()))); }

 private:
  using Maker = std::string (*)(const Manual&);

  Maker make_ = nullptr;
};

}  // namespace

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

std::string man_page(const Manual& manual) {
  std::string page = fmt::format(kManPageStart, NVC_VERSION);
  for (const CommandDescription& command : manual) page += man_section(command);
  return page + kManPageEnd;
}

std::unique_ptr<Command> make_manual_command() { return std::make_unique<ManualCommand>(); }

}  // namespace nvc::cli
