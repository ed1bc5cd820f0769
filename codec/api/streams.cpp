#include <cstdio>
#include <utility>

#include "codec/api/boundary.h"
#include "codec/container.h"

using namespace nvc;
using namespace nvc::api;

struct nvc_writer {
 public:
  nvc_writer(const SharedEngine& shared, const nvc_format& format, const char* options,
             nvc_write_function on_write, void* user)
      : container_(sink_for(on_write, user), {shared.engine.model_hash(), import_format(format)},
                   model_to_embed(shared, options)) {}

  void write(const nvc_packet& packet) { open().write(import_packet(packet)); }
  void finish(std::int64_t last_duration) {
    open().finish(last_duration);
    finished_ = true;
  }

 private:
  static ByteSink sink_for(nvc_write_function write, void* user) {
    require(write != nullptr, "the write function is NULL");
    return [write, user](std::span<const std::uint8_t> bytes) {
      while (!bytes.empty()) {
        const std::int64_t count = write(user, bytes.data(), bytes.size());
        if (count <= 0 || count > std::ssize(bytes))
          throw Error(ErrorKind::kFailed, "cannot write the stream");
        bytes = bytes.subspan(count);
      }
    };
  }

  static std::span<const std::uint8_t> model_to_embed(const SharedEngine& shared, const char* options) {
    bool embed = false;
    parse_options(options, {{"embed-model", number_into(embed, 0, 1)}});
    if (!embed) return {};
    return shared.model_file.empty() ? default_model_file() : shared.model_file;
  }

  ContainerWriter& open() {
    require(!finished_, "the writer has been finished");
    return container_;
  }

  ContainerWriter container_;
  bool finished_ = false;
};

struct nvc_reader {
 public:
  nvc_reader(nvc_read_function on_read, nvc_seek_function on_seek, void* user)
      : read_(on_read),
        seek_(on_seek),
        user_(user),
        index_(read_index()),
        container_([this](std::span<std::uint8_t> bytes) { return fill(bytes); }),
        model_(container_.take_model()) {}

  [[nodiscard]] const StreamHeader& header() const { return container_.header(); }
  [[nodiscard]] const std::vector<std::uint8_t>& model() const { return model_; }

  nvc_status read(nvc_packet& to) {
    lent_ = container_.read();
    if (!lent_) return NVC_END;
    export_packet(*lent_, container_.frames_passed() - 1, to);
    return NVC_OK;
  }

  void seek(std::int64_t frame) {
    require(index_.has_value(), "seeking needs a seek function, and a stream that ends with its index");
    const auto keyframe = index_->keyframe_for(frame);
    require(keyframe && frame < index_->frames, "the stream has no such frame");
    move_to(start_ + keyframe->offset, SEEK_SET);
    container_.restart_at(*keyframe);
  }

 private:
  [[nodiscard]] std::size_t fill(std::span<std::uint8_t> bytes) const {
    std::size_t filled = 0;
    for (std::int64_t count = 1; count > 0 && filled < bytes.size(); filled += count) {
      count = read_(user_, bytes.data() + filled, bytes.size() - filled);
      if (count < 0 || std::cmp_greater(count, bytes.size() - filled))
        throw Error(ErrorKind::kFailed, "cannot read the stream");
    }
    return filled;
  }

  void move_to(std::int64_t offset, int whence) const {
    if (seek_(user_, offset, whence) < 0) throw Error(ErrorKind::kFailed, "cannot seek in the stream");
  }

  std::optional<StreamEnd> read_index() {
    // It fails on a pipe, which can still be read from front to back.
    start_ = seek_ != nullptr ? seek_(user_, 0, SEEK_CUR) : -1;
    const std::int64_t end = start_ >= 0 ? seek_(user_, 0, SEEK_END) : -1;
    if (end < 0) return std::nullopt;
    std::vector<std::uint8_t> tail(std::clamp<std::int64_t>(end - start_, 0, kStreamTailBytes));
    move_to(end - std::ssize(tail), SEEK_SET);
    tail.resize(fill(tail));
    move_to(start_, SEEK_SET);
    return find_stream_end(tail);
  }

  nvc_read_function read_;
  nvc_seek_function seek_;
  void* user_;
  std::int64_t start_ = 0;
  std::optional<StreamEnd> index_;
  ContainerReader container_;
  std::vector<std::uint8_t> model_;
  std::optional<Packet> lent_;
};

nvc_status nvc_writer_create(const nvc_engine* engine, const nvc_format* format, const char* options,
                             nvc_write_function write, void* user, nvc_writer** writer) {
  return guarded([&] {
    required(writer) = nullptr;
    *writer = new nvc_writer(*required(engine).shared, sized(format), options, write, user);
  });
}

nvc_status nvc_writer_write(nvc_writer* writer, const nvc_packet* packet) {
  return guarded([&] { required(writer).write(sized(packet)); });
}

nvc_status nvc_writer_finish(nvc_writer* writer, int64_t last_duration) {
  return guarded([&] { required(writer).finish(last_duration); });
}

void nvc_writer_destroy(nvc_writer* writer) { delete writer; }

nvc_status nvc_reader_create(const char* options, nvc_read_function read, nvc_seek_function seek, void* user,
                             nvc_reader** reader) {
  return guarded([&] {
    required(reader) = nullptr;
    require(read != nullptr, "the read function is NULL");
    parse_options(options, {});
    *reader = new nvc_reader(read, seek, user);
  });
}

nvc_status nvc_reader_format(const nvc_reader* reader, nvc_format* format) {
  return guarded([&] {
    const StreamHeader& header = required(reader).header();
    export_format(header.format, header.model_hash, sized(format));
  });
}

nvc_status nvc_reader_model(const nvc_reader* reader, const void** model, size_t* size) {
  return guarded([&] {
    const std::vector<std::uint8_t>& file = required(reader).model();
    required(size) = file.size();
    required(model) = file.empty() ? nullptr : file.data();
  });
}

nvc_status nvc_reader_read(nvc_reader* reader, nvc_packet* packet) {
  return guarded([&] { return required(reader).read(sized(packet)); });
}

nvc_status nvc_reader_seek(nvc_reader* reader, int64_t frame) {
  return guarded([&] { required(reader).seek(frame); });
}

void nvc_reader_destroy(nvc_reader* reader) { delete reader; }
