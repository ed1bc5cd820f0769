// libnvc's handles for the Python package, which checks the arguments and owns the frames' memory. Whatever
// takes time runs without the GIL.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <nvc/nvc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

namespace nb = nanobind;

namespace {

struct Failure : std::runtime_error {
  using runtime_error::runtime_error;
};
struct Damage : std::runtime_error {
  using runtime_error::runtime_error;
};

nvc_status check(nvc_status status) {
  if (status >= 0) return status;
  if (status == NVC_ERROR_USAGE) throw std::invalid_argument(nvc_last_error());
  if (status == NVC_ERROR_DAMAGED) throw Damage(nvc_last_error());
  if (status == NVC_ERROR_NO_MEMORY) throw std::bad_alloc();
  throw Failure(nvc_last_error());
}

// A forked process has none of a handle's threads, so it must not wait for them.
template <class T, void (*kDestroy)(T*)>
class Handle {
 public:
  Handle() = default;
  ~Handle() {
    if (getpid() == process_) kDestroy(pointer_);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  [[nodiscard]] T* get() const { return pointer_; }
  [[nodiscard]] T** out() { return &pointer_; }

 private:
  T* pointer_ = nullptr;
  pid_t process_ = getpid();
};

// Carries a Python exception from a callback across the C library.
class Callbacks {
 public:
  template <class Body>
  std::int64_t run(const Body& body) noexcept {
    try {
      const nb::gil_scoped_acquire gil;
      return body();
    } catch (...) {
      error_ = std::current_exception();
      return -1;
    }
  }
  nvc_status checked(nvc_status status) {
    if (error_) std::rethrow_exception(std::exchange(error_, {}));
    return check(status);
  }

 private:
  std::exception_ptr error_;
};

// NVC_PIXELS_*, whether it is CUDA memory, and the address and stride of each plane, with alpha the fourth.
using Surface = std::tuple<int, bool, std::array<std::pair<std::uintptr_t, std::size_t>, 4>>;

nvc_frame frame_of(const Surface& surface) {
  const auto& [pixels, is_cuda, planes] = surface;
  nvc_frame frame{
      .struct_size = sizeof frame, .memory = is_cuda ? NVC_MEMORY_CUDA : NVC_MEMORY_HOST, .pixels = pixels};
  for (int plane = 0; plane < 4; ++plane) {
    (plane < 3 ? frame.planes[plane] : frame.alpha) = reinterpret_cast<void*>(planes[plane].first);
    (plane < 3 ? frame.strides[plane] : frame.alpha_stride) = planes[plane].second;
  }
  return frame;
}

struct Engine {
  Engine(std::uint64_t hash, const nb::bytes& model, const std::string& options) {
    const char* const file = model.size() > 0 ? model.c_str() : nullptr;
    const std::size_t size = model.size();
    const nb::gil_scoped_release released;
    check(file != nullptr || hash == 0 ? nvc_engine_create(file, size, options.c_str(), handle.out())
                                       : nvc_engine_create_built_in(hash, options.c_str(), handle.out()));
    check(nvc_engine_describe(handle.get(), &info));
  }

  Handle<nvc_engine, nvc_engine_destroy> handle;
  nvc_engine_info info{.struct_size = sizeof info};
};

struct Buffer {
  Buffer(const Engine& engine, std::size_t size) {
    check(nvc_buffer_create(engine.handle.get(), size, &address, handle.out()));
  }

  // It waits for the consumer's work on the GPU.
  static void destroy(nvc_buffer* buffer) {
    std::optional<nb::gil_scoped_release> released;
    if (PyGILState_Check() != 0) released.emplace();
    nvc_buffer_destroy(buffer);
  }

  Handle<nvc_buffer, destroy> handle;
  void* address = nullptr;
};

nb::ndarray<> export_buffer(const Buffer& buffer, const std::vector<std::size_t>& shape,
                            const std::vector<std::int64_t>& strides, int sample_bytes,
                            const std::pair<int, int>& device) {
  const nb::dlpack::dtype type = sample_bytes == 1 ? nb::dtype<std::uint8_t>() : nb::dtype<std::uint16_t>();
  return {buffer.address, shape.size(), shape.data(), nb::find(buffer),
          strides.data(), type,         device.first, device.second};
}

// Another library's array, which it keeps alive.
struct Borrowed {
  nb::ndarray<nb::ro> array;

  // Its address, shape, strides in bytes, and the bytes of a sample, or 0 unless those are unsigned integers.
  [[nodiscard]] auto describe() const {
    const bool is_unsigned = array.dtype().code == static_cast<int>(nb::dlpack::dtype_code::UInt);
    std::vector<std::int64_t> strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
    for (std::int64_t& stride : strides) stride *= static_cast<std::int64_t>(array.itemsize());
    return std::tuple(reinterpret_cast<std::uintptr_t>(array.data()),
                      std::vector(array.shape_ptr(), array.shape_ptr() + array.ndim()), strides,
                      is_unsigned ? array.itemsize() : 0);
  }
};

class Reader {
 public:
  Reader(nb::callable read_at, std::int64_t size) : read_at_(std::move(read_at)), size_(size) {
    // CUDA's per-thread stream. The frames are copied before they go back, so no stream need be waited for.
    void* const idle_stream = reinterpret_cast<void*>(2);
    const nvc_io io{
        .struct_size = sizeof io, .user = this, .read = read, .seek = seek, .cuda_stream = idle_stream};
    callbacks_.checked(nvc_reader_create("formats=all", &io, handle_.out()));
    check(nvc_reader_format(handle_.get(), &format));
    check(nvc_reader_describe(handle_.get(), &info));
  }

