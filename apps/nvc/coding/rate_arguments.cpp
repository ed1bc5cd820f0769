#include "apps/nvc/coding/rate_arguments.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "apps/common/options.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

// Tools disagree on what a bare number means, so a unit is required.
ValueParser bits_into(std::int64_t& target) {
  return [&target](const std::string& text) {
    double number = 0;
    const char* const end = text.data() + text.size();
    const std::string_view unit(std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr, end);
    const double bits = number * (unit == "k" || unit == "K" ? 1e3
                                  : unit == "M"              ? 1e6
                                  : unit == "G"              ? 1e9
                                                             : 0);
    if (!(bits >= 100 && bits <= kMaxBitrate))
      throw Error(ErrorKind::kUsage, "expected bits with k, M or G, like 800k or 2.5M, from 0.1k to 100G");
    target = std::llround(bits);
  };
}

void require(bool holds, const char* message) {
  if (!holds) throw Error(ErrorKind::kUsage, message);
}

}  // namespace

void RateArguments::declare(Arguments& arguments) {
  Arguments recording = arguments.recorded_in(quality_given_);
  declare_quality(recording, options_);
  arguments.value("--bitrate", "RATE", "Mean bits a second in place of a quality, like 800k or 2M",
                  bits_into(options_.bitrate));
  arguments.flag("--two-pass", "Encode twice, for steadier quality and a closer bitrate",
                 options_.record_first_pass);
  arguments.value("--maxrate", "RATE", "The rate that fills a decoder's buffer; needs --bufsize",
                  bits_into(options_.max_bitrate));
  arguments.value("--bufsize", "BITS", "The size of that buffer, which never runs dry",
                  bits_into(options_.buffer_bits));
}

void RateArguments::check(const std::string& input) const {
  require(quality_given_.empty() || options_.bitrate == 0, "give -q or --bitrate, not both");
  require((options_.max_bitrate == 0) == (options_.buffer_bits == 0),
          "--maxrate and --bufsize need each other");
  require(options_.max_bitrate == 0 || options_.bitrate <= options_.max_bitrate,
          "--bitrate is above --maxrate");
  if (!options_.record_first_pass) return;
  require(options_.bitrate > 0, "--two-pass needs --bitrate");
  std::error_code ignored;
  require(input != "-" && !std::filesystem::is_other(input, ignored),
          "--two-pass reads its input twice, so it needs a file");
}

std::string RateArguments::target_text() const {
  return options_.bitrate == 0
             ? ""
             : fmt::format(" (target {:.1f})", static_cast<double>(options_.bitrate) / 1000);
}

}  // namespace nvc::cli
