#include "codec/common/engine.h"

#include <fmt/core.h>

#include <fstream>

#include "entropy/tables.h"
#include "kernels/runtime/thread_pool.h"
#include "nn/device_model.h"
#include "nn/model_file.h"

namespace nvc {
namespace {

EntropyTables entropy_tables(const Model& model) {
  const auto& skip_below = model.array<std::uint8_t>("entropy.skip_below");
  if (skip_below.size() != 1)
    throw Error(ErrorKind::kFailed, "the array 'entropy.skip_below' needs one value");
  return {model.array<std::uint32_t>("entropy.bounds"), model.array<std::uint32_t>("entropy.firsts"),
          model.array<std::uint8_t>("entropy.levels"), skip_below.front()};
}

Error too_large() {
  return {ErrorKind::kFailed, fmt::format("a model may have at most {} MiB", kMaxModelFileBytes >> 20)};
}

Error named(const std::filesystem::path& path, const std::string& cause) {
  return {ErrorKind::kFailed, path.string() + ": " + cause};
}

}  // namespace

std::vector<std::uint8_t> read_model_file(const std::filesystem::path& path) {
  std::error_code status;
  const std::uintmax_t size = std::filesystem::file_size(path, status);
  if (status) throw named(path, "cannot read the model: " + status.message());
  if (size > kMaxModelFileBytes) throw named(path, too_large().what());
  std::vector<std::uint8_t> bytes(size);
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    throw named(path, "cannot read the model: " + std::generic_category().message(errno));
  return bytes;
}

std::shared_ptr<const Model> load_model(std::span<const std::uint8_t> file) {
  if (file.size() > kMaxModelFileBytes) throw too_large();
  auto model = std::make_shared<const Model>(parse_model(file));
  check_tables(entropy_tables(*model));
  return model;
}

std::shared_ptr<const Model> load_model(const std::filesystem::path& path) {
  return load_model(read_model_file(path), path);
}

std::shared_ptr<const Model> load_model(std::span<const std::uint8_t> file,
                                        const std::filesystem::path& path) {
  try {
    return load_model(file);
  } catch (const Error& error) {
    throw named(path, error.what());
  }
}

Engine::Engine(std::shared_ptr<Device> device, std::shared_ptr<const Model> model)
    : device_(std::move(device)),
      model_(std::move(model)),
      weights_(std::make_shared<DeviceModel>(*device_, *model_)),
      tables_(std::make_shared<DeviceTables>(*device_, entropy_tables(*model_))),
      host_threads_(std::make_shared<ThreadPool>(device_->concurrency())) {}

std::uint64_t Engine::model_hash() const { return model_->hash; }

}  // namespace nvc
