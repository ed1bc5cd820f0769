// A frame on its way through a FrameEncoder.
#pragma once

#include "codec/decoder/reference_buffer.h"
#include "codec/encoder/gop.h"
#include "codec/syntax/block_map.h"

namespace nvc {

struct RefinementModel;

struct FrameJob {
  CodedFrame coded;  // its header is given
  FramePlace place;
  References references;
  BlockMap blocks;  // its QP offsets are given
  Layers source;
  Frame original;          // unfiltered and in host memory, if it may get an exact layer
  bool is_screen = false;  // perhaps
  bool is_drawn = false;   // surely
  bool rings = false;
  bool lossless = false;
  int palette_qp_code = 0;  // what is drawn tends to stay, so this is a keyframe's
  FrameEffort effort;
  const RefinementModel* refinement = nullptr;  // if the effort asks for it
  Buffer search_start;                          // the lookahead's motion, if there is any
  std::size_t max_bytes = SIZE_MAX;  // the frame is coarsened, and at last skipped, until its packet fits
  int raised_by = 0;                 // in QP codes
  Frame output;

  void release() {
    source = {};
    original = {};
    search_start = {};
  }
};

}  // namespace nvc
