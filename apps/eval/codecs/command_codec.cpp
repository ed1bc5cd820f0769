#include "apps/eval/codecs/command_codec.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "apps/eval/system/files.h"
#include "apps/eval/system/text.h"
#include "io/pixel_format.h"

namespace nvc::eval {
namespace {

namespace fs = std::filesystem;
using Places = std::map<std::string, std::string, std::less<>>;

Places places_of(const CommandSpec& spec, const Clip& clip, double setting, int threads) {
  const FrameLayout layout = even_layout(clip.layout);
  return {{"source", layout == clip.layout ? kSourceFile : kPaddedFile},
          {"stream", "stream." + spec.extension},
          {"decoded", kDecodedFile},
          {"setting", fmt::format("{}", setting)},
          {"width", std::to_string(layout.width)},
          {"height", std::to_string(layout.height)},
          {"bit_depth", std::to_string(layout.bit_depth)},
          {"pix_fmt", pixel_format_name(layout)},
          {"fps", fmt::format("{:.6g}", clip.frame_rate.value())},
          {"frames", std::to_string(clip.frames)},
          {"keyint", std::to_string(clip.keyint)},
          {"threads", std::to_string(threads)},
          {"folder", spec.folder}};
}

// Each word stays one argument, whatever is put into it. Braces around anything but a name are text.
Words filled_in(Words words, const Places& places) {
  for (std::string& word : words) {
    for (std::size_t open = 0; (open = word.find('{', open)) != std::string::npos;) {
      const std::size_t close = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", ++open);
      if (close == std::string::npos || close == open || word[close] != '}') continue;
      const auto place = places.find(word.substr(open, close - open));
      if (place == places.end())
        throw Error(ErrorKind::kUsage,
                    fmt::format("there is no place {{{}}}", word.substr(open, close - open)));
      word.replace(open - 1, close - open + 2, place->second);
      open += place->second.size() - 1;
    }
  }
  return words;
}

// It also names a file.
bool is_plain_name(const std::string& name) {
  return !name.empty() && name.size() <= 64 && name[0] != '.' &&
         std::ranges::all_of(
             name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; });
}

fs::path find_program(const std::string& name) {
  const char* const variable = secure_getenv("PATH");
  for (const fs::path folder : split(variable != nullptr ? variable : "", ":")) {
    if (fs::is_regular_file(folder / name) && ::access((folder / name).c_str(), X_OK) == 0)
      return folder / name;
  }
  throw Error(ErrorKind::kFailed, "cannot run " + printable(name) + ": there is no such program");
}

class CommandCodec : public Codec {
 public:
  CommandCodec(CodecTraits traits, CommandSpec spec, int threads, Monitor monitor)
      : Codec(std::move(traits)), spec_(std::move(spec)), threads_(threads), monitor_(std::move(monitor)) {}

  [[nodiscard]] Words encode_command(const Clip& clip, double setting) const override {
    return filled_in(spec_.encode, places_of(spec_, clip, setting, threads_));
  }
  [[nodiscard]] Words decode_command(const Clip& clip) const override {
    return filled_in(spec_.decode, places_of(spec_, clip, 0, threads_));
  }
  [[nodiscard]] Encoding encode(const Source& source, double setting) const override {
    const double seconds = run(encode_command(source.clip, setting), source, traits().stream_file);
    return {std::vector<CodedFrame>(source.clip.frames), seconds};
  }
  [[nodiscard]] double decode(const Source& source) const override {
    return run(decode_command(source.clip), source, kDecodedFile);
  }

 private:
  [[nodiscard]] double run(const Words& command, const Source& source, const std::string& product) const {
    const fs::path log_path = source.folder / "command.log";
    const auto start = std::chrono::steady_clock::now();
    // Its work may be in other processes, or on a GPU.
    std::string failure =
        Process(command, source.folder, log_path).wait(monitor_, [&](const std::string& how) {
          monitor_.notice(
              fmt::format("{} on {}: {} {}; still waiting", spec_.name, source.clip.name, command[0], how));
        });
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (failure.empty() && !fs::exists(source.folder / product)) failure = "did not write " + product;
    if (failure.empty()) return time.count();
    std::string log = read_file(log_path);
    log.erase(log.find_last_not_of("\r\n ") + 1);
    throw Error(ErrorKind::kFailed, fmt::format("{} {}{}{}", command[0], failure, log.empty() ? "" : ": ",
                                                log.substr(log.find_last_of("\r\n") + 1, 300)));
  }

