// Joins streams end to end, without decoding them.
#pragma once

#include <map>

#include "codec/container/stream_writer.h"
#include "codec/container/trim.h"

namespace nvc {

// The header needs every stream's tracks, chapters and length, so each stream is read twice: plan() them
// all, start(), copy() them in the same order, and finish(). Damage throws ErrorKind::kDamaged.
class StreamJoiner {
 public:
  // Takes a track's packets, and then nothing.
  using Converter = std::function<void(std::optional<TrackPacket>)>;
  // Completes `to`, which has a rate and channels, and gives `sink` its packets.
  using OpenConverter = std::function<Converter(const Track& from, Track& to, const TrackSink& sink)>;

  // With `open_converter`, audio that cannot share a decoder is converted.
  explicit StreamJoiner(OpenConverter open_converter = {}) : open_converter_(std::move(open_converter)) {}

  // Throws ErrorKind::kFailed if the stream's model, pictures or audio do not fit those before it.
  void plan(ContainerReader& stream);
  void start(ByteSink sink);
  void copy(ContainerReader& stream);
  void finish();

  [[nodiscard]] const ContainerWriter& container() const { return writer_->container(); }

 private:
  struct Part {
    TimeSpan video;
    TimeSpan extent;  // the video's, widened by sound that is more than an encoder's priming or padding
    std::int64_t last_duration = 0;
    bool starts_hidden = false;
    bool ends_hidden = false;
    std::vector<std::size_t> tracks;  // their places in the joined stream
    std::vector<Chapter> chapters;
    std::int64_t shift = 0;  // in the joined time base
  };
  // Where a track goes from one part to the next.
  struct Seam {
    std::optional<TrackPacket> last;   // audio: held back, since the next part may cut it short
    bool is_open = false;              // audio: nothing of the current part has been heard
    std::int64_t skip_until = 0;       // in samples
    std::vector<TrackPacket> running;  // others: those that outlast their part
  };

  // Of an audio track of the joined stream.
  struct Mix {
    Track widest;  // the highest rate and the most channels of any part
    bool is_converted = false;
  };

  void plan_audio(const Part& part, const std::vector<Track>& tracks);
  [[nodiscard]] std::int64_t joined_time(const Part& part, std::int64_t time) const;
  void add_chapters(const Part& part);
  void copy_packet(const Part& part, const Track& source, TrackPacket packet);
  void copy_audio(const Part& part, TrackPacket packet);
  void copy_other(const Part& part, TrackPacket packet);

  OpenConverter open_converter_;
  std::map<std::size_t, Mix> mixes_;
  StreamHeader header_;
  std::vector<std::uint8_t> model_;
  std::vector<Part> parts_;
  std::size_t copied_ = 0;
  std::vector<Seam> seams_;
  std::unique_ptr<StreamWriter> writer_;
};

}  // namespace nvc
