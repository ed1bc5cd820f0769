// Interleaves the packets of all streams into a file. libav's own interleaver would hold them in memory.
#pragma once

#include <optional>

#include "codec/common/packet_spool.h"
#include "io/libav/common.h"
#include "io/notice.h"
#include "io/output_file.h"

namespace nvc::libav {

class Muxer {
 public:
  Muxer(OutputFile& file, const char* format, NoticeSink on_notice);
  Muxer(const Muxer&) = delete;
  Muxer& operator=(const Muxer&) = delete;

  // For adding streams. The first is the coded video.
  [[nodiscard]] AVFormatContext& context() const { return *context_; }
  // Once all streams are added. The tracks are not used.
  void set_metadata(Metadata metadata, std::string mp4_flags);

  // The packet's track is its stream's index, and its times are in the base that the stream was given.
  void push(TrackPacket packet);
  void finish();
  // Ends the file without the packets that still wait, and returns its number of frames.
  std::int64_t end_early();

 private:
  struct Lane {
    AVStream* stream = nullptr;
    Rational time_base;
    bool awaited = false;
    bool keeps_adts = false;
    bool adts_differs = false;  // from the track's setup, in the latest packet
    std::string notice;
    std::int64_t last_time = -kMaxTime;
    PacketSpool packets;
  };

  void attach_file();
  void allow_rereading();
  void checked(int code, const char* action = "write") const;
  void notice_once(Lane& lane, const std::string& text) const;
  void move_adts_header(Lane& lane, std::vector<std::uint8_t>& adts);
  bool is_ready();
  bool write_earliest();
  [[nodiscard]] double start_of(const Lane& lane) const;
  void start();
  void write_header();
  void add_chapters(std::int64_t end);
  void write(Lane& lane, const TrackPacket& packet);

  OutputFile& file_;
  NoticeSink on_notice_;
  CallbackGuard guard_;
  Owned<AVIOContext> io_;
  Owned<AVIOContext> reread_;
  std::int64_t reread_position_ = 0;
  std::int64_t reread_end_ = 0;
  Owned<AVFormatContext> context_;
  Metadata metadata_;
  std::string mp4_flags_;
  std::deque<Lane> lanes_;
  std::int64_t frames_ = 0;
  std::int64_t final_bytes_ = 0;  // at least the size that the file would have if it ended now
  bool ended_ = false;
  double video_time_ = 0;             // of its latest packet, in seconds
  std::optional<std::int64_t> zero_;  // the first frame's time
  std::int64_t lead_ = 0;             // how long before that the output starts, in microseconds
  std::int64_t end_ = 0;              // of all that has been written, in microseconds of the packets' time
};

}  // namespace nvc::libav
