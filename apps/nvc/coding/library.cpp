#include "apps/nvc/coding/library.h"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "kernels/runtime/error.h"

namespace nvc::cli {
namespace {

// An exception cannot pass through the library, so it waits here.
thread_local std::exception_ptr thrown_by_callback;

template <class Body>
auto call_back(void* user, const Body& body) noexcept -> decltype(body(std::declval<Callbacks&>())) {
  try {
    return body(*static_cast<Callbacks*>(user));
  } catch (...) {
    thrown_by_callback = std::current_exception();
    return -1;
  }
}

template <auto kSink, class Result>
int deliver(void* user, const Result* result) {
  return call_back(user, [&](Callbacks& self) {
    (self.*kSink)(*result);
    return 0;
  });
}

int deliver_loss(void* user, std::int64_t /*first*/, std::int64_t /*count*/, const char* message) {
  const std::string line = message;
  return deliver<&Callbacks::on_loss>(user, &line);
}

std::int64_t write_bytes(void* user, const std::uint8_t* bytes, std::size_t size) {
  return call_back(user, [&](Callbacks& self) {
    self.write({bytes, size});
    return static_cast<std::int64_t>(size);
  });
}

std::int64_t read_bytes(void* user, std::uint8_t* bytes, std::size_t size) {
  return call_back(user, [&](Callbacks& self) {
    return static_cast<std::int64_t>(self.read({bytes, size}));
  });
}

std::int64_t seek_to(void* user, std::int64_t offset, int whence) {
  return call_back(user, [&](Callbacks& self) {
    InputFile& file = *self.seekable;
    file.seek(offset + (whence == SEEK_END ? file.size().value_or(0) : 0) +
              (whence == SEEK_CUR ? file.position() : 0));
    return file.position();
  });
}

const char* name_of(DeviceChoice choice) {
  if (choice == DeviceChoice::kAuto) return "auto";
  return choice == DeviceChoice::kCpu ? "cpu" : "cuda";
}

}  // namespace

void check(nvc_status status, const std::string& file) {
  if (status >= 0) return;
  if (thrown_by_callback) std::rethrow_exception(std::exchange(thrown_by_callback, nullptr));
  if (status == NVC_ERROR_CANCELLED) throw Interrupted();
  const std::string message = (file.empty() ? "" : file + ": ") + nvc_last_error();
  if (status == NVC_ERROR_USAGE) throw Error(ErrorKind::kUsage, message);
  throw Error(status == NVC_ERROR_DAMAGED ? ErrorKind::kDamaged : ErrorKind::kFailed, message);
}

nvc_io Callbacks::io() {
  return {.struct_size = sizeof(nvc_io),
          .user = this,
          .write = write ? write_bytes : nullptr,
          .read = read ? read_bytes : nullptr,
          .seek = seekable != nullptr ? seek_to : nullptr,
          .on_packet = on_packet ? &deliver<&Callbacks::on_packet, nvc_packet> : nullptr,
          .on_frame = on_frame ? &deliver<&Callbacks::on_frame, nvc_frame> : nullptr,
          .on_audio = on_audio ? &deliver<&Callbacks::on_audio, nvc_audio_packet> : nullptr,
          .on_loss = on_loss ? deliver_loss : nullptr};
}

LibraryEngine open_engine(const EngineArguments& arguments, std::span<const std::uint8_t> file) {
  const std::string options =
      fmt::format("device={} threads={}", name_of(arguments.device_choice()), arguments.threads());
  const std::string& path = arguments.model_path();
  LibraryEngine engine{
      path.empty() ? create(nvc_engine_destroy, nvc_engine_create, file.data(), file.size(), options.c_str())
                   : create(nvc_engine_destroy, nvc_engine_create_from_file, path.c_str(), options.c_str()),
      {.struct_size = sizeof engine.info}};
  check(nvc_engine_describe(engine.handle.get(), &engine.info));
  if (engine.info.fallback != nullptr) notice_fallback(engine.info.fallback);
  return engine;
}

std::string library_options(const std::vector<std::string>& given) {
  std::string text;
  for (const std::string& option : given)
    text += option.substr(2) + (option.find('=') == std::string::npos ? "=1 " : " ");
  return text;
}

Frame frame_in(const nvc_frame& frame, const FrameLayout& layout) {
  // The program is linked with its own library, whose planes lie back to back.
  return {layout, {std::shared_ptr<void>(), frame.planes[0]}, frame.timestamp};
}

}  // namespace nvc::cli