  CommandSpec spec_;
  int threads_;
  Monitor monitor_;
};

}  // namespace

CommandSpec read_command_spec(const std::string& path) {
  CommandSpec spec;
  try {
    const auto json = nlohmann::json::parse(read_file(path));
    for (const auto& [key, value] : json.items()) {
      if (std::ranges::count(split("name settings encode decode extension decoded_bit_depth", " "), key) == 0)
        throw Error(ErrorKind::kUsage, fmt::format("expected no key \"{}\"", key));
    }
    spec = {json.at("name"),
            json.at("settings"),
            json.at("encode"),
            json.at("decode"),
            json.value("extension", spec.extension),
            json.value("decoded_bit_depth", 0),
            fs::absolute(path).parent_path()};
  } catch (const nlohmann::json::exception& error) {
    const std::string cause = error.what();
    throw Error(ErrorKind::kUsage,
                "expected a codec's name, settings, and encode and decode as lists of words: " +
                    cause.substr(cause.find(' ') + 1));
  }
  if (!is_plain_name(spec.name) || spec.name.starts_with("nvc") || !is_plain_name(spec.extension))
    throw Error(ErrorKind::kUsage,
                "expected a name, not nvc's, and an extension of letters, digits, '-', '_' and '.'");
  if (spec.settings.empty() || spec.encode.empty() || spec.decode.empty())
    throw Error(ErrorKind::kUsage, "expected settings, encode and decode not to be empty");
  if (spec.decoded_bit_depth != 0 && (spec.decoded_bit_depth < 8 || spec.decoded_bit_depth > 16))
    throw Error(ErrorKind::kUsage, "expected a decoded_bit_depth from 8 to 16");
  if (std::ranges::any_of(
          spec.decode, [](const std::string& word) { return word.find("{setting}") != std::string::npos; }))
    throw Error(ErrorKind::kUsage, "expected no {setting} in decode; the stream must hold it");
  for (Words* command : {&spec.encode, &spec.decode}) {
    std::ignore = filled_in(*command, places_of(spec, {}, 0, 0));
    std::string& program = command->front();
    if (program.find('/') != std::string::npos && program[0] != '/' && program[0] != '{')
      program.insert(0, "{folder}/");
  }
  return spec;
}

std::unique_ptr<Codec> open_command_codec(const CommandSpec& spec, int threads, const std::string& hardware,
                                          const Monitor& monitor) {
  // A codec that is being worked on has no version but its files' bytes.
  std::string files;
  for (const Words& command : {spec.encode, spec.decode}) {
    const Words words = filled_in(command, places_of(spec, {}, 0, 0));
    files += command_line(words) + hash_file(find_program(words[0]));
    for (const fs::path word : std::span(words).subspan(1)) {
      if (std::error_code ignored; word.is_absolute() && fs::is_regular_file(word, ignored))
        files += hash_file(word);
    }
  }
  const std::string hash = hash_of_text(fmt::format("{} {}", files, spec.decoded_bit_depth));
  const bool is_whole =
      std::ranges::all_of(spec.settings, [](double value) { return value == std::floor(value); });
  const CodecTraits traits{.info = {spec.name, "commands and their files " + hash.substr(0, 12)},
                           .settings = spec.settings,
                           .settings_per_unit = is_whole ? 1 : 10000,
                           .stream_file = "stream." + spec.extension,
                           .hardware = hardware,
                           .fingerprint = hash,
                           .needs_even_size = true,
                           .decoded_bit_depth = spec.decoded_bit_depth};
  return std::make_unique<CommandCodec>(
      traits, spec, threads > 0 ? threads : static_cast<int>(std::thread::hardware_concurrency()), monitor);
}

}  // namespace nvc::eval
