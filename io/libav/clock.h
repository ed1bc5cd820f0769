// One clock for all streams. It reads ahead to tell stray times from jumps, and moves all streams alike.
#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "io/libav/input.h"

namespace nvc::libav {

class Clock {
 public:
  Clock(const AVFormatContext& context, std::function<Arrival()> read)
      : context_(context), read_(std::move(read)) {}

  // The packets in their order. A stray time has become unknown, and after a jump all go on without a break.
  Arrival next();
  // After a seek.
  void restart();

 private:
  // Times are in seconds.
  struct Entry {
    Arrival arrival;
    int stream = -1;
    std::int64_t position = 0;  // in the file; libav gives streams' packets a little out of that order
    bool paces = false;         // sound or pictures, which are played without a pause
    bool video = false;
    int reorder = 0;  // frames
    std::optional<double> decoded;
    std::optional<double> shown;
    double duration = 0;
    std::optional<double> offset;  // if the packet is its stream's first after a jump
  };

  // Where a stream stands, on the repaired clock.
  struct Lane {
    double offset = 0;
    double last = -std::numeric_limits<double>::infinity();  // the latest decoding time
    std::optional<double> end;                               // of what has been shown

    void advance(const Entry& entry);
  };

  // Null past the end, or past what may be held.
  Entry* at(std::size_t index);
  Entry describe(Arrival arrival);
  // The next packets of the first one's stream.
  std::vector<const Entry*> followers(std::size_t count);
  void place(Entry& entry);
  bool is_left_behind(const Lane& lane, const Entry& entry);
  bool follows_unseen_jump(const Entry& entry);
  [[nodiscard]] bool jumps(const Lane& lane, const Entry& entry) const;
  bool strays_forward(const Lane& lane, const Entry& entry);
  bool strays_back(const Lane& lane, const Entry& entry);
  bool is_at_join(const Entry& entry);
  std::size_t new_part_length();
  // A stream's first packet after the jump, and where the stream ends before it.
  std::pair<Entry*, double> find_start(int stream, std::size_t length);
  void join();

  const AVFormatContext& context_;
  std::function<Arrival()> read_;
  std::deque<Entry> ahead_;
  std::size_t ahead_bytes_ = 0;
  std::map<int, std::int64_t> positions_;  // the latest known, by stream
  std::map<int, Lane> lanes_;
  double offset_ = 0;  // since the latest jump
  double now_ = 0;
};

}  // namespace nvc::libav