  [[nodiscard]] std::vector<std::pair<nb::bytes, nb::bytes>> tags() const {
    nvc_metadata metadata{.struct_size = sizeof metadata};
    check(nvc_reader_metadata(handle_.get(), &metadata));
    std::vector<std::pair<nb::bytes, nb::bytes>> tags;
    for (std::size_t i = 0; i < metadata.file.count; ++i) {
      const nvc_property& item = metadata.file.items[i];
      if (item.kind == NVC_TAG) tags.emplace_back(nb::bytes(item.name), nb::bytes(item.data, item.size));
    }
    return tags;
  }

  std::optional<std::array<std::int64_t, 3>> find(std::int64_t key, bool is_time) {
    nvc_position at{.struct_size = sizeof at};
    const auto lookup = is_time ? nvc_reader_find_time : nvc_reader_find_number;
    if (callbacks_.checked(lookup(handle_.get(), key, &at)) == NVC_END) return std::nullopt;
    return std::array{at.number, at.timestamp, at.duration};
  }

  void select(const Engine& engine, const std::vector<std::int64_t>& numbers, const std::string& options) {
    check(nvc_reader_select(handle_.get(), engine.handle.get(), numbers.data(), numbers.size(),
                            options.c_str()));
  }

  std::optional<std::tuple<std::int64_t, std::int64_t, bool>> receive() {
    if (callbacks_.checked(nvc_reader_receive(handle_.get(), &frame_)) == NVC_END) return std::nullopt;
    return std::tuple(frame_.number, frame_.timestamp, frame_.concealed != 0);
  }

  void convert(const Engine& engine, const Surface& surface) const {
    const nvc_frame to = frame_of(surface);
    check(nvc_frame_convert(engine.handle.get(), &format, &frame_, &to, nullptr));
  }

  nvc_format format{.struct_size = sizeof format};
  nvc_stream_info info{.struct_size = sizeof info};

 private:
  // The library asks for a few bytes at a time, and each call into Python must wait for the GIL.
  static constexpr std::size_t kBlockBytes = 1 << 17;

  std::int64_t load_block() {
    const auto bytes = nb::cast<nb::bytes>(read_at_(position_, kBlockBytes));
    block_.assign(bytes.c_str(), bytes.size());
    return block_start_ = position_;
  }

  static std::int64_t read(void* user, std::uint8_t* bytes, std::size_t size) {
    Reader& self = *static_cast<Reader*>(user);
    const std::int64_t offset = self.position_ - self.block_start_;
    if ((offset < 0 || offset >= std::ssize(self.block_)) &&
        self.callbacks_.run([&] { return self.load_block(); }) < 0)
      return -1;
    const auto count = static_cast<std::int64_t>(
        self.block_.copy(reinterpret_cast<char*>(bytes), size, self.position_ - self.block_start_));
    self.position_ += count;
    return count;
  }

  static std::int64_t seek(void* user, std::int64_t offset, int whence) {
    Reader& self = *static_cast<Reader*>(user);
    return self.position_ = offset + (whence == SEEK_END   ? self.size_
                                      : whence == SEEK_CUR ? self.position_
                                                           : 0);
  }

  nb::callable read_at_;
  std::int64_t size_;
  std::int64_t position_ = 0;
  std::int64_t block_start_ = 0;
  std::string block_;
  Callbacks callbacks_;
  nvc_frame frame_{.struct_size = sizeof frame_};
  Handle<nvc_reader, nvc_reader_destroy> handle_;
};

class Writer {
 public:
  Writer(const Engine& engine, const nvc_format& format, const std::string& options, bool embed_model,
         nb::callable write)
      : write_(std::move(write)) {
    const nvc_io io{.struct_size = sizeof io, .user = this, .write = emit};
    check(nvc_encoder_create(engine.handle.get(), &format, options.c_str(), nullptr, encoder_.out()));
    check(nvc_writer_create(engine.handle.get(), &format, embed_model ? "embed-model=1" : "", &io,
                            writer_.out()));
  }

  void send(const Surface& surface, std::int64_t timestamp) {
    nvc_frame frame = frame_of(surface);
    frame.timestamp = timestamp;
    check(nvc_encoder_send(encoder_.get(), &frame));
    write_packets();
  }

  void finish() {
    check(nvc_encoder_finish(encoder_.get()));
    write_packets();
    callbacks_.checked(nvc_writer_finish(writer_.get(), 0));
  }

