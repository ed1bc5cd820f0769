// A frame between its arrival at the encoder and its coding.
#pragma once

#include <utility>
#include <vector>

#include "codec/decoder/layer_converter.h"
#include "codec/encoder/exact/screen_probe.h"
#include "codec/encoder/fade_estimate.h"
#include "codec/encoder/gop.h"
#include "codec/syntax/packet_syntax.h"
#include "kernels/search/lookahead.h"

namespace nvc {

// What an intra estimate leaves out, in 16ths of a bit.
constexpr int kCellMeanBits = 16;

struct TplBlock {
  float codes = 0;   // by which its QP should fall
  float weight = 0;  // the estimated bits, which is how much a wrong QP costs here
};

struct SourceFrame {
  PlannedFrame plan;
  std::int64_t timestamp = 0;
  Picture picture;  // its base layer
  Layers details;
  bool halved = false;  // `picture` has half the frame's size
  Picture whole;        // then the one of full size, while a keyframe may still come before it
  ScreenTraits traits;
  LumaOctiles octiles{};
  Frame original;  // in host memory, if it may get an exact layer

  SourceFrame* l0 = nullptr;
  SourceFrame* l1 = nullptr;
  ReferenceWeights weights{};

  // What the analysis found, for each cell; empty without one.
  struct Findings {
    Buffer statistics;
    Buffer inherited;  // TPL: how many frames' worth of error an error here causes in others
  };
  Findings on_device;
  Findings on_host;
  Buffer field;          // on the device
  Buffer search_result;  // the same
  int measured_qp_code = 0;
  std::vector<TplBlock> tpl_blocks;

  void restore_whole() {
    if (std::exchange(halved, false)) picture = std::exchange(whole, {});
    on_device = on_host = {};
  }
  void keep_only_half() {
    whole = {};
    original = {};
    traits = {};
  }

  // In 16ths of a bit.
  [[nodiscard]] int estimated_bits(int cell) const {
    const int intra_bits = cells()[cell].intra_bits + kCellMeanBits;
    if (plan.kind == FrameKind::kIntra) return intra_bits;
    // Without a search, a cell that has moved seems to cost more than it would with no prediction.
    return field.size() == 0 ? minimum<int>(cells()[cell].inter_bits, intra_bits) : cells()[cell].inter_bits;
  }
  [[nodiscard]] std::span<const CellStatistics> cells() const {
    return {on_host.statistics.data<CellStatistics>(), on_host.statistics.size() / sizeof(CellStatistics)};
  }
};

}  // namespace nvc
