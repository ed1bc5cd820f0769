#include "apps/nvc/encoding/rate_arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <initializer_list>

namespace nvc::cli {
namespace {

using Units = std::initializer_list<std::pair<std::string_view, double>>;

// 0 if the text is not a number and one of the units.
double number_in(const std::string& text, Units units) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const std::string_view unit(std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr, end);
  const auto* found = std::ranges::find(units, unit, &Units::value_type::first);
  return found == units.end() ? 0 : number * found->second;
}

void require(bool holds, const std::string& message) {
  if (!holds) throw Error(ErrorKind::kUsage, message);
}

// Tools disagree on what a bare number means, so a unit is required.
ValueParser bits_into(std::int64_t& target) {
  return [&target](const std::string& text) {
    const double bits = number_in(text, {{"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}});
    require(bits >= 100 && bits <= kMaxBitrate,
            "expected bits with k, M or G, like 800k or 2.5M, from 0.1k to 100G");
    target = std::llround(bits);
  };
}

std::int64_t parse_bytes(const std::string& text) {
  const double bytes = number_in(
      text.ends_with('B') ? text.substr(0, text.size() - 1) : text,
      {{"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}, {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}});
  require(bytes >= 100 && bytes <= 1e15, "expected bytes with k, M, G, KiB, MiB or GiB, like 25M");
  return std::llround(bytes);
}

}  // namespace

void declare_rate(Arguments& arguments, EncodeSettings& settings) {
  EncoderOptions& options = settings.encoder;
  declare_quality(arguments, options);
  arguments.value("--target-psnr", "DB", "Find the quality that gives this mean PSNR, like 42",
                  [&settings](const std::string& text) {
                    const double psnr = number_in(text, {{"", 1}, {"dB", 1}});
                    require(psnr >= 10 && psnr <= 70, "expected decibels from 10 to 70");
                    settings.target_psnr = psnr;
                  });
  arguments.value("--target-size", "BYTES",
                  "Fill this size, like 25M, with sound and all, and never go over it",
                  [&settings](const std::string& text) { settings.target_bytes = parse_bytes(text); });
  arguments.flag("--lossless", "Keep every sample exactly", options.lossless);
  arguments.value("--bitrate", "RATE", "Mean bits a second in place of a quality, like 800k or 2M",
                  bits_into(options.bitrate));
  arguments.flag("--two-pass", "Encode twice, for steadier quality and a closer bitrate",
                 options.record_first_pass);
  arguments.value("--maxrate", "RATE", "The rate that fills a decoder's buffer; needs --bufsize",
                  bits_into(options.max_bitrate));
  arguments.value("--bufsize", "BITS", "The size of that buffer, which never runs dry",
                  bits_into(options.buffer_bits));
}

void check_rate(const EncodeSettings& settings, const std::string& input) {
  const auto has = [&](const std::string& name) {
    return std::ranges::any_of(settings.given, [&](const std::string& given) {
      return given.substr(0, given.find('=')) == (name == "-q" ? "--quality" : name);
    });
  };
  const auto exclude = [&](const std::string& name, std::span<const std::string> others) {
    for (const std::string& other : others)
      require(!has(name) || !has(other), fmt::format("give {} or {}, not both", name, other));
  };
  const std::vector<std::string> modes{"-q", "--target-psnr", "--target-size", "--lossless", "--bitrate"};
  for (std::size_t index = 0; index < modes.size(); ++index)
    exclude(modes[index], std::span(modes).subspan(index + 1));
  exclude("--maxrate", std::span(modes).subspan(1, 3));
  exclude("--lossless", std::vector<std::string>{"--filter", "--convert"});
  require(settings.target_bytes == 0 || settings.recon_path.empty(),
          "give --target-size or --recon, not both");

  const EncoderOptions& options = settings.encoder;
  require((options.max_bitrate == 0) == (options.buffer_bits == 0),
          "--maxrate and --bufsize need each other");
  require(options.max_bitrate == 0 || options.bitrate <= options.max_bitrate, "--bitrate is above --maxrate");
  require(!options.record_first_pass || options.bitrate > 0 || settings.target_bytes > 0,
          "--two-pass needs --bitrate");
  std::error_code ignored;
  const bool is_pipe = input == "-" || std::filesystem::is_other(input, ignored);
  for (const std::string name : {"--two-pass", "--target-psnr", "--target-size"})
    require(!is_pipe || !has(name), name + " reads its input twice, so it needs a file");
}

}  // namespace nvc::cli
