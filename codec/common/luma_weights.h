// The matrices that turn RGB into luma and colour differences.
#pragma once

#include "codec/common/frame.h"

namespace nvc {

struct LumaWeights {
  double red;
  double blue;
};

constexpr LumaWeights kBt601{0.299, 0.114};
constexpr LumaWeights kBt2020{0.2627, 0.0593};

// Empty if the code point names no such matrix. Untagged video is BT.709 if it is HD, as players take it.
[[nodiscard]] inline std::optional<LumaWeights> luma_weights(std::uint8_t matrix, const FrameLayout& layout) {
  switch (matrix == 2 && layout.height >= 720 ? 1 : matrix) {
    case 1:
      return LumaWeights{0.2126, 0.0722};
    case 4:
      return LumaWeights{0.30, 0.11};
    case 7:
      return LumaWeights{0.212, 0.087};
    case 9:
      return kBt2020;
    default:
      return matrix <= 6 || layout.chroma == ChromaFormat::kGrey ? std::optional(kBt601) : std::nullopt;
  }
}

}  // namespace nvc
