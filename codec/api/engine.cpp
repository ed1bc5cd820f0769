#include <fmt/core.h>

#include <mutex>

#include "codec/api/boundary.h"
#include "codec/syntax/packet_syntax.h"

namespace nvc::api {

// Each built-in model is made ready on the device when it is first needed.
class BuiltInEngines {
 public:
  explicit BuiltInEngines(const std::shared_ptr<const SharedEngine>& newest)
      : device_(newest->engine.shared_device()), engines_{{newest->engine.model_hash(), newest}} {}

  std::shared_ptr<const SharedEngine> get(std::uint64_t hash) {
    const std::lock_guard lock(mutex_);
    if (!engines_.contains(hash))
      engines_.emplace(hash,
                       std::make_shared<SharedEngine>(SharedEngine{Engine(device_, built_in_model(hash))}));
    return engines_.at(hash);
  }

 private:
  std::shared_ptr<Device> device_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<const SharedEngine>> engines_;
};

std::uint64_t named_model(std::uint64_t hash, const Packet& keyframe) {
  return hash == 0 && parse_packet(keyframe).header.version == 1 ? kFirstModelHash : hash;
}

namespace {

DeviceOptions device_options(const char* text) {
  DeviceOptions options;
  const std::map<std::string, DeviceChoice> choices{
      {"auto", DeviceChoice::kAuto}, {"cpu", DeviceChoice::kCpu}, {"cuda", DeviceChoice::kCuda}};
  parse_options(text, {{"device", choice_into(options.choice, choices)},
                       {"card", number_into(options.card, 0, INT32_MAX)},
                       {"threads", number_into(options.threads, 0, kMaxThreads)}});
  return options;
}

nvc_engine make_engine(DeviceOptions options, std::shared_ptr<const Model> model,
                       std::vector<std::uint8_t> file) {
  std::string fallback;
  options.on_fallback = [&](const std::string& why) { fallback = why; };
  Engine engine(open_device(options), std::move(model));
  std::string device = engine.device().name();
  return {std::make_shared<SharedEngine>(SharedEngine{std::move(engine), std::move(file)}), std::move(device),
          std::move(fallback)};
}

}  // namespace
}  // namespace nvc::api

using namespace nvc::api;

std::uint64_t nvc_engine::model_for(std::uint64_t hash) const {
  return built_in && !nvc::built_in_model_file(hash).empty() ? hash : shared->engine.model_hash();
}

std::shared_ptr<const SharedEngine> nvc_engine::for_model(std::uint64_t hash) const {
  return built_in ? built_in->get(model_for(hash)) : shared;
}

nvc_status nvc_engine_create(const void* model, size_t size, const char* options, nvc_engine** engine) {
  return guarded([&] {
    required(engine) = nullptr;
    const nvc::DeviceOptions device = device_options(options);
    const std::span file(static_cast<const std::uint8_t*>(model), model != nullptr ? size : 0);
    auto loaded = model != nullptr ? nvc::load_model(file) : nvc::default_model();
    nvc_engine made = make_engine(device, std::move(loaded), {file.begin(), file.end()});
    if (model == nullptr) made.built_in = std::make_shared<BuiltInEngines>(made.shared);
    *engine = new nvc_engine(std::move(made));
  });
}

nvc_status nvc_engine_create_from_file(const char* path, const char* options, nvc_engine** engine) {
  return guarded([&] {
    required(engine) = nullptr;
    const nvc::DeviceOptions device = device_options(options);
    std::vector<std::uint8_t> file = nvc::read_model_file(&required(path));
    auto loaded = nvc::load_model(file, path);
    *engine = new nvc_engine(make_engine(device, std::move(loaded), std::move(file)));
  });
}

nvc_status nvc_engine_create_built_in(uint64_t model_hash, const char* options, nvc_engine** engine) {
  return guarded([&] {
    required(engine) = nullptr;
    const nvc::DeviceOptions device = device_options(options);
    auto model = nvc::built_in_model(model_hash);
    if (!model)
      throw nvc::Error(nvc::ErrorKind::kFailed, fmt::format("model {:016x} is not built in", model_hash));
    *engine = new nvc_engine(make_engine(device, std::move(model), {}));
  });
}

nvc_status nvc_engine_describe(const nvc_engine* engine, nvc_engine_info* info) {
  return guarded([&] {
    const auto& [shared, device, fallback, built_in] = required(engine);
    fill_in(info, {.model_hash = shared->engine.model_hash(),
                   .device = device.c_str(),
                   .fallback = fallback.empty() ? nullptr : fallback.c_str()});
  });
}

void nvc_engine_destroy(nvc_engine* engine) { delete engine; }

struct nvc_buffer {
  std::shared_ptr<const SharedEngine> shared;
  nvc::Buffer memory;
  std::map<void*, std::unique_ptr<nvc::Queue>> users;  // by stream; each waits for its work as it goes
};

nvc_status nvc_buffer_create(const nvc_engine* engine, size_t size, void** address, nvc_buffer** buffer) {
  return guarded([&] {
    required(buffer) = nullptr;
    required(address) = nullptr;
    require(size <= PTRDIFF_MAX, "the size is negative");
    const auto& shared = required(engine).shared;
    *buffer = new nvc_buffer{shared, shared->engine.device().allocate(size)};
    *address = (*buffer)->memory.data();
  });
}

nvc_status nvc_buffer_use_on(nvc_buffer* buffer, void* cuda_stream) {
  return guarded([&] {
    auto& [shared, memory, users] = required(buffer);
    if (!users.contains(cuda_stream)) users[cuda_stream] = shared->engine.device().borrow_queue(cuda_stream);
  });
}

void nvc_buffer_destroy(nvc_buffer* buffer) { delete buffer; }
