// Joins streams end to end, without decoding them.
#pragma once

#include "codec/container/container.h"

namespace nvc {

class StreamJoiner {
 public:
  // The first stream's header and embedded model.
  StreamJoiner(ByteSink sink, const StreamHeader& header, std::span<const std::uint8_t> model_file);

  // Copies a stream so that it starts where the last one ended. Throws ErrorKind::kFailed if its model,
  // format or audio tracks differ from the first's, and kDamaged at any damage.
  void append(ContainerReader& stream);
  void finish() { writer_.finish(last_duration_); }

  [[nodiscard]] const ContainerWriter& writer() const { return writer_; }

 private:
  void check_fit(const StreamHeader& other) const;
  void copy_audio(std::int64_t shift, std::vector<TrackPacket> packets);

  StreamHeader header_;
  ContainerWriter writer_;
  std::optional<std::int64_t> end_time_;
  std::int64_t last_duration_ = 0;
  std::vector<std::int64_t> audio_ends_;   // of what is written, for each track
  std::vector<std::int64_t> audio_seams_;  // the same, as the current stream began
};

}  // namespace nvc
