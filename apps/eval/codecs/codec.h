// A codec under test. It reads and writes files in the source's folder.
#pragma once

#include "apps/eval/source.h"

namespace nvc::eval {

struct CodecTraits {
  CodecInfo info;
  std::vector<double> settings;
  // The least and greatest that it takes, if more settings may be added, since the user has chosen none.
  std::optional<std::pair<double, double>> setting_limits;
  int settings_per_unit = 1;  // 10 if it takes settings in tenths
  std::string stream_file;
  std::string hardware;
  // All that can change a stream, apart from the frames and the encoding command.
  std::string fingerprint;
  bool needs_even_size = false;
  int decoded_bit_depth = 0;  // if it is not the clip's
};

struct Encoding {
  std::vector<CodedFrame> frames;  // in display order
  double seconds = kMissing;
};

class Codec {
 public:
  explicit Codec(CodecTraits traits) : traits_(std::move(traits)) {}
  virtual ~Codec() = default;

  [[nodiscard]] const CodecTraits& traits() const { return traits_; }
  [[nodiscard]] FrameLayout coded_layout(const Clip& clip) const {
    FrameLayout layout = traits_.needs_even_size ? even_layout(clip.layout) : clip.layout;
    if (traits_.decoded_bit_depth > 0) layout.bit_depth = traits_.decoded_bit_depth;
    return layout;
  }

  [[nodiscard]] virtual Words encode_command(const Clip& clip, double setting) const = 0;
  [[nodiscard]] virtual Words decode_command(const Clip& clip) const = 0;
  // Writes the stream file.
  [[nodiscard]] virtual Encoding encode(const Source& source, double setting) const = 0;
  // Turns the stream file into kDecodedFile, and returns the seconds that decoding takes.
  [[nodiscard]] virtual double decode(const Source& source) const = 0;

 private:
  CodecTraits traits_;
};

}  // namespace nvc::eval