 private:
  void write_packets() {
    for (nvc_packet packet{.struct_size = sizeof packet};
         check(nvc_encoder_receive(encoder_.get(), &packet)) == NVC_OK;)
      callbacks_.checked(nvc_writer_write(writer_.get(), &packet));
  }

  static std::int64_t emit(void* user, const std::uint8_t* bytes, std::size_t size) {
    Writer& self = *static_cast<Writer*>(user);
    return self.callbacks_.run([&] {
      const nb::object count = self.write_(nb::bytes(bytes, size));
      return count.is_none() ? static_cast<std::int64_t>(size) : nb::cast<std::int64_t>(count);
    });
  }

  nb::callable write_;
  Callbacks callbacks_;
  Handle<nvc_encoder, nvc_encoder_destroy> encoder_;
  Handle<nvc_writer, nvc_writer_destroy> writer_;
};

template <auto kField>
void bind_ratio(nb::class_<nvc_format>& type, const char* name) {
  type.def_prop_rw(
      name, [](const nvc_format& format) { return std::pair((format.*kField)[0], (format.*kField)[1]); },
      [](nvc_format& format, std::array<std::int32_t, 2> ratio) {
        std::ranges::copy(ratio, format.*kField);
      });
}

void bind_format(nb::module_& module) {
  nb::class_<nvc_format> type(module, "Format");
  type.def("__init__",
           [](nvc_format* format, int width, int height) {
             check(nvc_format_defaults(new (format) nvc_format{sizeof *format}, width, height));
           })
      .def_ro("model_hash", &nvc_format::model_hash)
      .def_ro("width", &nvc_format::width)
      .def_ro("height", &nvc_format::height)
      .def_rw("bit_depth", &nvc_format::bit_depth)
      .def_rw("chroma", &nvc_format::chroma)
      .def_rw("has_alpha", &nvc_format::has_alpha)
      .def_rw("color_range", &nvc_format::color_range)
      .def_rw("primaries", &nvc_format::primaries)
      .def_rw("transfer", &nvc_format::transfer)
      .def_rw("matrix", &nvc_format::matrix)
      .def_ro("quarter_turns", &nvc_format::quarter_turns)
      .def_ro("mirrored", &nvc_format::mirrored)
      .def("planes", [](const nvc_format& format) {
        nvc_planes planes{.struct_size = sizeof planes};
        check(nvc_format_planes(&format, NVC_PIXELS_PLANES, &planes));
        return std::pair(std::to_array(planes.rows), std::to_array(planes.row_bytes));
      });
  bind_ratio<&nvc_format::frame_rate>(type, "frame_rate");
  bind_ratio<&nvc_format::time_base>(type, "time_base");
  bind_ratio<&nvc_format::sample_aspect>(type, "sample_aspect");
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature
NB_MODULE(_native, module) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  // Programs may end with decoders still open.
  nb::set_leak_warnings(false);
  const nb::exception<Failure> failure(module, "Error", PyExc_RuntimeError);
  const nb::exception<Damage> damage(module, "DamagedError", failure);
  module.attr("version") = nvc_version();
  bind_format(module);
  nb::class_<Engine>(module, "Engine")
      .def(nb::init<std::uint64_t, const nb::bytes&, const std::string&>())
      .def_prop_ro("model_hash", [](const Engine& engine) { return engine.info.model_hash; });
  nb::class_<Buffer>(module, "Buffer")
      .def(nb::init<const Engine&, std::size_t>(), Released())
      .def_prop_ro("address",
                   [](const Buffer& buffer) { return reinterpret_cast<std::uintptr_t>(buffer.address); })
      .def("use_on",
           [](Buffer& buffer, std::uintptr_t stream) {
             check(nvc_buffer_use_on(buffer.handle.get(), reinterpret_cast<void*>(stream)));
           })
      .def("export", export_buffer, nb::rv_policy::reference);
  nb::class_<Borrowed>(module, "Borrowed")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def("describe", &Borrowed::describe);
  nb::class_<Reader>(module, "Reader")
      .def(nb::init<nb::callable, std::int64_t>())
      .def_prop_ro(
          "format", [](const Reader& reader) { return reader.format; }, nb::rv_policy::move)
      .def_prop_ro("frames", [](const Reader& reader) { return reader.info.frames; })
      .def("model",
           [](const Reader& reader) {
             if (reader.info.model_is_damaged != 0) throw Damage("the embedded model is damaged");
             return nb::bytes(reader.info.model, reader.info.model_size);
           })
      .def("tags", &Reader::tags)
      .def("find", &Reader::find, Released())
      .def("select", &Reader::select, Released())
      .def("receive", &Reader::receive, Released())
      .def("convert", &Reader::convert, Released());
  nb::class_<Writer>(module, "Writer")
      .def(nb::init<const Engine&, const nvc_format&, const std::string&, bool, nb::callable>())
      .def("send", &Writer::send, Released())
      .def("finish", &Writer::finish, Released());
}
