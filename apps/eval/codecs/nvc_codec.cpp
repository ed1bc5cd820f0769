#include "apps/eval/codecs/nvc_codec.h"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "apps/eval/system/files.h"
#include "codec/container/container.h"
#include "codec/decoder/decoder.h"
#include "io/input_file.h"
#include "io/pixel_format.h"

namespace nvc::eval {
namespace {

constexpr const char* kStreamFile = "stream.nvc";

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class NvcCodec : public Codec {
 public:
  NvcCodec(CodecTraits traits, NvcSpec spec, Engine engine, Monitor monitor)
      : Codec(std::move(traits)),
        spec_(std::move(spec)),
        engine_(std::move(engine)),
        monitor_(std::move(monitor)) {}

  [[nodiscard]] Words encode_command(const Clip& clip, double setting) const override {
    Words words{"nvc",
                "encode",
                kSourceFile,
                "--size",
                fmt::format("{}x{}", clip.layout.width, clip.layout.height),
                "--pix-fmt",
                pixel_format_name(clip.layout),
                "--fps",
                fmt::format("{}/{}", clip.frame_rate.num, clip.frame_rate.den),
                "-o",
                kStreamFile,
                "-q",
                fmt::format("{}", setting),
                fmt::format("--keyint={}", clip.keyint)};
    for (const std::string& argument : spec_.encoder_arguments) {
      if (!argument.starts_with("--keyint=")) words.push_back(argument);
    }
    return with_engine_arguments(words);
  }
  [[nodiscard]] Words decode_command(const Clip& /*clip*/) const override {
    return with_engine_arguments({"nvc", "decode", kStreamFile, "-o", kDecodedFile});
  }

  [[nodiscard]] Encoding encode(const Source& source, double setting) const override {
    const Clip& clip = source.clip;
    const VideoFormat format = converted_format({.layout = clip.layout,
                                                 .frame_rate = clip.frame_rate,
                                                 .time_base = {clip.frame_rate.den, clip.frame_rate.num}},
                                                clip.layout);
    const Clock::time_point start = Clock::now();
    ScratchFile file(source.folder / kStreamFile);
    ContainerWriter writer([&](std::span<const std::uint8_t> bytes) { file.write(bytes); },
                           {engine_.model_hash(), format});
    const FrameCounter count = monitor_.start_stage("encoding", clip.frames);
    const auto inspect = make_packet_inspector(format);
    std::vector<CodedFrame> frames(clip.frames);
    std::int64_t counted = 0;
    const auto uncounted_bytes = [&] {
      return writer.bytes_written() - std::exchange(counted, writer.bytes_written());
    };
    send_frames(source, format, static_cast<int>(setting), [&](const Packet& packet) {
      monitor_.throw_if_cancelled();
      writer.write(packet);
      const FrameInfo info = inspect(packet);
      frames.at(info.index) = {uncounted_bytes(), info.kind == FrameKind::kIntra};
      count(writer.frames_written());
    });
    writer.finish(1);
    // With the header and the end record on the first frame, the frames add up to the file.
    frames[0].bytes += uncounted_bytes();
    return {frames, seconds_since(start)};
  }

  [[nodiscard]] double decode(const Source& source) const override {
    ScratchFile file(source.folder / kDecodedFile);
    const double seconds = decode_to(source, [&](const Frame& frame) {
      file.write({frame.data(), frame.layout.bytes()});
    });
    // A GPU decodes faster than its frames can be written, so time it again without that.
    return engine_.device().is_gpu() ? decode_to(source, [](const Frame& /*frame*/) {}) : seconds;
  }

 private:
  [[nodiscard]] Words with_engine_arguments(Words words) const {
    words.insert(words.end(), spec_.engine_arguments.begin(), spec_.engine_arguments.end());
    return words;
  }

  void send_frames(const Source& source, const VideoFormat& format, int quality,
                   const PacketSink& sink) const {
    EncoderOptions options = spec_.options;
    options.quality = quality;
    options.keyint = source.clip.keyint;
    Encoder encoder(engine_, format, options, sink);
    const FrameStream frames = source.open();
    std::int64_t index = 0;
    while (std::optional<Frame> frame = frames.read()) {
      frame->timestamp = index++;
      encoder.send(*frame);
    }
    encoder.finish();
  }

  [[nodiscard]] double decode_to(const Source& source, const FrameSink& sink) const {
    const Clock::time_point start = Clock::now();
    InputFile file((source.folder / kStreamFile).string());
    ContainerReader reader([&](std::span<std::uint8_t> bytes) { return file.read(bytes); });
    const FrameCounter count = monitor_.start_stage("decoding", source.clip.frames);
    std::int64_t frames = 0;
    Decoder decoder(engine_, reader.header().format, [&](const Frame& frame) {
      monitor_.throw_if_cancelled();
      sink(frame);
      count(++frames);
    });
    while (std::optional<Packet> packet = reader.read()) decoder.send(std::move(*packet));
    decoder.finish();
    return seconds_since(start);
  }

  NvcSpec spec_;
  Engine engine_;
  Monitor monitor_;
};

}  // namespace

std::unique_ptr<Codec> open_nvc(const NvcSpec& spec, const std::function<Engine()>& open_engine,
                                const Monitor& monitor) {
  const Clock::time_point start = Clock::now();
  Engine engine = open_engine();
  const double load_seconds = seconds_since(start);
  // The version number stays the same while the encoder is worked on; the program's bytes do not.
  const std::string version = fmt::format("nvc {}, build {}, model {:016x}", NVC_VERSION,
                                          hash_file("/proc/self/exe").substr(0, 12), engine.model_hash());
  const std::string hardware = fmt::format("{} ({})", engine.device().description(), engine.device().name());
  // The stream is the same on every device, but the times are not.
  const CodecInfo info{spec.name, version, false, load_seconds};
  CodecTraits traits{.info = info,
                     .settings = spec.qualities,
                     .stream_file = kStreamFile,
                     .hardware = hardware,
                     .fingerprint = version + "\n" + hardware};
  if (spec.has_default_qualities) traits.setting_limits.emplace(0, kMaxQuality);
  return std::make_unique<NvcCodec>(std::move(traits), spec, std::move(engine), monitor);
}

}  // namespace nvc::eval
