// A model made ready on a device.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kernels/runtime/device.h"

namespace nvc {

struct Model;
class DeviceModel;
class DeviceTables;
class Executor;
struct Node;
class ThreadPool;

// Release 0.1.0's, which is the only built-in model that has written packets of version 1.
constexpr std::uint64_t kFirstModelHash = 0x383e09a19c27d66b;

// The newest of the models that are built into the library.
[[nodiscard]] std::shared_ptr<const Model> default_model();
// The one that a stream names by this hash, or null.
[[nodiscard]] std::shared_ptr<const Model> built_in_model(std::uint64_t hash);
[[nodiscard]] std::shared_ptr<const Model> load_model(const std::filesystem::path& path);
[[nodiscard]] std::shared_ptr<const Model> load_model(std::span<const std::uint8_t> file);
// Errors name the path that the bytes came from.
[[nodiscard]] std::shared_ptr<const Model> load_model(std::span<const std::uint8_t> file,
                                                      const std::filesystem::path& path);

// The bytes of a model's file, for a stream to carry.
[[nodiscard]] std::span<const std::uint8_t> default_model_file();
// Empty if there is none.
[[nodiscard]] std::span<const std::uint8_t> built_in_model_file(std::uint64_t hash);
[[nodiscard]] std::vector<std::uint8_t> read_model_file(const std::filesystem::path& path);

// Any number of encoders and decoders, on any threads, may share one engine. It must outlive them.
class Engine {
 public:
  explicit Engine(std::shared_ptr<Device> device, std::shared_ptr<const Model> model = default_model());

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const std::shared_ptr<Device>& shared_device() const { return device_; }
  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] const DeviceModel& weights() const { return *weights_; }
  [[nodiscard]] const DeviceTables& tables() const { return *tables_; }
  // For work on the host, beside whatever the device is doing.
  [[nodiscard]] ThreadPool& host_threads() const { return *host_threads_; }

  // A stream names its model by this; no other model decodes it.
  [[nodiscard]] std::uint64_t model_hash() const;

  // For calibration: called on a frame's thread once each node is queued. Set it before making a coder.
  std::function<void(Queue&, const Executor&, const Node&)> on_node;

 private:
  std::shared_ptr<Device> device_;
  std::shared_ptr<const Model> model_;
  std::shared_ptr<const DeviceModel> weights_;
  std::shared_ptr<const DeviceTables> tables_;
  std::shared_ptr<ThreadPool> host_threads_;
};

}  // namespace nvc
