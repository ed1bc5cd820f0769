// One coded frame.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "codec/common/frame.h"

namespace nvc {

// The bytes hold all that a decoder needs besides the VideoFormat and the model, timestamp included.
// They are never empty.
struct Packet {
  std::vector<std::uint8_t> bytes;
  bool keyframe = false;  // decoding may start here: nothing after it refers to anything before it
};

enum class FrameKind : std::uint8_t { kIntra, kPredicted, kBidirectional };

struct FrameInfo {
  FrameKind kind = FrameKind::kIntra;
  std::int64_t index = 0;  // in output order, counted from the first packet seen
  std::int64_t timestamp = 0;
  double qp = 0;  // the quantiser step is 2^((qp - 4) / 6) 8-bit values
  std::size_t bytes = 0;
  std::size_t motion_bytes = 0;
  int graph = 0;
  double network_share = 1;  // of the picture, that a decoder runs that graph over
  std::int64_t l0 = -1;      // the indexes of its references; -1 for an intra frame
  std::int64_t l1 = -1;
  // A third frame that it may need: the long-term reference, which is an earlier anchor since the keyframe.
  std::int64_t long_term = -1;
  bool exact = false;   // an exact layer gives all its colour, so `qp` says little
  bool halved = false;  // it is coded at half size
};

// Sinks run on the thread that calls the encoder or decoder. What they throw reaches that caller.
using PacketSink = std::function<void(const Packet&)>;
using FrameSink = std::function<void(const Frame&)>;

}  // namespace nvc
