// How a track gets into MP4 or Matroska: as it is, or converted.
#pragma once

#include <optional>

#include "io/libav/common.h"
#include "io/notice.h"

namespace nvc::libav {

// Passes packets on as they are, unless a subclass changes them.
class TrackOutput {
 public:
  TrackOutput(Owned<AVCodecParameters> coded, Rational time_base)
      : coded_(std::move(coded)), time_base_(time_base) {}
  virtual ~TrackOutput() = default;

  // These describe what the sink gets.
  [[nodiscard]] AVCodecParameters& parameters() const { return *coded_; }
  [[nodiscard]] Rational time_base() const { return time_base_; }

  virtual void push(TrackPacket packet, const TrackSink& sink) { sink(std::move(packet)); }
  virtual void finish(const TrackSink& /*sink*/) {}

 private:
  Owned<AVCodecParameters> coded_;
  Rational time_base_;
};

[[nodiscard]] inline bool is_mp4(const AVOutputFormat& muxer) {
  return std::string_view(muxer.name) == "mp4";
}

// Announces a conversion. If it gives null, it has announced that the track is dropped. `name` is the
// output's.
[[nodiscard]] std::unique_ptr<TrackOutput> open_track_output(const std::string& name,
                                                             const AVOutputFormat& muxer, const Track& track,
                                                             const NoticeSink& on_notice);
AVStream& add_stream(AVFormatContext& context, const Track& track, const TrackOutput& output);

// Null if libav lacks a codec.
[[nodiscard]] std::unique_ptr<TrackOutput> open_subtitle_converter(const Track& track,
                                                                   const char* encoder_name);

}  // namespace nvc::libav
