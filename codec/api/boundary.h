// What every function of the C API does: check its arguments, and turn exceptions into statuses.
#pragma once

#include <nvc/nvc.h>

#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "codec/engine.h"
#include "codec/packet.h"
#include "kernels/error.h"

namespace nvc::api {

struct SharedEngine {
  Engine engine;
  std::vector<std::uint8_t> model_file;  // empty for the built-in model
};

// Call it in a handler. It also sets this thread's last error.
[[nodiscard]] nvc_status current_status() noexcept;

template <class Body>
nvc_status guarded(const Body& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return NVC_OK;
    } else {
      return body();
    }
  } catch (...) {
    return current_status();
  }
}

void require(bool holds, const char* fault);

template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) throw Error(ErrorKind::kUsage, "an argument is NULL");
  return *pointer;
}

// No structure has grown yet. When one does, callers that know only the older size must go on working.
template <class T>
T& sized(T* structure) {
  require(required(structure).struct_size >= sizeof(T), "a structure's struct_size is not set to its sizeof");
  return *structure;
}

class Cancellation {
 public:
  struct Cancelled : std::exception {};

  void request() { requested_ = true; }
  void check() const {
    if (requested_) throw Cancelled();
  }

 private:
  std::atomic<bool> requested_ = false;
};

// Each takes an option's value, and throws what it expected instead.
using OptionTable = std::map<std::string, std::function<void(const std::string&)>>;
void parse_options(const char* text, const OptionTable& table);
[[nodiscard]] std::int64_t parse_number(const std::string& text, std::int64_t low, std::int64_t high);

template <class T>
[[nodiscard]] OptionTable::mapped_type number_into(T& target, std::int64_t low, std::int64_t high) {
  return [&target, low, high](const std::string& text) {
    target = static_cast<T>(parse_number(text, low, high));
  };
}

template <class T>
[[nodiscard]] OptionTable::mapped_type choice_into(T& target, const std::map<std::string, T>& choices) {
  return [&target, choices](const std::string& text) {
    std::string expected = "expected one of:";
    for (const auto& choice : choices) expected += " " + choice.first;
    require(choices.contains(text), expected.c_str());
    target = choices.at(text);
  };
}

[[nodiscard]] VideoFormat import_format(const nvc_format& format);
void export_format(const VideoFormat& format, std::uint64_t model_hash, nvc_format& to);
[[nodiscard]] Packet import_packet(const nvc_packet& packet);
void export_packet(const Packet& packet, std::int64_t number, nvc_packet& to);
// Throws unless the engine can use this kind of memory. True for CUDA.
[[nodiscard]] bool is_device_memory(const Engine& engine, const nvc_frame& frame);

}  // namespace nvc::api

struct nvc_engine {
  std::shared_ptr<const nvc::api::SharedEngine> shared;
  std::string device;
};
