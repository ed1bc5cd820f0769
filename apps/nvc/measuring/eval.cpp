#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/common/options.h"
#include "apps/eval/codecs/nvc_codec.h"
#include "apps/eval/report/tables.h"
#include "apps/eval/session.h"
#include "apps/eval/system/files.h"
#include "apps/eval/system/text.h"
#include "apps/nvc/commands.h"
#include "apps/nvc/measuring/measuring.h"

namespace nvc::cli {
namespace {

constexpr const char* kDefaultAnchors = "x264,x265,svtav1,svtav1:4";

std::vector<double> parse_qualities(const std::string& list) {
  if (list == "none") return {};
  std::set<std::int64_t> qualities;
  for (const std::string& text : eval::split(list, ","))
    qualities.insert(integer_between(text, 0, kMaxQuality));
  return {qualities.begin(), qualities.end()};
}

// It also names a file, and must not pass for an anchor.
std::string parse_name(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (name.starts_with("nvc") && name.size() <= 64 && std::all_of(name.begin(), name.end(), allowed))
    return name;
  throw Error(ErrorKind::kUsage,
              "expected a short name like nvc-trial: nvc, then letters, digits, '-', '_' and '.'");
}

std::string own_command_line() {
  eval::Words words = eval::split(eval::read_file("/proc/self/cmdline"), std::string(1, '\0'));
  words.pop_back();
  words[0] = "nvc";
  return eval::command_line(words);
}

void print_tables(const eval::Results& results) {
  std::vector<std::string> tables;
  for (const eval::ClipResults& clip : results.clips)
    tables.push_back(eval::as_text(eval::points_table(results, clip)));
  for (const eval::Table& table : eval::summary_tables(results)) tables.push_back(eval::as_text(table));
  print(fmt::format("{}", fmt::join(tables, "\n")));
}

class Eval final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.value(
        "CLIP", "", "Videos, raw YUV files, folders of them, or DCVC's dataset JSON",
        [this](const std::string& text) { text_into(session_.inputs.emplace_back())(text); },
        Count::kOneOrMore);
    arguments.value("-o,--output", "DIR", "The folder for the results, the report and the cache",
                    text_into(output_), Count::kRequired);
    declare_codecs(arguments);
    declare_input(arguments, session_.dataset.reader);
    declare_conversion(arguments, session_.dataset.reader);
    arguments.value("--dataset-root", "DIR", "Replaces the root_path of a dataset JSON", text_into(root_));
    declare_metrics(arguments, session_.metrics, session_.ffmpeg);
    arguments.value("--cache", "DIR", "Where finished points are kept (default: cache in the output folder)",
                    text_into(cache_));
    arguments.flag("--dcvc", "Also write each codec's points in DCVC's JSON layout", session_.with_dcvc);
    arguments.flag("--no-report", "Skip the HTML report and its extra coding at equal rate", no_report_);
    declare_overwrite(arguments, session_.overwrite);
    arguments.footer(
        "An anchor is x264, x265, svtav1, aom or vvenc, followed by any of :PRESET, :ssim (tune for SSIM)\n"
        "and :crf=A/B/C/D; or a .json file with another codec's commands.\n"
        "--keyint, --low-delay and --threads apply to the anchors too.\n"
        "To resume after an interruption, run the same command again.");
  }

  void run() override {
    complete_options();
    const eval::Results results = evaluate();
    print_tables(results);
    for (const eval::Failure& failure : results.failures) notice("skipped " + failure.text());
    notice("the results are in " + output_ + (no_report_ ? "" : "; open report.html"));
    for (const eval::Failure& failure : results.failures) {
      if (!failure.of_anchor)
        throw Error(ErrorKind::kFailed, "the results are incomplete: " + failure.text());
    }
  }

 private:
  void declare_codecs(Arguments& arguments) {
    arguments.value("-q,--qualities", "LIST",
                    "nvc's qualities, or none for the anchors alone (default: 10,25,40,55,70)",
                    [this](const std::string& text) {
                      nvc_.qualities = parse_qualities(text);
                      nvc_.has_default_qualities = false;
                    });
    arguments.value("--anchors", "LIST",
                    fmt::format("Like x265:veryslow,svtav1:4, or none (default: {})", kDefaultAnchors),
                    [this](const std::string& text) { session_.anchors = eval::parse_anchors(text); });
    arguments.value("--name", "NAME", "What the results call nvc, like nvc-trial",
                    [this](const std::string& text) { name_ = parse_name(text); });
    Arguments encoder_arguments = arguments.recorded_in(nvc_.encoder_arguments);
    declare_coding(encoder_arguments, nvc_.options);
    Arguments engine_arguments = arguments.recorded_in(nvc_.engine_arguments);
    engine_.declare(engine_arguments);
  }

  void complete_options() {
    if (output_ == "-")
      throw Error(ErrorKind::kUsage, "eval writes a folder, which cannot go to standard output");
    if (nvc_.qualities.empty() && session_.anchors.empty()) {
      throw Error(ErrorKind::kUsage, "--qualities none and --anchors none leave nothing to evaluate");
    }
    session_.output = output_;
    session_.model = engine_.model_path();
    session_.cache = cache_;
    session_.with_report = !no_report_;
    session_.threads = engine_.threads();
    session_.command = own_command_line();
    session_.dataset.root = root_;
    session_.dataset.keyint = nvc_.options.keyint;
    for (eval::AnchorSpec& anchor : session_.anchors) anchor.low_delay = nvc_.options.low_delay;
    if (nvc_.options.low_delay) nvc_.name += "-lowdelay";
    if (!name_.empty()) nvc_.name = name_;
    if (nvc_.qualities.empty()) return;
    session_.open_subject = [this] {
      return eval::open_nvc(
          nvc_, [this] { return engine_.open(); }, console_monitor());
    };
  }

  [[nodiscard]] eval::Results evaluate() const {
    try {
      return eval::run_session(session_, console_monitor());
    } catch (const Error& error) {
      if (interrupted()) throw Error(ErrorKind::kFailed, "run the same command again to resume");
      if (error.kind() != ErrorKind::kDamaged) throw;
      // Nothing is kept of a damaged input.
      throw Error(ErrorKind::kFailed, error.what());
    }
  }

  eval::SessionOptions session_{.anchors = eval::parse_anchors(kDefaultAnchors)};
  eval::NvcSpec nvc_;
  EngineArguments engine_;
  std::string output_;
  std::string cache_;
  std::string root_;
  std::string name_;
  bool no_report_ = false;
};

}  // namespace

std::unique_ptr<Command> make_eval_command() { return std::make_unique<Eval>(); }

}  // namespace nvc::cli
