#include "apps/eval/codecs/anchor.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <thread>

#include "apps/eval/system/files.h"
#include "apps/eval/system/text.h"
#include "io/parse.h"
#include "io/pixel_format.h"

namespace nvc::eval {
namespace {

constexpr const char* kPacketFile = "packets.txt";

struct Family {
  std::string_view name;
  std::string_view library;  // FFmpeg's name for the encoder
  std::string_view format;   // FFmpeg's name for the bare stream
  std::string_view presets;
  std::string_view default_preset;
  std::array<double, 5> default_crfs;
  int max_crf;
  int crfs_per_unit;
  std::string_view version_marker;  // in the log or the stream
  // For its -params option.
  std::string_view always;
  std::string_view one_keyframe;
  std::string_view low_delay;
  int bit_depth = 0;  // if it codes only one
};

constexpr std::string_view kNamedPresets =
    "ultrafast superfast veryfast faster fast medium slow slower veryslow placebo";

constexpr std::array kFamilies{
    Family{.name = "x264",
           .library = "libx264",
           .format = "h264",
           .presets = kNamedPresets,
           .default_preset = "medium",
           .default_crfs = {18, 23, 28, 33, 38},
           .max_crf = 51,
           .crfs_per_unit = 10,
           .version_marker = "x264 - ",
           .always = "",
           .one_keyframe = "keyint=infinite:scenecut=0",
           .low_delay = "bframes=0:rc-lookahead=0:mbtree=0"},
    Family{.name = "x265",
           .library = "libx265",
           .format = "hevc",
           .presets = kNamedPresets,
           .default_preset = "medium",
           .default_crfs = {18, 23, 28, 33, 38},
           .max_crf = 51,
           .crfs_per_unit = 10,
           .version_marker = "HEVC encoder version ",
           .always = "info=0",
           .one_keyframe = "keyint=-1",
           .low_delay = "bframes=0:rc-lookahead=0:cutree=0"},
    Family{.name = "svtav1",
           .library = "libsvtav1",
           .format = "obu",
           .presets = "0 1 2 3 4 5 6 7 8 9 10 11 12 13",
           .default_preset = "6",
           .default_crfs = {23, 33, 43, 53, 63},
           .max_crf = 63,
           .crfs_per_unit = 1,
           .version_marker = "Encoder Lib ",
           .always = "",
           .one_keyframe = "keyint=-1",
           .low_delay = "pred-struct=1"},
    Family{.name = "aom",
           .library = "libaom-av1",
           .format = "obu",
           .presets = "0 1 2 3 4 5 6",
           .default_preset = "3",
           .default_crfs = {22, 34, 45, 55, 63},
           .max_crf = 63,
           .crfs_per_unit = 1,
           .version_marker = "] [info] v"},
    Family{.name = "vvenc",
           .library = "libvvenc",
           .format = "vvc",
           .presets = "faster fast medium slow slower",
           .default_preset = "medium",
           .default_crfs = {18, 24, 30, 36, 42},
           .max_crf = 63,
           .crfs_per_unit = 1,
           .version_marker = "libvvenc version: ",
           .bit_depth = 10},
};

const Family& family_of(const std::string& name) {
  for (const Family& family : kFamilies) {
    if (family.name == name) return family;
  }
  throw Error(ErrorKind::kUsage,
              "expected none, or a list of x264, x265, svtav1, aom, vvenc and .json files");
}

std::string stream_file(const Family& family) { return fmt::format("stream.{}", family.format); }

std::vector<double> parse_crfs(std::string_view list, const Family& family) {
  std::set<double> crfs;
  for (const std::string& text : split(list, "/")) {
    const std::optional<std::int64_t> crf = parse_integer(text);
    if (!crf || *crf < 1 || *crf > family.max_crf) {
      throw Error(ErrorKind::kUsage, fmt::format("expected CRFs from 1 to {} for {}, like crf=22/27/32/37",
                                                 family.max_crf, family.name));
    }
    crfs.insert(static_cast<double>(*crf));
  }
  return {crfs.begin(), crfs.end()};
}

AnchorSpec parse_anchor(const std::string& text) {
  if (lowercase_extension(text) == ".json") return {.commands = read_command_spec(text)};
  const Words parts = split(text, ":");
  const Family& family = family_of(parts[0]);
  const Words presets = split(family.presets, " ");
  AnchorSpec spec{.encoder = parts[0],
                  .preset = std::string(family.default_preset),
                  .crfs = {family.default_crfs.begin(), family.default_crfs.end()}};
  for (const std::string& part : std::span(parts).subspan(1)) {
    if (part == "psnr" || part == "ssim") {
      spec.tune_ssim = part == "ssim";
    } else if (part.starts_with("crf=")) {
      spec.has_default_crfs = false;
      spec.crfs = parse_crfs(part.substr(4), family);
    } else if (std::find(presets.begin(), presets.end(), part) != presets.end()) {
      spec.preset = part;
    } else {
      throw Error(ErrorKind::kUsage, fmt::format("expected ssim, crf=A/B/C/D or a preset ({}) after \"{}:\"",
                                                 family.presets, family.name));
    }
  }
  return spec;
}

// SVT-AV1, libaom and VVenC get nvc's mini-GOP of 32 frames, which is VVenC's own. x264 and x265 have no such
// pyramid.
Words aom_arguments(const AnchorSpec& spec, int keyint, const std::string& crf) {
  return {"-cpu-used",
          spec.preset,
          "-crf",
          crf,
          "-b:v",
          "0",
          "-tune",
          spec.tune_ssim ? "ssim" : "psnr",
          "-g",
          std::to_string(keyint < 0 ? 1 << 30 : keyint),
          "-lag-in-frames",
          spec.low_delay ? "0" : "48",
          "-row-mt",
          "1",
          "-threads",
          std::to_string(spec.threads),
          "-aom-params",
          "max-gf-interval=32"};
}

Words vvenc_arguments(const AnchorSpec& spec, int keyint, const std::string& qp) {
  if (spec.low_delay) throw Error(ErrorKind::kFailed, "it has no low-delay mode in FFmpeg");
  return {"-preset",       spec.preset,
          "-qp",           qp,
          "-qpa",          spec.tune_ssim ? "1" : "0",
          "-pix_fmt",      "yuv420p10le",
          "-threads",      std::to_string(spec.threads),
          "-vvenc-params", fmt::format("IntraPeriod={}", keyint)};
}

Words common_arguments(const AnchorSpec& spec, int keyint, const std::string& crf) {
  const Family& family = family_of(spec.encoder);
  Words words{"-preset", spec.preset, "-crf", crf};
  Words parameters{keyint < 0 ? std::string(family.one_keyframe) : fmt::format("keyint={}", keyint)};
  if (spec.encoder == "svtav1") {
    parameters.emplace_back(spec.tune_ssim ? "tune=2" : "tune=1");
    if (!spec.low_delay) parameters.emplace_back("hierarchical-levels=5");
  } else {
    words.insert(words.end(), {"-tune", spec.tune_ssim ? "ssim" : "psnr"});
  }
  if (!family.always.empty()) parameters.emplace_back(family.always);
  if (spec.low_delay) parameters.emplace_back(family.low_delay);
  if (spec.threads > 0 && !spec.pins_threads) {
    const char* key = spec.encoder == "x264" ? "threads" : spec.encoder == "x265" ? "pools" : "lp";
    parameters.push_back(fmt::format("{}={}", key, spec.threads));
  }
  words.insert(words.end(), {"-" + spec.encoder + "-params", fmt::format("{}", fmt::join(parameters, ":"))});
  return words;
}

Words encoder_arguments(const AnchorSpec& spec, int keyint, double crf) {
  const auto make = spec.encoder == "aom"     ? aom_arguments
                    : spec.encoder == "vvenc" ? vvenc_arguments
                                              : common_arguments;
  Words words = make(spec, keyint, fmt::format("{}", crf));
  words.insert(words.begin(), {"-c:v", std::string(family_of(spec.encoder).library)});
  return words;
}

// The encoders code RGB's planes as they do 4:4:4's, but not all take it by that name.
FrameLayout as_yuv(FrameLayout layout) {
  if (layout.chroma == ChromaFormat::kRgb) layout.chroma = ChromaFormat::k444;
  return layout;
}

// From version 2.3 on, SVT-AV1's lp is a level of parallelism, of which only 1 means a number of threads.
bool lacks_thread_option(const std::string& version) {
  const Words numbers = split(line_after(version, "svtav1 v"), ".-,");
  return numbers.size() > 1 &&
         std::pair(parse_integer(numbers[0]).value_or(0), parse_integer(numbers[1]).value_or(0)) >=
             std::pair<std::int64_t, std::int64_t>(2, 3);
}

// A line of FFmpeg's framecrc is "stream, dts, pts, duration, size, checksum", then flags unless they are
// those of a plain keyframe.
std::vector<CodedFrame> read_packet_list(const std::filesystem::path& path) {
  std::multimap<std::int64_t, CodedFrame> by_time;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::erase(line, ' ');
    const Words cells = split(line, ",");
    if (line.starts_with('#') || cells.size() < 6) continue;
    const std::string flags = line_after(line, ",F=");
    const bool keyframe = flags.empty() || std::strtol(flags.c_str(), nullptr, 16) % 2 == 1;
    by_time.emplace(parse_integer(cells[2]).value_or(0),
                    CodedFrame{parse_integer(cells[4]).value_or(0), keyframe});
  }
  std::vector<CodedFrame> frames;
  frames.reserve(by_time.size());
  for (const auto& entry : by_time) frames.push_back(entry.second);
  return frames;
}

// FFmpeg's own version says nothing of the encoder library that it loads.
std::string probe_version(const AnchorSpec& spec, const Ffmpeg& ffmpeg) {
  const Family& family = family_of(spec.encoder);
  const FrameLayout layout{64, 64, 8};
  ScratchFile(ffmpeg.folder() / "probe.yuv").write(std::vector<std::uint8_t>(layout.bytes(), 128));
  const std::string output = ffmpeg.run(
      Ffmpeg::command({Ffmpeg::raw_input(layout, {25, 1}, "probe.yuv"),
                       encoder_arguments(spec, -1, spec.crfs[0]),
                       {"-loglevel", "level+verbose", "-f", std::string(family.format), "pipe:1"}}));
  const std::string line = line_after(output, family.version_marker);
  const std::string version = printable(line.substr(0, line.find(" - ")));
  return fmt::format("{} {}, FFmpeg {}", family.name, version.empty() ? "of unknown version" : version,
                     ffmpeg.version());
}

class Anchor : public Codec {
 public:
  Anchor(CodecTraits traits, AnchorSpec spec, const Ffmpeg& ffmpeg)
      : Codec(std::move(traits)), spec_(std::move(spec)), ffmpeg_(ffmpeg) {}

