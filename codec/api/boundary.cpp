#include "codec/api/boundary.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <sstream>

namespace nvc::api {
namespace {

// Not a string, since reporting a lack of memory must need none.
thread_local std::array<char, 512> last_error{};

nvc_status failure(nvc_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

nvc_status current_status() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUsage) return failure(NVC_ERROR_USAGE, error.what());
    return failure(error.kind() == ErrorKind::kDamaged ? NVC_ERROR_DAMAGED : NVC_ERROR_FAILED, error.what());
  } catch (const Cancellation::Cancelled&) {
    return failure(NVC_ERROR_CANCELLED, "cancelled");
  } catch (const std::bad_alloc&) {
    return failure(NVC_ERROR_NO_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failure(NVC_ERROR_FAILED, error.what());
  } catch (...) {
    return failure(NVC_ERROR_FAILED, "a callback threw an exception");
  }
}

void require(bool holds, const char* fault) {
  if (!holds) throw Error(ErrorKind::kUsage, fault);
}

void check_callback(int result, const char* name) {
  if (result < 0) throw Error(ErrorKind::kFailed, fmt::format("{} returned {}", name, result));
}

void parse_options(const char* text, const OptionTable& table) {
  std::istringstream words(text != nullptr ? text : "");
  for (std::string word; words >> word;) {
    const std::size_t split = word.find('=');
    const auto found = table.find(word.substr(0, split));
    if (found == table.end()) throw Error(ErrorKind::kUsage, fmt::format("unknown option '{}'", word));
    try {
      require(split != std::string::npos, "expected name=value");
      found->second(word.substr(split + 1));
    } catch (const Error& error) {
      throw Error(ErrorKind::kUsage, fmt::format("option '{}': {}", word, error.what()));
    }
  }
}

std::int64_t parse_number(const std::string& text, std::int64_t low, std::int64_t high) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < low || value > high)
    throw Error(ErrorKind::kUsage, fmt::format("expected a whole number from {} to {}", low, high));
  return value;
}

StreamPacket import_packet(const nvc_packet& packet) {
  require(packet.data != nullptr && packet.size > 0, "the packet is empty");
  return {{{packet.data, packet.data + packet.size}, packet.keyframe != 0},
          packet.hidden != 0,
          packet.number,
          packet.hidden_before};
}

// Decode timestamps are the timestamps in rising order, put off by the reorder depth.
nvc_packet PacketExporter::view(const StreamPacket& packet) {
  const std::int64_t timestamp = clock_.add(packet);
  const std::int64_t time = std::max(timestamp, INT64_MIN + depth_ * period_);
  for (int early = 1; !last_time_ && early <= depth_; ++early) unused_times_.insert(time - early * period_);
  unused_times_.insert(time);
  last_time_ = std::max(last_time_.value_or(INT64_MIN), unused_times_.extract(unused_times_.begin()).value());
  return {sizeof(nvc_packet),      packet.bytes.data(),   packet.bytes.size(),  timestamp,  packet.number,
          packet.keyframe ? 1 : 0, packet.hidden ? 1 : 0, packet.hidden_before, *last_time_};
}

std::unique_ptr<Queue> borrow_queue(const Engine& engine, const nvc_io& io) {
  require(engine.device().is_gpu(), "CUDA memory needs an engine on the GPU");
  return engine.device().borrow_queue(io.cuda_stream);
}

}  // namespace nvc::api

const char* nvc_version() { return NVC_VERSION; }

const char* nvc_last_error() { return nvc::api::last_error.data(); }
