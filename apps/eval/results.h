// What an evaluation found.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "apps/eval/metrics/meter.h"

namespace nvc::eval {

struct Clip {
  std::string name;
  std::string dataset;
  std::string file;  // without its folder
  FrameLayout layout;
  Rational frame_rate;
  std::int64_t frames = 0;
  int keyint = -1;   // the longest distance between keyframes; -1 for a single one
  std::string hash;  // of the frames as raw YUV

  [[nodiscard]] double frame_pixels() const { return static_cast<double>(layout.width) * layout.height; }
};

struct CodedFrame {
  std::int64_t bytes = 0;
  bool keyframe = false;
};

// One clip coded by one codec at one setting. The lists have an entry for each frame, in display order.
struct Point {
  double setting = 0;  // nvc's quality, or an anchor's CRF
  std::int64_t bytes = 0;
  double encode_seconds = kMissing;
  double decode_seconds = kMissing;
  std::string hardware;
  std::string encode_command;
  std::string decode_command;
  std::vector<CodedFrame> coded;
  std::vector<Scores> scores;
  std::string crop;  // a data: URL
  bool cached = false;

  // A codec that a user has described tells only the whole stream's size.
  [[nodiscard]] bool has_frame_sizes() const { return !coded.empty() && coded[0].bytes > 0; }
  [[nodiscard]] Scores mean() const { return mean_scores(scores); }
  [[nodiscard]] double bpp(const Clip& clip) const {
    return 8 * static_cast<double>(bytes) / (clip.frame_pixels() * static_cast<double>(clip.frames));
  }
  [[nodiscard]] double kbps(const Clip& clip) const {
    return bpp(clip) * clip.frame_pixels() * clip.frame_rate.value() / 1000;
  }
};

struct Curve {
  std::vector<Point> points;  // by rising rate; none if the codec failed
  // Coded at the rate at which the report shows all codecs side by side. It is no part of the curve.
  std::optional<Point> sample;
};

// The part of the clip that the report shows.
struct CropWindow {
  std::int64_t frame = 0;
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

struct ClipResults {
  Clip clip;
  std::vector<Curve> curves;  // one for each of Results::codecs
  CropWindow window;
  std::string source_crop;
};

struct CodecInfo {
  std::string name;
  std::string version;
  bool is_anchor = true;
  double load_seconds = kMissing;  // nvc's model and device
};

struct Failure {
  std::string codec;  // empty if the clip could not be read
  std::string clip;   // empty if the codec could not start
  std::string message;
  bool of_anchor = false;

  [[nodiscard]] std::string text() const {
    return codec + (codec.empty() || clip.empty() ? "" : " on ") + clip + ": " + message;
  }
};

struct Results {
  std::string command;
  std::vector<MetricMethod> methods;
  std::vector<CodecInfo> codecs;
  std::vector<ClipResults> clips;
  std::vector<Failure> failures;

  // Calls visit(clip, codec, point).
  template <class Visit>
  void for_each_point(const Visit& visit) const {
    for (const ClipResults& entry : clips) {
      for (std::size_t codec = 0; codec < codecs.size(); ++codec) {
        for (const Point& point : entry.curves[codec].points) visit(entry.clip, codecs[codec], point);
      }
    }
  }
};

// The codec that the others are compared with: the first x265, or else the first anchor.
[[nodiscard]] std::optional<std::size_t> baseline_codec(const std::vector<CodecInfo>& codecs);

}  // namespace nvc::eval
