// What every function of the C API does: check its arguments, and turn exceptions into statuses.
#pragma once

#include <nvc/nvc.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "codec/api/conversions.h"
#include "codec/common/engine.h"
#include "codec/container/packet_clock.h"
#include "kernels/runtime/error.h"

namespace nvc::api {

struct SharedEngine {
  Engine engine;
  std::vector<std::uint8_t> own_model_file;  // empty for a built-in model
};

class BuiltInEngines;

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

// A structure's size in the first release that had it. Callers may know no more of it than that.
template <class T>
constexpr std::size_t kFirstSize = sizeof(T);
template <>
inline constexpr std::size_t kFirstSize<nvc_format> = offsetof(nvc_format, chroma);
template <>
inline constexpr std::size_t kFirstSize<nvc_frame> = offsetof(nvc_frame, concealed);
template <>
inline constexpr std::size_t kFirstSize<nvc_packet> = offsetof(nvc_packet, hidden);
template <>
inline constexpr std::size_t kFirstSize<nvc_track> = offsetof(nvc_track, kind);
template <>
inline constexpr std::size_t kFirstSize<nvc_track_packet> = offsetof(nvc_track_packet, side_data);
template <>
inline constexpr std::size_t kFirstSize<nvc_stream_info> = offsetof(nvc_stream_info, tracks);

template <class T>
std::size_t known_size(const T* structure) {
  require(required(structure).struct_size >= kFirstSize<T>,
          "a structure's struct_size is not set to its sizeof");
  return std::min(structure->struct_size, sizeof(T));
}

// A copy, with zeros in the fields that the caller does not know.
template <class T>
T sized(const T* structure) {
  T whole{};
  const std::size_t size = known_size(structure);
  std::memcpy(&whole, structure, size);
  return whole;
}

template <class T>
void fill_in(T* structure, T value) {
  const std::size_t size = known_size(structure);
  value.struct_size = structure->struct_size;
  std::memcpy(structure, &value, size);
}

[[nodiscard]] inline nvc_io import_io(const nvc_io* io) { return io != nullptr ? sized(io) : nvc_io{}; }
// Throws if the result is negative.
void check_callback(int result, const char* name);

class Cancellation {
 public:
  struct Cancelled : std::exception {};

  void request() { requested_ = true; }
  [[nodiscard]] bool is_requested() const { return requested_; }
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

[[nodiscard]] StreamPacket import_packet(const nvc_packet& packet);

// A format's hash, once a sound keyframe is known: 0.1.0's packets may come without one.
[[nodiscard]] std::uint64_t named_model(std::uint64_t hash, const Packet& keyframe);

// Gives packets, in coding order, their timestamps and decode timestamps.
class PacketExporter {
 public:
  PacketExporter(const VideoFormat& format, int reorder_depth)
      : clock_(format), period_(std::min(frame_period(format), kMaxTime)), depth_(reorder_depth) {}

  [[nodiscard]] nvc_packet view(const StreamPacket& packet);

 private:
  PacketClock clock_;
  std::int64_t period_;
  int depth_;
  std::multiset<std::int64_t> unused_times_;
  std::optional<std::int64_t> last_time_;
};

// For the caller's CUDA stream. Throws unless the engine is on a GPU.
[[nodiscard]] std::unique_ptr<Queue> borrow_queue(const Engine& engine, const nvc_io& io);

}  // namespace nvc::api

struct nvc_engine {
  std::shared_ptr<const nvc::api::SharedEngine> shared;
  std::string device;
  std::string fallback;
  std::shared_ptr<nvc::api::BuiltInEngines> built_in;  // only if the caller named no model

  // The model that it takes for a format's hash: that one if it can, or else its own.
  [[nodiscard]] std::uint64_t model_for(std::uint64_t hash) const;
  // That model, made ready on the device.
  [[nodiscard]] std::shared_ptr<const nvc::api::SharedEngine> for_model(std::uint64_t hash) const;
};
