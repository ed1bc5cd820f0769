// The rate model: how many bits a frame will take at each base QP.
#pragma once

#include <array>

#include "codec/encoder/source_frame.h"
#include "nn/model.h"

namespace nvc {

// Intra frames, then each temporal layer.
constexpr int kFrameClasses = 7;
// What a packet with nothing in it takes, framing included. No QP changes that.
constexpr double kEmptyPacketBits = 80;

// That of the lowest quality. Coarser levels would wipe text out, and save little.
constexpr int kCoarsestDrawnBase = qp_code_of(55);

// What coding at this QP code costs, relative to a code of zero, as long as sizes are small.
[[nodiscard]] double relative_size(int qp_code);
// The same for an exact layer, whose size follows the base far less.
[[nodiscard]] double relative_exact_size(int base);

struct FrameForecast {
  int frame_class = 0;
  double cost = 0;        // its bits at a base of zero, if they rose as relative_size() does
  double knee = 0;        // in bits: from here on they rise only half as fast; 0: they never do
  double seconds = 0;     // from the packet before it, by their decode times
  double exact_cost = 0;  // like `cost`, by relative_exact_size()
  // As in ScreenTraits, until rate control settles them: then a screen is drawn, and has little video in it.
  bool is_screen = false;
  bool is_drawn = false;

  // Beyond an empty packet's, and only in proportion to the truth.
  [[nodiscard]] double bits(int base) const;
};

// From the lookahead's measurements. `base` is the likely one.
[[nodiscard]] FrameForecast forecast(const SourceFrame& frame, int base);

// No measurement foresees what exact layers take, so a screen is taken to go on as it has on average.
class ScreenForecast {
 public:
  // Until it has learnt much, it expects most of the bitrate to go at this base.
  ScreenForecast(double bitrate, int base);

  // Gives the frame the costs of its seconds.
  void apply(FrameForecast& frame) const;
  // Of an inter frame that is drawn.
  void learn(const FirstPass::Frame& costs, int base);
  // By how many bits the networks have lately outspent the exact layers, as for a video in a window.
  [[nodiscard]] double network_lead() const { return network_lead_; }

 private:
  // With a fading memory.
  FirstPass::Frame sums_;
  double network_lead_ = 0;
};

// Learns true bits over forecast bits, for each class, with a fading memory. It leaves screens alone.
class ForecastCorrection {
 public:
  // With the empty packet's.
  [[nodiscard]] double bits(const FrameForecast& frame, int base) const;
  void learn(const FrameForecast& frame, int base, double true_bits);

 private:
  struct Sums {
    double actual = 0;
    double forecast = 0;
    double bases = 0;  // weighted by the forecasts
  };

  std::array<Sums, kFrameClasses> classes_;
  Sums overall_;
};

}  // namespace nvc
