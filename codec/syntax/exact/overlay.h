// Overlays: a coded mask cuts a small thing, such as a pointer, out of a moved reference, and lays it over
// the unmoved ones. See docs/exact.md.
#pragma once

#include "codec/syntax/exact/exact_map.h"

namespace nvc {

struct ExactPictures;
struct ExactTarget;

struct OverlayContexts {
  OverlayContexts();

  // By the relief's class, and that flag of the left, upper, upper left and upper right samples.
  Counter covers[4][16];
  Counter shades[4][4];  // the same, of two neighbours
  Counter second[4];     // by those neighbours alone
};

// Makes all the map's overlay blocks. They read only references.
void code_overlays(BitCoder& coder, OverlayContexts& contexts, const ExactMap& map,
                   const ExactPictures& pictures, const ExactTarget& target);

}  // namespace nvc
