// Embeds the default model's file.
#include "codec/common/engine.h"
#include "nn/model_file.h"

asm(".pushsection .rodata\n"
    "nvc_default_model_begin:\n"
    ".incbin \"" NVC_DEFAULT_MODEL_PATH
    "\"\n"
    "nvc_default_model_end:\n"
    ".popsection");

extern const std::uint8_t kModelBegin[] asm("nvc_default_model_begin") __attribute__((visibility("hidden")));
extern const std::uint8_t kModelEnd[] asm("nvc_default_model_end") __attribute__((visibility("hidden")));

namespace nvc {

std::span<const std::uint8_t> default_model_file() { return {kModelBegin, kModelEnd}; }

std::shared_ptr<const Model> default_model() {
  static const auto model = std::make_shared<const Model>(parse_model(default_model_file()));
  return model;
}

}  // namespace nvc
