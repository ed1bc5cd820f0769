// libnvc's C API, in the form that the commands use it: owned handles, exceptions and std::function.
#pragma once

#include <nvc/nvc.h>

#include <memory>
#include <span>

#include "apps/common/options.h"
#include "codec/api/conversions.h"
#include "io/input_file.h"

namespace nvc::cli {

// For a negative status, throws what a callback threw to cause it, or else an Error that names the file.
void check(nvc_status status, const std::string& file = {});

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

template <class T, class Create, class... Parameters>
[[nodiscard]] Handle<T> create(void (*destroy)(T*), Create make, Parameters... parameters) {
  T* handle = nullptr;
  check(make(parameters..., &handle));
  return {handle, destroy};
}

// It must outlive the handles that get its io(). Only what is set by then is offered to them.
struct Callbacks {
  std::function<void(std::span<const std::uint8_t>)> write;
  std::function<std::size_t(std::span<std::uint8_t>)> read;
  InputFile* seekable = nullptr;
  std::function<void(const nvc_packet&)> on_packet;
  std::function<void(const nvc_frame&)> on_frame;
  std::function<void(const nvc_audio_packet&)> on_audio;
  std::function<void(const std::string&)> on_loss;

  [[nodiscard]] nvc_io io();
};

struct LibraryEngine {
  Handle<nvc_engine> handle;
  nvc_engine_info info;
};

// With --model if it is given, or else the model in `file` or the built-in one. Tells of a fall back to the
// CPU.
[[nodiscard]] LibraryEngine open_engine(const EngineArguments& arguments,
                                        std::span<const std::uint8_t> file = {});

// The library's spelling of what Arguments::recorded_in() collects.
[[nodiscard]] std::string library_options(const std::vector<std::string>& given);

// Borrows the samples of a frame that is in the library's host memory.
[[nodiscard]] Frame frame_in(const nvc_frame& frame, const FrameLayout& layout);

}  // namespace nvc::cli
