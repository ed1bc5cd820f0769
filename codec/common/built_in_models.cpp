// The registry of the models that the library embeds: every released default, so that old streams open.
#include <array>
#include <mutex>

#include "codec/common/engine.h"
#include "entropy/bytes.h"
#include "nn/model_file.h"

// Gives `name`_begin and `name`_end. List the file in OBJECT_DEPENDS in codec/CMakeLists.txt too.
#define NVC_EMBED(name, file)                                                                         \
  asm(".pushsection .rodata\n" #name "_begin:\n.incbin \"" NVC_MODEL_FOLDER "/" file "\"\n" #name     \
      "_end:\n.popsection");                                                                          \
  extern const std::uint8_t name##_begin[] asm(#name "_begin") __attribute__((visibility("hidden"))); \
  extern const std::uint8_t name##_end[] asm(#name "_end") __attribute__((visibility("hidden")))

NVC_EMBED(nvc_second_model, "default.nvm");
NVC_EMBED(nvc_first_model, "0.1.0.nvm");

namespace nvc {
namespace {

// Parsed on first use, so a model that no stream asks for costs nothing.
class BuiltInModel {
 public:
  BuiltInModel(const std::uint8_t* begin, const std::uint8_t* end) : file_(begin, end) {}

  [[nodiscard]] std::span<const std::uint8_t> file() const { return file_; }
  [[nodiscard]] std::uint64_t hash() const {
    // See docs/model-format.md.
    constexpr std::size_t kHashOffset = 8;
    return ByteReader(file_.subspan(kHashOffset)).u64();
  }
  [[nodiscard]] std::shared_ptr<const Model> model() {
    std::call_once(parsed_, [this] { model_ = std::make_shared<const Model>(parse_model(file_)); });
    return model_;
  }

 private:
  std::span<const std::uint8_t> file_;
  std::once_flag parsed_;
  std::shared_ptr<const Model> model_;
};

// The default comes first.
std::span<BuiltInModel> registry() {
  static std::array<BuiltInModel, 2> models{
      {{nvc_second_model_begin, nvc_second_model_end}, {nvc_first_model_begin, nvc_first_model_end}}};
  return models;
}

BuiltInModel* find_model(std::uint64_t hash) {
  for (BuiltInModel& entry : registry()) {
    if (entry.hash() == hash) return &entry;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const Model> default_model() { return registry().front().model(); }

std::span<const std::uint8_t> default_model_file() { return registry().front().file(); }

std::shared_ptr<const Model> built_in_model(std::uint64_t hash) {
  BuiltInModel* const entry = find_model(hash);
  return entry != nullptr ? entry->model() : nullptr;
}

std::span<const std::uint8_t> built_in_model_file(std::uint64_t hash) {
  const BuiltInModel* const entry = find_model(hash);
  return entry != nullptr ? entry->file() : std::span<const std::uint8_t>();
}

}  // namespace nvc