  [[nodiscard]] Words encode_command(const Clip& clip, double setting) const override {
    return anchor_encode_command(spec_, clip, setting);
  }
  [[nodiscard]] Words decode_command(const Clip& clip) const override {
    // Some decoders give grey as 4:2:0, and converting that would change its range.
    if (clip.layout.planes() == 1)
      return decode_to({"-vf", "extractplanes=y", "-f", "rawvideo", kDecodedFile});
    return decode_to(
        {"-pix_fmt", pixel_format_name(as_yuv(coded_layout(clip))), "-f", "rawvideo", kDecodedFile});
  }
  [[nodiscard]] Encoding encode(const Source& source, double setting) const override {
    std::filesystem::remove(source.folder / kPacketFile);
    const FrameLayout& layout = source.clip.layout;
    const auto refuse_format = [&] {
      throw Error(ErrorKind::kFailed, fmt::format("it cannot code {}; --convert 420 gives all codecs 4:2:0",
                                                  pixel_format_name(layout)));
    };
    if (traits().decoded_bit_depth > 0 && !layout.is_basic()) refuse_format();
    const std::string log =
        ffmpeg_.run(encode_command(source.clip, setting), {}, spec_.pins_threads ? spec_.threads : 0);
    // FFmpeg converts what an encoder does not take.
    const std::string coded = line_after(log.substr(std::min(log.find("Output #0"), log.size())), "Video: ");
    if (traits().decoded_bit_depth == 0 &&
        std::ranges::count(split(coded, " ,("), pixel_format_name(as_yuv(layout))) == 0)
      refuse_format();
    // FFmpeg only warns of a parameter that its encoder lacks, and the comparison would be unfair.
    for (const std::string_view marker : {"Error parsing option", "Unknown option:", "Invalid value for"}) {
      const std::string rest = line_after(log, marker);
      if (!rest.empty())
        throw Error(ErrorKind::kFailed, fmt::format("FFmpeg: {}{}", marker, printable(rest)));
    }
    return {read_packet_list(source.folder / kPacketFile), Ffmpeg::seconds_in(log)};
  }
  [[nodiscard]] double decode(const Source& source) const override {
    ffmpeg_.run(decode_command(source.clip));
    // These decoders are about as fast as writing their frames is, so time them without that.
    return Ffmpeg::seconds_in(ffmpeg_.run(decode_to({"-f", "null", "-"})));
  }

 private:
  [[nodiscard]] Words decode_to(const Words& output) const {
    const Words input{
        "-threads", std::to_string(spec_.threads), "-f",        std::string(family_of(spec_.encoder).format),
        "-i",       traits().stream_file,          "-fps_mode", "passthrough"};
    return Ffmpeg::command({input, output});
  }

  AnchorSpec spec_;
  const Ffmpeg& ffmpeg_;
};

}  // namespace

std::string AnchorSpec::name() const {
  if (commands) return commands->name;
  return fmt::format("{}-{}{}{}", encoder, preset, tune_ssim ? "-ssim" : "", low_delay ? "-lowdelay" : "");
}

std::vector<AnchorSpec> parse_anchors(const std::string& list) {
  if (list == "none") return {};
  std::vector<AnchorSpec> specs;
  std::set<std::string> names;
  for (const std::string& text : split(list, ",")) {
    const std::string name = specs.emplace_back(parse_anchor(text)).name();
    if (!names.insert(name).second)
      throw Error(ErrorKind::kUsage, fmt::format("expected {} only once", name));
  }
  return specs;
}

Words anchor_encode_command(const AnchorSpec& spec, const Clip& clip, double crf) {
  const Family& family = family_of(spec.encoder);
  const FrameLayout layout = even_layout(clip.layout);
  // x264 has no switch for the SEI that holds its settings as text.
  const Words filter = spec.encoder == "x264" ? Words{"-bsf:v", "filter_units=remove_types=6"} : Words{};
  const std::string outputs =
      fmt::format("[f={}]{}|[f=framecrc]{}", family.format, stream_file(family), kPacketFile);
  return Ffmpeg::command(
      {Ffmpeg::raw_input(as_yuv(layout), clip.frame_rate, layout == clip.layout ? kSourceFile : kPaddedFile),
       encoder_arguments(spec, clip.keyint, crf),
       filter,
       {"-map", "0:v", "-f", "tee", outputs}});
}

std::unique_ptr<Codec> open_anchor(AnchorSpec spec, const Ffmpeg& ffmpeg, const std::string& hardware) {
  const Family& family = family_of(spec.encoder);
  const std::string version = probe_version(spec, ffmpeg);
  spec.pins_threads = spec.threads > 1 && lacks_thread_option(version);
  // The encoders take their thread counts from the processor count, and their streams depend on those.
  const std::string fingerprint = fmt::format("{}\n{}\n{} {}", version, ffmpeg.version_text(),
                                              std::thread::hardware_concurrency(), spec.threads);
  const CodecInfo info{spec.name(), version};
  return std::make_unique<Anchor>(
      CodecTraits{.info = info,
                  .settings = spec.crfs,
                  .setting_limits = spec.has_default_crfs
                                        ? std::optional(std::pair<double, double>(1, family.max_crf))
                                        : std::nullopt,
                  .settings_per_unit = family.crfs_per_unit,
                  .stream_file = stream_file(family),
                  .hardware = hardware,
                  .fingerprint = fingerprint,
                  .needs_even_size = true,
                  .decoded_bit_depth = family.bit_depth},
      spec, ffmpeg);
}

}  // namespace nvc::eval
